//! The values of the options that jobs and subscriptions both have.

use std::time::Duration;

use proc_macro2::TokenStream;
use quote::quote;

use super::optional;
use crate::attr::{Limit, Macro, Options, Spanned, Window};

pub(super) fn retry(options: &Options) -> TokenStream {
    let valir = options.valir();
    let max_attempts = optional(options.max_attempts);
    let [backoff, max_backoff] = [options.backoff, options.max_backoff].map(time_limit);
    quote! {
        #valir::__private::Retry {
            max_attempts: #max_attempts,
            backoff: #backoff,
            max_backoff: #max_backoff,
        }
    }
}

pub(super) fn window(valir: &TokenStream, window: &Window) -> TokenStream {
    let kind =
        if window.attribute == Macro::Throttle { quote!(Throttle) } else { quote!(Debounce) };
    let (interval, max_wait) = (duration(window.interval), time_limit(window.max_wait));
    let (leading, collect) = (window.leading, window.collect.is_some());
    quote! {
        #valir::__private::Window {
            kind: #valir::__private::WindowKind::#kind,
            interval: #interval,
            leading: #leading,
            max_wait: #max_wait,
            collect: #collect,
        }
    }
}

/// A `LimitSpec`.
pub(super) fn limit(valir: &TokenStream, limit: &Limit) -> TokenStream {
    let (window, name) = (time_limit(limit.window), optional(limit.name.as_ref()));
    let per = optional(limit.per.as_ref().map(|per| quote!(<#per as #valir::Context>::SPEC)));
    quote!(#valir::__private::LimitSpec { window: #window, name: #name, per: #per })
}

/// An `Option<Duration>`.
pub(super) fn time_limit(limit: Option<Spanned<Duration>>) -> TokenStream {
    optional(limit.map(|limit| duration(limit.value)))
}

pub(super) fn duration(duration: Duration) -> TokenStream {
    let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
    quote!(::core::time::Duration::new(#seconds, #nanos))
}
