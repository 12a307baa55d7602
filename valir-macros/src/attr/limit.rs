//! The arguments of `concurrency` and `rate`.

use std::time::Duration;

use syn::{
    Error, Expr, ExprLit, ExprUnary, Ident, Lit, LitStr, Path, Result, Token, UnOp,
    parse::ParseStream,
};

use super::{
    Spanned,
    list::{List, at_end_of_option},
    value,
};

pub(crate) struct Limit {
    pub size: Expr,
    /// A rate has one.
    pub window: Option<Spanned<Duration>>,
    pub key: Option<Expr>,
    /// A `key` with no value, which is how an event handler asks for its event's.
    pub bare_key: Option<Ident>,
    pub per: Option<Path>,
    pub name: Option<LitStr>,
}

impl Limit {
    pub(super) fn parse(option: &Ident, input: ParseStream) -> Result<Self> {
        let is_rate = option == "rate";
        let (example, names) = if is_rate {
            ("100, window = \"1m\"", &["window", "key", "per", "name"][..])
        } else {
            ("10", &["key", "per", "name"][..])
        };
        let objection = |name: &str| {
            (name == "window")
                .then_some("is for `rate`; `concurrency` counts the jobs that run at once")
        };
        let list =
            List { owner: &option.to_string(), names, repeatable: &[], objection: &objection };
        let limit = value::parenthesized(option, input, example, |content| {
            let size = size(option, content, example)?;
            let mut limit =
                Self { size, window: None, key: None, bare_key: None, per: None, name: None };
            list.parse(content, |argument, input| limit.set(argument, input))?;
            Ok(limit)
        })?;
        if is_rate && limit.window.is_none() {
            let message = format!("`rate` needs a `window`, as in `rate({example})`");
            return Err(Error::new(option.span(), message));
        }
        Ok(limit)
    }

    fn set(&mut self, argument: &Ident, input: ParseStream) -> Result<()> {
        match argument.to_string().as_str() {
            "window" => {
                let window = value::duration(argument, input)?;
                if window.value.is_zero() {
                    return Err(Error::new(window.span, "`window` must be longer than zero"));
                }
                self.window = Some(window);
            }
            "key" if at_end_of_option(input) => self.bare_key = Some(argument.clone()),
            "key" => self.key = Some(value::syntax(argument, input, "user_id")?),
            "per" => self.per = Some(value::syntax(argument, input, "Tenant")?),
            _ => self.name = Some(value::name(argument, input)?),
        }
        Ok(())
    }
}

/// Reads the first argument, which has no name, and the comma after it.
fn size(option: &Ident, input: ParseStream, example: &str) -> Result<Expr> {
    let start = input.span();
    let size =
        input.parse().ok().filter(|it| !matches!(it, Expr::Assign(_)) && at_end_of_option(input));
    let size = size.ok_or_else(|| {
        Error::new(start, format!("expected a number first, as in `{option}({example})`"))
    })?;
    let is_out_of_range = match &size {
        Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) => {
            !matches!(number.base10_parse(), Ok(1..=u32::MAX))
        }
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => matches!(**expr, Expr::Lit(_)),
        _ => false,
    };
    if is_out_of_range {
        let message =
            format!("`{option}` must be from 1 to {}; pause the queue to run none", u32::MAX);
        return Err(Error::new_spanned(size, message));
    }
    input.parse::<Option<Token![,]>>()?;
    Ok(size)
}
