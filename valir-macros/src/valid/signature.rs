//! Functions that a worker could not call.

use quote::ToTokens;
use syn::{Attribute, Error, Result, Safety, Type};

use super::not_generic;
use crate::{
    ast::{Function, Param, types},
    attr::{Macro, Options},
};

pub(super) fn handler(options: &Options, function: &Function, attribute: Macro) -> Result<()> {
    let (article, noun) =
        if attribute == Macro::EventHandler { ("an", "event handler") } else { ("a", "job") };
    let sig = &function.item.sig;
    match (&sig.asyncness, options.find("blocking")) {
        (None, None) => {
            let message = format!(
                "{article} {noun} is an `async fn`\n\
                 add `async`, or write `#[{}(blocking)]` to run it on a thread of its own",
                attribute.name()
            );
            Err(Error::new_spanned(sig.fn_token, message))
        }
        (Some(keyword), Some(_)) => {
            let message =
                format!("a `blocking` {noun} is a plain `fn`; remove `async` or `blocking`");
            Err(Error::new_spanned(keyword, message))
        }
        _ => callable(function, &format!("{article} {noun}")),
    }
}

pub(super) fn callable(function: &Function, what: &str) -> Result<()> {
    let sig = &function.item.sig;
    if let Some(receiver) = sig.receiver() {
        let message = format!(
            "{what} cannot take `self`\n\
             make it a free function that borrows the value, and give that to the worker with `.state(…)`"
        );
        return Err(Error::new_spanned(receiver, message));
    }
    if let Safety::Unsafe(keyword) = &sig.safety {
        let message = format!("{what} cannot be `unsafe`; use an `unsafe` block in its body");
        return Err(Error::new_spanned(keyword, message));
    }
    not_generic(&sig.generics, what)?;
    function.params.iter().try_for_each(parameter)?;
    function.returns().map_or(Ok(()), return_type)
}

/// Refuses `#[serde]` anywhere on a function that has no payload struct.
pub(super) fn no_serde(function: &Function, remedy: &str) -> Result<()> {
    let on_params = function.params.iter().flat_map(|param| &param.attrs);
    refuse_serde(function.serde.iter().chain(on_params), remedy)
}

pub(super) fn cannot_travel(borrow: &dyn ToTokens) -> Error {
    let message =
        "a borrow cannot travel to a worker; use an owned type, such as `String` for `&str`";
    Error::new_spanned(borrow, message)
}

/// What to send in place of a borrowed `ty`, if that is plainly data and not a service.
pub(crate) fn owned_form(ty: &Type) -> Option<&'static str> {
    match types::bare(ty) {
        Type::Path(ty) if ty.path.is_ident("str") => Some("`String`"),
        Type::Slice(_) => Some("a `Vec`"),
        _ => None,
    }
}

fn parameter(param: &Param) -> Result<()> {
    let label = param.label();
    if let Some(opaque) = find_impl_trait(&param.ty) {
        let message = format!(
            "a worker cannot tell which type {label} has\n\
             use a concrete type, or `&dyn Trait` with the worker's `.shared_state(…)`"
        );
        return Err(Error::new_spanned(opaque, message));
    }
    let Some(reference) = types::provided(&param.ty) else {
        return types::short_borrow(&param.ty).map_or(Ok(()), |borrow| Err(cannot_travel(borrow)));
    };
    if let Some(owned) = owned_form(&reference.elem) {
        let message = format!(
            "{label} is borrowed, so the worker would have to provide it\n\
             use {owned} to send it with the job"
        );
        return Err(Error::new_spanned(reference, message));
    }
    if reference.mutability.is_some() {
        let message = format!(
            "{label} is shared with other handlers, so it cannot be `&mut`\n\
             use `&`, and keep what changes in a `Mutex` or an atomic"
        );
        return Err(Error::new_spanned(reference, message));
    }
    if let Some(lifetime) = reference.lifetime.as_ref().filter(|it| it.ident != "_") {
        let message = format!("{label} is lent for one run only; remove the lifetime");
        return Err(Error::new_spanned(lifetime, message));
    }
    refuse_serde(&param.attrs, "a borrowed parameter does not travel, so remove it")
}

fn return_type(ty: &Type) -> Result<()> {
    if let Some(opaque) = find_impl_trait(ty) {
        let message = "a worker has to know the type that is returned; name it";
        return Err(Error::new_spanned(opaque, message));
    }
    if let Some(never) = types::find(ty, |ty| matches!(ty, Type::Never(_))) {
        return Err(Error::new_spanned(never, "`!` cannot be returned to a worker; use `()`"));
    }
    if let Some(borrow) = types::short_borrow(ty) {
        let message = "what is returned outlives the call, so it cannot borrow; use an owned type";
        return Err(Error::new_spanned(borrow, message));
    }
    Ok(())
}

fn find_impl_trait(ty: &Type) -> Option<&Type> {
    types::find(ty, |ty| matches!(ty, Type::ImplTrait(_)))
}

fn refuse_serde<'a>(attrs: impl IntoIterator<Item = &'a Attribute>, remedy: &str) -> Result<()> {
    match attrs.into_iter().find(|attr| attr.path().is_ident("serde")) {
        Some(attr) => {
            Err(Error::new_spanned(attr, format!("`#[serde]` does nothing here; {remedy}")))
        }
        None => Ok(()),
    }
}
