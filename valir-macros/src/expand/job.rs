//! A job's type, and its `impl Job`.

use proc_macro2::TokenStream;
use quote::quote;

use super::{Checks, data, fields::Fields, key, local, location, settings};
use crate::{
    ast::{Data, Function, Member},
    attr::Options,
};

/// Also returns the checks that the function's handler has to make.
pub(super) fn from_function(
    options: &Options,
    function: &Function,
    payload: &Data,
) -> (TokenStream, Checks) {
    let job = Job {
        data: payload,
        default_name: function.default_name(),
        returns: function.returns().map(|ty| quote!(#ty)),
        members: function.members(),
    };
    (
        job.expand(options),
        data::checks(
            &options.valir(),
            payload,
            &quote!(JobParameter),
            &quote!(::core::marker::Send),
        ),
    )
}

pub(super) fn from_struct(options: &Options, data: &Data) -> TokenStream {
    let valir = options.valir();
    let mut checks = data::checks(&valir, data, &quote!(JobField), &quote!(::core::marker::Send));
    if let Some(output) = &options.output {
        checks.require(output, &quote!(JobOutput));
    }
    let job = Job {
        data,
        default_name: data.default_job_name(),
        returns: options.output.as_ref().map(|ty| quote!(#valir::JobResult<#ty>)),
        members: data.members(),
    };
    let (job, checks) = (job.expand(options), checks.statements());
    quote!(#job const _: () = { #checks };)
}

struct Job<'a> {
    data: &'a Data,
    default_name: String,
    /// The `Result` that has the job's output in its `Ok`.
    returns: Option<TokenStream>,
    members: Vec<Member<'a>>,
}

impl Job<'_> {
    fn expand(&self, options: &Options) -> TokenStream {
        let valir = options.valir();
        let name = self.data.name();
        let fields = Fields::of(&valir, self.data);
        let item = fields.as_ref().map_or_else(|| data::payload(&valir, self.data), Fields::item);
        let decode = fields.as_ref().map(Fields::decode);
        let spec = spec(options, &self.default_name);
        let keys = key::of_job(options, &self.members);
        let absorb = self.absorb(options);
        let key_parts =
            keys.as_ref().map(|_| data::assumptions(&valir, self.data, &quote!(serde::Serialize)));
        let assumed = fields.as_ref().map(Fields::assumptions);
        // An associated type may not name a type that is more private than the job. A bound may.
        let (generics, output, bound) = match &self.returns {
            None => (None, quote!(()), None),
            Some(returns) => (
                Some(quote!(<__Output: #valir::Payload>)),
                quote!(__Output),
                Some(quote!(for<'__any> #returns: #valir::__private::Returned<Output = __Output>)),
            ),
        };
        quote! {
            #item

            #[automatically_derived]
            impl #generics #valir::Job for #name
            where
                for<'__any> Self: #valir::Payload,
                #key_parts
                #assumed
                #bound
            {
                type Output = #output;
                const SPEC: &'static #valir::__private::JobSpec = &#spec;
                #decode
                #keys
                #absorb
            }
        }
    }

    /// The method that merges two calls, for a window that collects.
    fn absorb(&self, options: &Options) -> Option<TokenStream> {
        let name = options.window.as_ref()?.collect.as_ref()?;
        let Member { field, ty, .. } = self.members.iter().find(|it| it.answers_to(name))?;
        let (valir, later) = (options.valir(), local("later"));
        Some(quote! {
            const COLLECTS: ::core::primitive::bool = true;

            fn absorb(self, mut #later: Self) -> Self {
                #later.#field = #valir::__private::check::collect::<#ty>(self.#field, #later.#field);
                #later
            }
        })
    }
}

fn spec(options: &Options, default_name: &str) -> TokenStream {
    let valir = options.valir();
    let private = quote!(#valir::__private);
    let Options { aliases, requires, handlers, .. } = options;
    let name = options.stored_name(default_name);
    let location = location(&valir);
    let queue = options.queue.iter();
    let priority = options.priority.iter();
    let on_error = options.on_error.iter();
    let (retry, timeout) = (settings::retry(options), settings::time_limit(options.timeout));
    let expires = settings::time_limit(options.expires);
    let rate_window = settings::time_limit(options.rate.as_ref().and_then(|rate| rate.window));
    let requires = requires.iter().chain(options.limits().flat_map(|limit| &limit.per));
    let keyed = options.is_keyed();
    quote! {
        #private::JobSpec {
            aliases: &[#(#aliases),*],
            #(queue: #queue,)*
            #(priority: #priority,)*
            retry: #retry,
            timeout: #timeout,
            expires: #expires,
            rate_window: #rate_window,
            #(on_error: #private::OnError::#on_error,)*
            requires: &[#(<#requires as #valir::Context>::SPEC),*],
            handlers: &[#(#handlers),*],
            keyed: #keyed,
            ..#private::JobSpec::new(#name, #location)
        }
    }
}
