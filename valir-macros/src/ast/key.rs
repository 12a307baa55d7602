//! The names in a key expression.

use syn::{
    Expr, Ident, PatIdent,
    visit::{self, Visit},
};

/// The names that `key` reads from its surroundings, outside macros.
///
/// A name that a closure or a `let` anywhere in `key` binds is not among them.
pub(crate) fn variables(key: &Expr) -> Vec<&Ident> {
    let mut names = Names::default();
    names.visit_expr(key);
    names.read.retain(|name| !names.bound.contains(name));
    names.read
}

/// The identifier that `expr` consists of.
pub(crate) fn variable(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Path(expr) if expr.qself.is_none() => expr.path.get_ident(),
        _ => None,
    }
}

#[derive(Default)]
struct Names<'a> {
    read: Vec<&'a Ident>,
    bound: Vec<&'a Ident>,
}

impl<'a> Visit<'a> for Names<'a> {
    fn visit_expr(&mut self, expr: &'a Expr) {
        self.read.extend(variable(expr));
        visit::visit_expr(self, expr);
    }

    fn visit_pat_ident(&mut self, pat: &'a PatIdent) {
        self.bound.push(&pat.ident);
        visit::visit_pat_ident(self, pat);
    }
}
