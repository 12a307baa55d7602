//! `Job::keys`, in which a key expression reads the payload's fields without consuming them.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Expr, FieldValue, Ident, parse_quote_spanned,
    spanned::Spanned,
    visit_mut::{self, VisitMut},
};

use super::{at, local, optional};
use crate::{ast::key, attr::Options};

/// `variables` pairs each name that a key may use with its field.
pub(super) fn method(options: &Options, variables: &[(&Ident, &Ident)]) -> Option<TokenStream> {
    options.gates().next()?;
    let valir = options.valir();
    let keys = local("keys");
    let key = |key: &Expr| {
        let mut fields = Fields { variables, read: key::variables(key) };
        let mut key = key.clone();
        fields.visit_expr_mut(&mut key);
        borrowed(&valir, &key)
    };
    let serial = options.serial.as_ref().map(|gate| {
        let name = optional(gate.name.as_ref());
        let key = gate.key.as_ref().map_or_else(|| quote!(&()), key);
        quote!(#keys.serial(#name, #key)?;)
    });
    let unique = options.unique.as_ref().map(|gate| {
        let key = gate.key.as_ref().map_or_else(|| quote!(self), key);
        quote!(#keys.unique(#key)?;)
    });
    // The arguments of a macro such as `format!` cannot be rewritten, so it sees references.
    let (names, fields): (Vec<&Ident>, Vec<&Ident>) = variables.iter().copied().unzip();
    Some(quote! {
        fn keys(
            &self,
            #keys: &mut #valir::__private::Keys,
        ) -> ::core::result::Result<(), #valir::Error> {
            #(let #names = &self.#fields; let _ = #names;)*
            #serial
            #unique
            ::core::result::Result::Ok(())
        }
    })
}

/// A reference to `key`. A tuple is built of references, which serialize as their values do.
fn borrowed(valir: &TokenStream, key: &Expr) -> TokenStream {
    match key {
        Expr::Group(group) => borrowed(valir, &group.expr),
        Expr::Paren(paren) => borrowed(valir, &paren.expr),
        Expr::Tuple(tuple) => {
            let parts = tuple.elems.iter().map(|part| borrowed(valir, part));
            quote!(&(#(#parts,)*))
        }
        Expr::Array(array) if !array.elems.is_empty() => {
            let parts = array.elems.iter().map(|part| borrowed(valir, part));
            quote!(&[#(#parts),*])
        }
        _ => {
            let reference = quote_spanned!(at(key.span())=> &&(#key));
            quote!(#valir::__private::check::key(#reference))
        }
    }
}

/// Turns `id` into `self.id`, so that it has the type it has in the handler.
struct Fields<'a> {
    variables: &'a [(&'a Ident, &'a Ident)],
    read: Vec<&'a Ident>,
}

impl VisitMut for Fields<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let name = key::variable(expr).filter(|name| self.read.contains(name));
        let found = self.variables.iter().find(|(variable, _)| Some(*variable) == name);
        let Some((_, field)) = found else { return visit_mut::visit_expr_mut(self, expr) };
        let span = Span::call_site().located_at(expr.span());
        let mut field = (*field).clone();
        field.set_span(span);
        *expr = parse_quote_spanned!(span=> self.#field);
    }

    fn visit_field_value_mut(&mut self, value: &mut FieldValue) {
        value.colon_token.get_or_insert_default();
        visit_mut::visit_field_value_mut(self, value);
    }
}
