//! A job's type, and its `impl Job`.

use std::time::Duration;

use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;

use super::{Checks, data, key, location, optional};
use crate::{
    ast::{Data, Function},
    attr::{Options, Spanned},
};

/// Also returns the checks that the function's handler has to make.
pub(super) fn from_function(
    options: &Options,
    function: &Function,
    payload: &Data,
) -> (TokenStream, Checks) {
    let fields = function.owned().filter_map(|param| Some((param.name()?, param.field.as_ref()?)));
    // A key may call the field of a parameter `_x` by either name.
    let mut variables: Vec<_> = fields.flat_map(|(name, it)| [(name, it), (it, it)]).collect();
    variables.dedup();
    let job = Job {
        data: payload,
        default_name: function.default_name(),
        returns: function.returns().map(|ty| quote!(#ty)),
        variables,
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
        variables: data.field_names().into_iter().map(|name| (name, name)).collect(),
    };
    let (job, checks) = (job.expand(options), checks.statements());
    quote!(#job const _: () = { #checks };)
}

struct Job<'a> {
    data: &'a Data,
    default_name: String,
    /// The `Result` that has the job's output in its `Ok`.
    returns: Option<TokenStream>,
    /// What a key may name, each with the field that it stands for.
    variables: Vec<(&'a Ident, &'a Ident)>,
}

impl Job<'_> {
    fn expand(&self, options: &Options) -> TokenStream {
        let valir = options.valir();
        let name = self.data.name();
        let item = data::payload(&valir, self.data);
        let spec = spec(options, &self.default_name);
        let keys = key::method(options, &self.variables);
        let key_parts = keys.iter().flat_map(|_| data::assumed_types(self.data));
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
                #(for<'__any> #key_parts: #valir::__private::serde::Serialize,)*
                #bound
            {
                type Output = #output;
                const SPEC: &'static #valir::__private::JobSpec = &#spec;
                #keys
            }
        }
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
    let max_attempts = optional(options.max_attempts.map(|attempts| quote!(#attempts)));
    let [backoff, max_backoff, timeout] = [options.backoff, options.max_backoff, options.timeout]
        .map(|it| optional(it.map(duration)));
    let keyed = options.gates().next().is_some();
    quote! {
        #private::JobSpec {
            aliases: &[#(#aliases),*],
            #(queue: #queue,)*
            #(priority: #priority,)*
            retry: #private::Retry {
                max_attempts: #max_attempts,
                backoff: #backoff,
                max_backoff: #max_backoff,
            },
            timeout: #timeout,
            #(on_error: #private::OnError::#on_error,)*
            requires: &[#(<#requires as #valir::Context>::SPEC),*],
            handlers: &[#(#handlers),*],
            keyed: #keyed,
            ..#private::JobSpec::new(#name, #location)
        }
    }
}

fn duration(duration: Spanned<Duration>) -> TokenStream {
    let (seconds, nanos) = (duration.value.as_secs(), duration.value.subsec_nanos());
    quote!(::core::time::Duration::new(#seconds, #nanos))
}
