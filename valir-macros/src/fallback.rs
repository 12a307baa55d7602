//! What stands in for the generated code after a mistake, so that the code which uses the item
//! reports nothing more.
//!
//! Where a type is in doubt, an array with the `compile_error!` for its length takes its place. The
//! compiler accepts any use of a type that has an error in it.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Error, Ident, parse_quote, visit_mut::VisitMut};

use crate::{
    ast::{Data, Function, Input, Param, Source},
    attr::{Macro, Options},
    expand::{context, location},
    valid,
};

pub(crate) fn expand(
    attribute: Macro,
    options: &Options,
    input: &Input,
    error: &Error,
) -> TokenStream {
    let error = error.to_compile_error();
    let item = match (attribute, input) {
        (Macro::Job | Macro::Debounce | Macro::Throttle, Input::Function(function)) => {
            let item = &function.item;
            let job = payload(options, function).map(|data| job(options, &data, &error));
            let error = job.unwrap_or(error);
            return quote!(#error #item);
        }
        (Macro::Job | Macro::Debounce | Macro::Throttle, Input::Data(data)) => {
            return job(options, data, &error);
        }
        (Macro::Event, Input::Data(data)) => event(options, data),
        (Macro::Context, Input::Data(data)) => {
            let item = with_serde(options, &context::with_clone(data));
            let implementation = context::implementation(options, data);
            quote!(#item #implementation)
        }
        (_, Input::Function(function)) => function.item.to_token_stream(),
        (_, Input::Data(data)) => with_serde(options, data),
        (_, Input::Other(item)) => item.to_token_stream(),
    };
    quote!(#error #item)
}

/// The name of the type that has the error in it.
fn unknown_type(job: &Ident) -> Ident {
    format_ident!("__UnknownIn{job}")
}

fn payload(options: &Options, function: &Function) -> Option<Data> {
    let name = function.payload_name.as_ref()?;
    // A method stands in an `impl`, where no struct can.
    let is_method = function.item.sig.receiver().is_some();
    if is_method || options.find("handles").is_some() || valid::name_clash(function, name).is_some()
    {
        return None;
    }
    let meant_to_travel = |param: &&Param| match &param.source {
        Source::Payload => true,
        Source::Need(ty) | Source::Optional(ty) => valid::owned_form(ty).is_some(),
    };
    let params = function.params.iter().filter(meant_to_travel);
    let unknown = unknown_type(name);
    Some(function.payload(name, &options.derives, params, |_| parse_quote!(#unknown)))
}

/// The job, with `error` inside it.
fn job(options: &Options, data: &Data, error: &TokenStream) -> TokenStream {
    let valir = options.valir();
    let (unknown, location) = (unknown_type(data.name()), location(&valir));
    let body = quote! {
        type Output = #unknown;
        const SPEC: &'static #valir::__private::JobSpec =
            &#valir::__private::JobSpec::new("", #location);
    };
    let job = implementing(options, data, &quote!(#valir::Job), &body);
    quote!(type #unknown = [(); #error]; #job)
}

/// The event, with a key in case a handler's window asks for one.
fn event(options: &Options, data: &Data) -> TokenStream {
    let valir = options.valir();
    let spec = quote!(#valir::__private::EventSpec);
    let body = quote!(const SPEC: &'static #spec = &#spec { topic: "", keyed: true };);
    implementing(options, data, &quote!(#valir::Event), &body)
}

/// The type, and an `impl` for it of the trait `role`.
fn implementing(
    options: &Options,
    data: &Data,
    role: &TokenStream,
    body: &TokenStream,
) -> TokenStream {
    let valir = options.valir();
    let (item, name) = (with_serde(options, data), data.name());
    let (generics, arguments, clause) = data.item.generics.split_for_impl();
    let own_bounds = clause.iter().flat_map(|clause| &clause.predicates);
    quote! {
        #item

        impl #generics #role for #name #arguments
        where
            #(#own_bounds,)*
            for<'__any> Self: #valir::Payload,
        {
            #body
        }
    }
}

/// The type, with serde implementations that ask nothing of its fields.
fn with_serde(options: &Options, data: &Data) -> TokenStream {
    let valir = options.valir();
    let serde = quote!(#valir::__private::serde);
    let result = quote!(::core::result::Result);
    let name = data.name();
    let (generics, arguments, clause) = data.item.generics.split_for_impl();
    let params = &data.item.generics.params;
    let serialize = (!data.derives("Serialize")).then(|| {
        quote! {
            impl #generics #serde::Serialize for #name #arguments #clause {
                fn serialize<__S: #serde::Serializer>(&self, _: __S) -> #result<__S::Ok, __S::Error> {
                    ::core::unreachable!()
                }
            }
        }
    });
    let deserialize = (!data.derives("Deserialize")).then(|| {
        quote! {
            impl<'__de, #params> #serde::Deserialize<'__de> for #name #arguments #clause {
                fn deserialize<__D: #serde::Deserializer<'__de>>(_: __D) -> #result<Self, __D::Error> {
                    ::core::unreachable!()
                }
            }
        }
    });
    let mut item = data.item.clone();
    if serialize.is_some() && deserialize.is_some() {
        WithoutSerde.visit_derive_input_mut(&mut item);
    }
    quote!(#item #serialize #deserialize)
}

/// Removes the `#[serde]` attributes, which are errors where no derive claims them.
struct WithoutSerde;

impl VisitMut for WithoutSerde {
    fn visit_attributes_mut(&mut self, attrs: &mut Vec<Attribute>) {
        attrs.retain(|attr| !attr.path().is_ident("serde"));
    }
}
