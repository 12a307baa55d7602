//! A context type: its `impl Context`, its methods and its hooks.

use proc_macro2::TokenStream;
use quote::quote;

use super::{Registration, data, local, location, optional};
use crate::{ast::Data, attr::Options};

pub(super) fn expand(options: &Options, data: &Data) -> TokenStream {
    let valir = options.valir();
    let private = quote!(#valir::__private);
    let name = data.name();
    let (contexts, next) = (local("contexts"), local("next"));
    let assumed = vec![quote!(#name: #valir::Context)];

    let capture = options.capture.as_ref();
    let capture = optional(capture.map(|hook| quote!(|#contexts| #contexts.fill::<#name>(#hook))));
    let registration = Registration {
        ty: quote!(#private::ContextType),
        value: quote!(#private::ContextType::of::<#name>(#capture)),
        assumed: assumed.clone(),
    };
    let markers = quote!(::core::marker::Send + ::core::marker::Sync);
    let checks = data::checks(&valir, data, &quote!(ContextField), &markers);
    let registration = registration.submit(&valir, &checks);

    let rehydrator = options.rehydrate.as_ref().map(|hook| {
        let call = quote!(|#next| #private::check::rehydrate::<#name>(#hook, #next));
        let value = quote!(#private::Rehydrator::of::<#name>(#call));
        Registration { ty: quote!(#private::Rehydrator), value, assumed }.submit(&valir, &checks)
    });

    let item = data::with_serde(&valir, &with_clone(data));
    let implementation = implementation(options, data);
    quote!(#item #implementation #registration #rehydrator)
}

/// The type, deriving `Clone` unless its author did.
pub(crate) fn with_clone(data: &Data) -> Data {
    let mut data = data.clone();
    if !data.derives("Clone") {
        data.item.attrs.insert(0, syn::parse_quote!(#[derive(::core::clone::Clone)]));
    }
    data
}

/// `impl Context`, and the inherent methods. The fallback calls this too, so it allows generics.
pub(crate) fn implementation(options: &Options, data: &Data) -> TokenStream {
    let valir = options.valir();
    let private = quote!(#valir::__private);
    let (name, vis, aliases) = (data.name(), &data.item.vis, &options.aliases);
    let stored_name = options.stored_name(&data.type_name());
    let location = location(&valir);
    let keying = match (options.find("isolate"), options.find("shared")) {
        (Some(_), _) => quote!(Isolate),
        (None, Some(_)) => quote!(Shared),
        (None, None) => quote!(Undecided),
    };
    let (generics, arguments, clause) = data.item.generics.split_for_impl();
    let own_bounds: Vec<_> = clause.iter().flat_map(|clause| &clause.predicates).collect();
    let (future, work) = (local("future"), local("work"));
    quote! {
        #[automatically_derived]
        impl #generics #valir::Context for #name #arguments
        where
            #(#own_bounds,)*
            for<'__any> Self: #valir::Payload + ::core::clone::Clone + ::core::marker::Sync,
        {
            const SPEC: &'static #private::ContextSpec = &#private::ContextSpec {
                name: #stored_name,
                aliases: &[#(#aliases),*],
                keying: #private::Keying::#keying,
                location: #location,
            };
        }

        impl #generics #name #arguments
        where
            #(#own_bounds,)*
            for<'__any> Self: #valir::Context,
        {
            /// Runs a future with this context, which every job that it enqueues takes along.
            #vis fn scope<__F: ::core::future::Future>(
                self,
                #future: __F,
            ) -> impl ::core::future::Future<Output = __F::Output> {
                #private::scope(self, #future)
            }

            /// Calls a closure with this context, which every job that it enqueues takes along.
            #vis fn sync_scope<__T>(self, #work: impl ::core::ops::FnOnce() -> __T) -> __T {
                #private::Contexts::current().with(self).sync_scope(#work)
            }

            /// The value of the enclosing scope, or of the job that is running.
            #[must_use]
            #vis fn current() -> ::core::option::Option<Self> {
                #private::Contexts::current_value::<Self>()
            }
        }
    }
}
