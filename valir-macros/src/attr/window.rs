//! The arguments of `#[debounce]` and `#[throttle]`.

use std::time::Duration;

use proc_macro2::Span;
use syn::{Error, Expr, Ident, LitStr, Result, Token, parse::ParseStream};

use super::{Macro, Spanned, list::at_end_of_option, value};

pub(crate) struct Window {
    pub attribute: Macro,
    /// Where the attribute stands.
    pub span: Span,
    pub interval: Duration,
    pub key: Option<Expr>,
    pub leading: bool,
    pub max_wait: Option<Spanned<Duration>>,
    pub collect: Option<Ident>,
}

impl Window {
    pub(super) fn new(attribute: Macro, span: Span) -> Self {
        let interval = Duration::ZERO;
        Self { attribute, span, interval, key: None, leading: false, max_wait: None, collect: None }
    }

    /// Reads the first argument, which has no name, and the comma after it.
    pub(super) fn read_interval(&mut self, input: ParseStream) -> Result<()> {
        let name = self.attribute.name();
        if !input.peek(LitStr) {
            let message = format!("expected the interval first, as in `#[{name}(\"500ms\")]`");
            return Err(Error::new(
                if input.is_empty() { self.span } else { input.span() },
                message,
            ));
        }
        let interval = value::duration_in(&input.parse()?, "the interval")?;
        if interval.value.is_zero() {
            let message =
                format!("the interval must be longer than zero; remove `#[{name}]` to have none");
            return Err(Error::new(interval.span, message));
        }
        self.interval = interval.value;
        if !at_end_of_option(input) {
            return Err(input.error("expected `,` after the interval"));
        }
        input.parse::<Option<Token![,]>>().map(drop)
    }

    pub(super) fn set(&mut self, option: &Ident, input: ParseStream) -> Result<()> {
        match option.to_string().as_str() {
            "key" => self.key = Some(value::syntax(option, input, "user_id")?),
            "max_wait" => self.max_wait = Some(value::duration(option, input)?),
            "collect" => self.collect = Some(value::syntax(option, input, "ids")?),
            _ => {
                value::flag(option, input)?;
                self.leading = true;
            }
        }
        Ok(())
    }
}
