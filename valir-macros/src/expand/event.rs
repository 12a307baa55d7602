//! An event's type, and its `impl Event`.

use proc_macro2::TokenStream;
use quote::quote;

use super::{data, key};
use crate::{ast::Data, attr::Options};

pub(super) fn expand(options: &Options, data: &Data) -> TokenStream {
    let valir = options.valir();
    let private = quote!(#valir::__private);
    let (name, item) = (data.name(), data::payload(&valir, data));
    let topic = options.topic.as_ref().map_or_else(|| data.type_name(), syn::LitStr::value);
    let key = key::of_event(options, &data.members());
    let keyed = key.is_some();
    let assumed = keyed.then(|| data::assumptions(&valir, data, &quote!(serde::Serialize)));
    let checks = data::checks(&valir, data, &quote!(EventField), &quote!(::core::marker::Send));
    let checks = checks.statements();
    quote! {
        #item

        #[automatically_derived]
        impl #valir::Event for #name
        where
            for<'__any> Self: #valir::Payload,
            #assumed
        {
            const SPEC: &'static #private::EventSpec =
                &#private::EventSpec { topic: #topic, keyed: #keyed };
            #key
        }

        const _: () = { #checks };
    }
}
