//! What follows an option's name. Each error shows the form that was expected.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr, time::Duration};

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{
    Error, Ident, LitInt, LitStr, Path, Result, Token,
    ext::IdentExt,
    parse::{Parse, ParseStream, Parser},
    token::Paren,
};

use super::list::at_end_of_option;

pub(crate) const MAX_NAME_BYTES: usize = 256;

/// A century. Far longer spans overflow the clocks that they are added to.
const MAX_DURATION: Duration = Duration::from_hours(36_525 * 24);

#[derive(Clone, Copy)]
pub(crate) struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

pub(super) fn flag(option: &Ident, input: ParseStream) -> Result<()> {
    if input.peek(Token![=]) || input.peek(Paren) {
        let message = format!("`{option}` takes no value; write it alone, or leave it out");
        return Err(input.error(message));
    }
    Ok(())
}

/// `= T`, where `example` is a `T`.
pub(super) fn syntax<T: Parse>(option: &Ident, input: ParseStream, example: &str) -> Result<T> {
    let expected = |span| Error::new(span, format!("expected the form `{option} = {example}`"));
    if input.parse::<Option<Token![=]>>()?.is_none() || at_end_of_option(input) {
        return Err(expected(option.span()));
    }
    let start = input.span();
    input.parse().map_err(|_| expected(start))
}

/// A name that is stored.
pub(super) fn name(option: &Ident, input: ParseStream) -> Result<LitStr> {
    let name: LitStr = syntax(option, input, "\"some_name\"")?;
    let message = match name.value().len() {
        0 => format!("`{option}` cannot be empty; leave it out to use the default"),
        1..=MAX_NAME_BYTES => return Ok(name),
        length => format!("`{option}` is {length} bytes long; shorten it to {MAX_NAME_BYTES}"),
    };
    Err(Error::new(name.span(), message))
}

pub(super) fn integer<T>(option: &Ident, input: ParseStream, range: RangeInclusive<T>) -> Result<T>
where
    T: FromStr + PartialOrd + Display,
{
    let literal: LitInt = syntax(option, input, "5")?;
    literal.base10_digits().parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
        let message = format!("`{option}` must be from {} to {}", range.start(), range.end());
        Error::new_spanned(literal, message)
    })
}

pub(super) fn duration(option: &Ident, input: ParseStream) -> Result<Spanned<Duration>> {
    duration_in(&syntax(option, input, "\"30s\"")?, &format!("`{option}`"))
}

/// The duration that `literal` spells, which a message calls `what`.
pub(super) fn duration_in(literal: &LitStr, what: &str) -> Result<Spanned<Duration>> {
    let (text, span) = (literal.value(), literal.span());
    let message = match humantime::parse_duration(&text) {
        Ok(value) if value <= MAX_DURATION => return Ok(Spanned { value, span }),
        Ok(_) | Err(humantime::DurationError::NumberOverflow) => {
            format!("{what} must be at most 100 years")
        }
        Err(_) if text.parse::<u64>().is_ok() => {
            format!("{text:?} has no unit; write \"{text}s\" for seconds, or use ms, m, h or d")
        }
        Err(_) => format!("{text:?} is not a duration; write one like \"500ms\" or \"1h 30m\""),
    };
    Err(Error::new(span, message))
}

pub(super) fn positive_duration(option: &Ident, input: ParseStream) -> Result<Spanned<Duration>> {
    let duration = duration(option, input)?;
    if duration.value.is_zero() {
        let message = format!("`{option}` must be longer than zero; leave it out to have none");
        return Err(Error::new(duration.span, message));
    }
    Ok(duration)
}

/// `(…)`, where `example` could stand between the parentheses.
pub(super) fn parenthesized<T>(
    option: &Ident,
    input: ParseStream,
    example: &str,
    parse: impl FnOnce(ParseStream) -> Result<T>,
) -> Result<T> {
    if input.peek(Paren) {
        let content;
        syn::parenthesized!(content in input);
        if !content.is_empty() {
            return parse.parse2(content.parse::<TokenStream>()?);
        }
    }
    Err(Error::new(option.span(), format!("expected the form `{option}({example})`")))
}

pub(super) fn paths(option: &Ident, input: ParseStream, example: &str) -> Result<Vec<Path>> {
    distinct(option, input, example, Path::parse)
}

/// The steps of a chain, each as the path of its function or as its stored name.
pub(super) fn steps(option: &Ident, input: ParseStream) -> Result<Vec<LitStr>> {
    distinct(option, input, "deliver, audit", |input| {
        if input.peek(LitStr) {
            return input.parse();
        }
        let path = Path::parse_mod_style(input)?;
        let last = path.segments.last().ok_or_else(|| input.error("expected a name"))?;
        Ok(LitStr::new(&last.ident.unraw().to_string(), last.ident.span()))
    })
}

fn distinct<T: ToTokens>(
    option: &Ident,
    input: ParseStream,
    example: &str,
    entry: fn(ParseStream) -> Result<T>,
) -> Result<Vec<T>> {
    let entries = parenthesized(option, input, example, |content| {
        content.parse_terminated(entry, Token![,]).map_err(|error| {
            Error::new(error.span(), format!("expected the form `{option}({example})`"))
        })
    })?;
    let mut seen = Vec::new();
    for entry in &entries {
        let text = entry.to_token_stream().to_string();
        if seen.contains(&text) {
            return Err(Error::new_spanned(
                entry,
                format!("`{option}` lists this twice; remove one"),
            ));
        }
        seen.push(text);
    }
    Ok(entries.into_iter().collect())
}
