//! `Job::keys` and `Event::key`, in which a key expression reads the payload's fields without
//! consuming them.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Expr, FieldValue, Ident, parse_quote_spanned,
    spanned::Spanned,
    visit_mut::{self, VisitMut},
};

use super::{at, local, optional, settings};
use crate::{
    ast::{Member, key},
    attr::Options,
};

pub(super) fn of_job(options: &Options, members: &[Member]) -> Option<TokenStream> {
    let scope = options.is_keyed().then(|| Scope::new(options, members))?;
    let keys = local("keys");
    let key = |key: &Option<Expr>, default| key.as_ref().map_or(default, |key| scope.read(key));
    let serial = options.serial.as_ref().map(|gate| {
        let (name, key) = (optional(gate.name.as_ref()), key(&gate.key, quote!(&())));
        quote!(#keys.serial(#name, #key)?;)
    });
    let unique = options.unique.as_ref().map(|gate| {
        let key = key(&gate.key, quote!(self));
        quote!(#keys.unique(#key)?;)
    });
    let window = options.window.as_ref().map(|window| {
        let (window, key) = (settings::window(&scope.valir, window), key(&window.key, quote!(&())));
        quote!(#keys.window(#window, #key)?;)
    });
    let limits = options.limits().map(|limit| {
        let (valir, size) = (&scope.valir, scope.on_payload(&limit.size));
        let (limit, key) = (settings::limit(valir, limit), key(&limit.key, quote!(&())));
        quote!(#keys.limit(#limit, #valir::__private::check::size(#size), #key)?;)
    });
    Some(scope.method(&quote!(keys), &quote!(#serial #unique #window #(#limits)*)))
}

pub(super) fn of_event(options: &Options, members: &[Member]) -> Option<TokenStream> {
    let scope = Scope::new(options, members);
    let (keys, key) = (local("keys"), scope.read(options.key.as_ref()?));
    Some(scope.method(&quote!(key), &quote!(#keys.event(#key)?;)))
}

/// What a key expression can see.
struct Scope<'a> {
    valir: TokenStream,
    /// Each name that a key may use, with its field.
    variables: Vec<(&'a Ident, &'a Ident)>,
}

impl<'a> Scope<'a> {
    fn new(options: &Options, members: &[Member<'a>]) -> Self {
        let fields = members.iter().filter_map(|member| member.name.zip(member.field));
        // A key may call the field of a parameter `_x` by either name.
        let mut variables: Vec<_> = fields.flat_map(|(name, it)| [(name, it), (it, it)]).collect();
        variables.dedup();
        Self { valir: options.valir(), variables }
    }

    /// A reference to the value of `key`.
    fn read(&self, key: &Expr) -> TokenStream {
        borrowed(&self.valir, &self.on_payload(key))
    }

    fn on_payload(&self, expr: &Expr) -> Expr {
        let mut fields = Fields { variables: &self.variables, read: key::variables(expr) };
        let mut expr = expr.clone();
        fields.visit_expr_mut(&mut expr);
        expr
    }

    /// The method `name`, whose `statements` fill in a `Keys`.
    fn method(&self, name: &TokenStream, statements: &TokenStream) -> TokenStream {
        let (valir, keys) = (&self.valir, local("keys"));
        // The arguments of a macro such as `format!` cannot be rewritten, so it sees references.
        let (names, fields): (Vec<&Ident>, Vec<&Ident>) = self.variables.iter().copied().unzip();
        quote! {
            fn #name(
                &self,
                #keys: &mut #valir::__private::Keys,
            ) -> ::core::result::Result<(), #valir::Error> {
                #(let #names = &self.#fields; let _ = #names;)*
                #statements
                ::core::result::Result::Ok(())
            }
        }
    }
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
