//! The generated code: descriptions and thin adapters. Whatever has logic is in `valir`.
//!
//! It names everything by an absolute path, and its own items and variables start with `__`, so
//! that nothing in the user's module can change its meaning.

mod checks;
pub(crate) mod context;
mod data;
mod event;
mod fields;
mod handler;
mod job;
mod key;
mod schedule;
mod settings;
mod subscriber;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Ident, parse_quote};

use self::checks::{Checks, Registration};
use crate::{
    ast::{Form, Function},
    attr::Options,
};

pub(crate) fn expand(form: Form, options: &Options) -> TokenStream {
    match form {
        Form::FunctionJob(function, name) => {
            let payload =
                function.payload(name, &options.derives, function.owned(), |it| it.ty.clone());
            let (job, checks) = job::from_function(options, function, &payload);
            let handler = handler::body(options, function, &parse_quote!(#name), checks);
            let schedule = schedule::expand(options, name, function.returns());
            let function = callee(function);
            quote!(#function #job #handler #schedule)
        }
        Form::StructJob(data) => {
            let job = job::from_struct(options, data);
            let schedule = schedule::expand(options, data.name(), None);
            quote!(#job #schedule)
        }
        Form::Step(function, job) => {
            let handler = handler::step(options, function, job);
            let function = callee(function);
            quote!(#function #handler)
        }
        Form::Event(data) => event::expand(options, data),
        Form::EventHandler(function, event) => {
            let subscriber = subscriber::expand(options, function, event);
            let function = callee(function);
            quote!(#function #subscriber)
        }
        Form::Context(data) => context::expand(options, data),
        Form::Scoped(function, returns) => {
            let provider = handler::provider(options, function, returns);
            let function = callee(function);
            quote!(#function #provider)
        }
    }
}

/// The user's function, excused from the lints that would change a signature which Valir dictates.
fn callee(function: &Function) -> TokenStream {
    let item = &function.item;
    quote! {
        #[allow(
            clippy::missing_const_for_fn,
            clippy::needless_pass_by_value,
            clippy::trivially_copy_pass_by_ref,
            clippy::unnecessary_wraps,
            clippy::unused_async
        )]
        #item
    }
}

/// Where the attribute stands, as a `Location`.
pub(crate) fn location(valir: &TokenStream) -> TokenStream {
    quote!(#valir::__private::Location { file: ::core::file!(), line: ::core::line!() })
}

/// A variable that the user's tokens cannot refer to.
fn local(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// A span for generated code whose errors belong at `place`, and which lints still know as ours.
fn at(place: Span) -> Span {
    Span::mixed_site().located_at(place)
}

/// `value` as an expression of type `Option`.
fn optional(value: Option<impl quote::ToTokens>) -> TokenStream {
    let option = quote!(::core::option::Option);
    value.map_or_else(|| quote!(#option::None), |value| quote!(#option::Some(#value)))
}
