//! The options that make a job recur.

use std::time::Duration;

use proc_macro2::Span;
use syn::{Error, Ident, LitStr, Result, parse::ParseStream};

use super::value;

#[derive(Default)]
pub(crate) struct Schedule {
    pub cron: Option<LitStr>,
    pub timezone: Option<LitStr>,
    pub every: Option<Duration>,
    /// A variant of `Missed`.
    pub missed: Option<Ident>,
}

impl Schedule {
    pub(super) fn set(&mut self, option: &Ident, input: ParseStream) -> Result<()> {
        match option.to_string().as_str() {
            "cron" => self.cron = Some(checked(option, input, "\"0 3 * * *\"")?),
            "timezone" => self.timezone = Some(checked(option, input, "\"Europe/Paris\"")?),
            "every" => {
                let every = value::duration(option, input)?;
                if every.value < Duration::from_millis(1) {
                    return Err(Error::new(every.span, "`every` must be at least 1ms"));
                }
                self.every = Some(every.value);
            }
            _ => self.missed = Some(missed(option, input)?),
        }
        Ok(())
    }
}

#[cfg(feature = "cron")]
fn checked(option: &Ident, input: ParseStream, example: &str) -> Result<LitStr> {
    let text: LitStr = value::syntax(option, input, example)?;
    let read = if option == "cron" {
        valir_calendar::Expression::parse(&text.value()).map(drop)
    } else {
        valir_calendar::Zone::named(&text.value()).map(drop)
    };
    read.map_err(|mistake| Error::new(text.span(), mistake))?;
    Ok(text)
}

#[cfg(not(feature = "cron"))]
fn checked(option: &Ident, _: ParseStream, _: &str) -> Result<LitStr> {
    let message =
        format!("`{option}` needs the feature `cron`; run `cargo add valir --features cron`");
    Err(Error::new(option.span(), message))
}

fn missed(option: &Ident, input: ParseStream) -> Result<Ident> {
    let text: LitStr = value::syntax(option, input, "\"skip\"")?;
    let variant = match text.value().as_str() {
        "skip" => "Skip",
        "once" => "Once",
        "all" => "All",
        _ => return Err(Error::new(text.span(), "`missed` is \"skip\", \"once\" or \"all\"")),
    };
    Ok(Ident::new(variant, Span::call_site()))
}
