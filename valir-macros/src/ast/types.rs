//! What can be told about a type from how it is written.

use proc_macro2::{TokenStream, TokenTree};
use syn::{
    GenericArgument, Ident, Lifetime, ParenthesizedGenericArguments, PathArguments, PathSegment,
    Type, TypeFnPtr, TypeReference,
    visit::{self, Visit},
};

/// The type inside any parentheses, and inside the invisible ones around a macro's `$ty`.
pub(crate) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

pub(crate) fn is_unit(ty: &Type) -> bool {
    matches!(bare(ty), Type::Tuple(tuple) if tuple.elems.is_empty())
}

pub(crate) fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match bare(ty) {
        Type::Path(ty) => ty.path.segments.last(),
        _ => None,
    }
}

/// The reference in `&T` or `Option<&T>`.
pub(crate) fn provided(ty: &Type) -> Option<&TypeReference> {
    let optional = last_segment(ty).filter(|last| last.ident == "Option").and_then(first_argument);
    match bare(optional.unwrap_or(ty)) {
        Type::Reference(reference) => Some(reference),
        _ => None,
    }
}

pub(crate) fn first_argument(segment: &PathSegment) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    }
}

/// The first type that `wanted` accepts, among `ty` and those written inside it.
pub(crate) fn find(ty: &Type, wanted: impl Fn(&Type) -> bool) -> Option<&Type> {
    Parts::of(ty).types.into_iter().find(|ty| wanted(ty))
}

/// The first part of `ty` that borrows for less than `'static`.
pub(crate) fn short_borrow(ty: &Type) -> Option<&dyn quote::ToTokens> {
    let elided = |ty: &Type| matches!(ty, Type::Reference(it) if it.lifetime.is_none());
    if let Some(reference) = find(ty, elided) {
        return Some(reference);
    }
    let lifetime = Parts::of(ty).lifetimes.into_iter().find(|it| it.ident != "static")?;
    Some(lifetime)
}

/// Whether `ty` is `name` alone, which is then what that name means where `ty` stands.
pub(crate) fn is_named(ty: &Type, name: &Ident) -> bool {
    matches!(ty, Type::Path(ty) if ty.qself.is_none()
        && ty.path.leading_colon.is_none()
        && ty.path.segments.first().is_some_and(|first| first.ident == *name))
}

/// Whether any identifier in `tokens` is one of `words`.
pub(crate) fn mentions(tokens: TokenStream, words: &[&str]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => words.iter().any(|word| ident == word),
        TokenTree::Group(group) => mentions(group.stream(), words),
        _ => false,
    })
}

/// What is written inside a type, outermost first.
#[derive(Default)]
struct Parts<'a> {
    types: Vec<&'a Type>,
    lifetimes: Vec<&'a Lifetime>,
}

impl<'a> Parts<'a> {
    fn of(ty: &'a Type) -> Self {
        let mut parts = Self::default();
        parts.visit_type(ty);
        parts
    }
}

impl<'a> Visit<'a> for Parts<'a> {
    fn visit_type(&mut self, ty: &'a Type) {
        self.types.push(ty);
        visit::visit_type(self, ty);
    }

    fn visit_lifetime(&mut self, lifetime: &'a Lifetime) {
        self.lifetimes.push(lifetime);
    }

    // What a function type borrows, it borrows only while it is called.
    fn visit_type_fn_ptr(&mut self, _: &'a TypeFnPtr) {}
    fn visit_parenthesized_generic_arguments(&mut self, _: &'a ParenthesizedGenericArguments) {}
    fn visit_bound_lifetimes(&mut self, _: &'a syn::BoundLifetimes) {}
}
