//! The attribute macros of Valir. Depend on `valir`, which re-exports them.
//!
//! Every attribute goes through the same stages:
//!
//! 1. `attr` reads the options of the attributes that `stack` gathers, and `ast` the item, once `cfg`
//!    has settled its conditional parts.
//! 2. `valid` finds the first mistake.
//! 3. `expand` writes the code, or `fallback` writes just enough of it that the mistake is the only
//!    error.

mod ast;
mod attr;
mod cfg;
mod expand;
mod fallback;
mod stack;
mod valid;

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;

use crate::{ast::Input, attr::Macro, stack::Stack};

#[doc = include_str!("../doc/job.md")]
#[proc_macro_attribute]
pub fn job(args: TokenStream, item: TokenStream) -> TokenStream {
    run(Macro::Job, &args.into(), item.into()).into()
}

#[doc = include_str!("../doc/debounce.md")]
#[proc_macro_attribute]
pub fn debounce(args: TokenStream, item: TokenStream) -> TokenStream {
    run(Macro::Debounce, &args.into(), item.into()).into()
}

#[doc = include_str!("../doc/throttle.md")]
#[proc_macro_attribute]
pub fn throttle(args: TokenStream, item: TokenStream) -> TokenStream {
    run(Macro::Throttle, &args.into(), item.into()).into()
}

#[doc = include_str!("../doc/event.md")]
#[proc_macro_attribute]
pub fn event(args: TokenStream, item: TokenStream) -> TokenStream {
    run(Macro::Event, &args.into(), item.into()).into()
}

#[doc = include_str!("../doc/event_handler.md")]
#[proc_macro_attribute]
pub fn event_handler(args: TokenStream, item: TokenStream) -> TokenStream {
    run(Macro::EventHandler, &args.into(), item.into()).into()
}

#[doc = include_str!("../doc/context.md")]
#[proc_macro_attribute]
pub fn context(args: TokenStream, item: TokenStream) -> TokenStream {
    run(Macro::Context, &args.into(), item.into()).into()
}

#[doc = include_str!("../doc/scoped.md")]
#[proc_macro_attribute]
pub fn scoped(args: TokenStream, item: TokenStream) -> TokenStream {
    run(Macro::Scoped, &args.into(), item.into()).into()
}

fn run(attribute: Macro, args: &Tokens, item: Tokens) -> Tokens {
    if Stack::is_mention(args) {
        return Tokens::new();
    }
    // The compiler has reported a syntax error already, and an editor still wants the tokens.
    let Ok(written) = syn::parse2::<syn::Item>(item.clone()) else { return item };
    let mut item = written.clone();
    let stack = Stack::take(attribute, args.clone(), &mut item);
    let (options, read) = stack.options();
    if let Some(cases) = cfg::split(attribute, args, &options, &written) {
        return cases;
    }
    let (attribute, input) = (stack.principal(), Input::new(item));
    let code = match read.and_then(|()| valid::check(attribute, &options, &input)) {
        Ok(form) => expand::expand(form, &options),
        Err(error) => fallback::expand(attribute, &options, &input, &error),
    };
    let mentions = stack.mentions();
    quote!(#code #mentions)
}
