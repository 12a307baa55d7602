//! The attribute macros of Valir. Depend on `valir`, which re-exports them.
//!
//! Every attribute goes through the same stages:
//!
//! 1. `attr` reads the options, and `ast` the item, once `cfg` has settled its conditional parts.
//! 2. `valid` finds the first mistake.
//! 3. `expand` writes the code, or `fallback` writes just enough of it that the mistake is the only
//!    error.

mod ast;
mod attr;
mod cfg;
mod expand;
mod fallback;
mod valid;

use proc_macro2::TokenStream;

use crate::{
    ast::Input,
    attr::{Macro, Options},
};

#[doc = include_str!("../doc/job.md")]
#[proc_macro_attribute]
pub fn job(
    args: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    run(Macro::Job, &args.into(), item.into()).into()
}

#[doc = include_str!("../doc/context.md")]
#[proc_macro_attribute]
pub fn context(
    args: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    run(Macro::Context, &args.into(), item.into()).into()
}

#[doc = include_str!("../doc/scoped.md")]
#[proc_macro_attribute]
pub fn scoped(
    args: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    run(Macro::Scoped, &args.into(), item.into()).into()
}

fn run(attribute: Macro, args: &TokenStream, item: TokenStream) -> TokenStream {
    let (options, read) = Options::parse(attribute, args.clone());
    // The compiler has reported a syntax error already, and an editor still wants the tokens.
    let Ok(item) = syn::parse2(item.clone()) else { return item };
    if let Some(cases) = cfg::split(attribute, args, &options, &item) {
        return cases;
    }
    let input = Input::new(item);
    match read.and_then(|()| valid::check(attribute, &options, &input)) {
        Ok(form) => expand::expand(form, &options),
        Err(error) => fallback::expand(attribute, &options, &input, &error),
    }
}
