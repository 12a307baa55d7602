//! One error for each type that lacks a trait, at that type.
//!
//! Generated code needs a parameter's type to serialize in a dozen places, and each would fail. So
//! those places assume what they need, in a `where` clause, and one call has to prove it. A bound
//! that is assumed starts with `for<'__any>`, which keeps the compiler from testing it on the spot.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Type;

pub(super) struct Checks {
    /// The path of the module that has the traits.
    check: TokenStream,
    types: Vec<Type>,
    bounds: Vec<TokenStream>,
}

impl Checks {
    pub(super) fn new(valir: &TokenStream) -> Self {
        Self { check: quote!(#valir::__private::check), types: Vec::new(), bounds: Vec::new() }
    }

    /// Requires of `ty` a trait from `valir`'s `check` module.
    pub(super) fn require(&mut self, ty: &Type, bound: &TokenStream) {
        let check = &self.check;
        self.require_std(ty, &quote!(#check::#bound));
    }

    /// Requires of `ty` the traits that `bounds` names in full.
    pub(super) fn require_std(&mut self, ty: &Type, bounds: &TokenStream) {
        self.bounds.push(bounds.clone());
        self.types.push(ty.clone());
    }

    /// Statements that compile if every type has its trait.
    pub(super) fn statements(&self) -> TokenStream {
        let Self { types, bounds, .. } = self;
        let params = (0..types.len()).map(|index| format_ident!("__T{index}"));
        quote! {
            const fn __valir_check<#(#params: #bounds),*>() {}
            __valir_check::<#(#types),*>();
        }
    }
}

/// A value for `inventory` to collect, which compiles only if `assumed` holds.
pub(super) struct Registration {
    pub ty: TokenStream,
    pub value: TokenStream,
    /// Bounds that follow from the checks.
    pub assumed: Vec<TokenStream>,
}

impl Registration {
    /// If an assumption is false, `VALUE` silently means that of the trait `Unusable` instead, which
    /// leaves the error to `checks`.
    pub(super) fn submit(&self, valir: &TokenStream, checks: &Checks) -> TokenStream {
        let Self { ty, value, assumed } = self;
        let checks = checks.statements();
        quote! {
            const _: () = {
                #[allow(unused_imports)]
                use #valir::__private::check::Unusable as _;

                struct __Registration;

                impl __Registration where #(for<'__any> #assumed),* {
                    const VALUE: #ty = #value;
                }

                #valir::__private::inventory::submit! {
                    #checks
                    ::core::convert::identity::<#ty>(__Registration::VALUE)
                }
            };
        }
    }
}
