//! One error for each type that lacks a trait, at that type.
//!
//! Generated code needs a parameter's type to serialize in a dozen places, and each would fail. So
//! all of it assumes what it needs, in a `where` clause, and one call has to prove it:
//!
//! ```text
//! const fn __valir_checked<__At0>() -> Handler where for<'__any> Photo: JobField<__At0> { … }
//! submit!(__valir_checked::<Photo>());
//! ```
//!
//! `for<'__any>` keeps the compiler from testing a bound where it is declared. `__At0` means
//! nothing, but the compiler blames the argument given for it, which is the user's own tokens.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Type;

pub(super) struct Checks {
    valir: TokenStream,
    types: Vec<Type>,
    bounds: Vec<TokenStream>,
}

impl Checks {
    pub(super) fn new(valir: &TokenStream) -> Self {
        Self { valir: valir.clone(), types: Vec::new(), bounds: Vec::new() }
    }

    /// Requires of `ty` the trait `name` of `valir`'s `check` module.
    pub(super) fn require(&mut self, ty: &Type, name: &str) {
        self.require_with(ty, name, None);
    }

    /// As [`Self::require`], for a trait that relates `ty` to `other`.
    pub(super) fn require_with(&mut self, ty: &Type, name: &str, other: Option<&Type>) {
        let (valir, name) = (&self.valir, format_ident!("{name}"));
        let marker = format_ident!("__At{}", self.types.len());
        self.bounds.push(quote!(for<'__any> #ty: #valir::__private::check::#name<#marker, #other>));
        self.types.push(ty.clone());
    }

    /// Registers `value`, of the type `kind` in `valir::__private`, which may rely on the checks.
    pub(super) fn submit(&self, kind: &str, value: &TokenStream) -> TokenStream {
        let (valir, kind) = (&self.valir, format_ident!("{kind}"));
        let (function, call) = self.function(&quote!(#valir::__private::#kind), value);
        quote! {
            const _: () = {
                #function
                #valir::__private::inventory::submit!(#call);
            };
        }
    }

    /// Makes the checks for an item that registers nothing.
    pub(super) fn assert(&self) -> TokenStream {
        let (function, call) = self.function(&quote!(()), &quote!());
        quote!(const _: () = { #function #call };)
    }

    fn function(&self, returns: &TokenStream, body: &TokenStream) -> (TokenStream, TokenStream) {
        let Self { types, bounds, .. } = self;
        let markers = (0..types.len()).map(|index| format_ident!("__At{index}"));
        let function = quote! {
            const fn __valir_checked<#(#markers),*>() -> #returns where #(#bounds),* { #body }
        };
        (function, quote!(__valir_checked::<#(#types),*>()))
    }
}
