//! A comma-separated list of named options.

use proc_macro2::TokenTree;
use syn::{
    Error, Ident, Result, Token,
    ext::IdentExt,
    parse::{ParseStream, discouraged::Speculative},
};

pub(super) struct List<'a> {
    /// What the options belong to, for messages.
    pub owner: &'a str,
    pub names: &'a [&'static str],
    pub repeatable: &'a [&'static str],
    /// What to say about a name that is not among `names`, but is no misspelling either.
    pub objection: &'a dyn Fn(&str) -> Option<&'static str>,
}

impl List<'_> {
    /// Calls `set` to read what follows each name, and returns the first mistake.
    ///
    /// It reads on after a mistake, because options such as `crate` shape the fallback too.
    pub(super) fn parse(
        &self,
        input: ParseStream,
        mut set: impl FnMut(&Ident, ParseStream) -> Result<()>,
    ) -> Result<()> {
        let mut seen = Vec::new();
        let mut outcome = Ok(());
        while !input.is_empty() {
            let ahead = input.fork();
            let read = self.option(&ahead, &mut seen, &mut set);
            if read.is_ok() {
                input.advance_to(&ahead);
            }
            outcome = outcome.and(read);
            while !at_end_of_option(input) {
                input.parse::<TokenTree>()?;
            }
            input.parse::<Option<Token![,]>>()?;
        }
        outcome
    }

    fn option(
        &self,
        input: ParseStream,
        seen: &mut Vec<Ident>,
        set: &mut impl FnMut(&Ident, ParseStream) -> Result<()>,
    ) -> Result<()> {
        let name = Ident::parse_any(input).map_err(|error| {
            Error::new(error.span(), format!("expected the name of an option\n{}", self.choices()))
        })?;
        if !self.names.iter().any(|known| name == known) {
            if let Some(reason) = (self.objection)(&name.to_string()) {
                return Err(Error::new(name.span(), format!("`{name}` {reason}")));
            }
            let meant = self.closest(&name.to_string());
            if let Some(meant) = meant {
                // The fallback does best to act on what was meant, and only the name is reported.
                let _ = set(&Ident::new(meant, name.span()), input);
            }
            let hint = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
            let message = format!("unknown option `{name}`{hint}\n{}", self.choices());
            return Err(Error::new(name.span(), message));
        }
        if seen.contains(&name) && !self.repeatable.iter().any(|known| name == known) {
            return Err(Error::new(name.span(), format!("`{name}` is given twice; remove one")));
        }
        seen.push(name.clone());
        set(&name, input)?;
        if at_end_of_option(input) {
            Ok(())
        } else {
            Err(input.error(format!("expected `,` after the `{name}` option")))
        }
    }

    fn closest(&self, unknown: &str) -> Option<&'static str> {
        self.names
            .iter()
            .map(|known| (*known, strsim::jaro_winkler(unknown, known)))
            .filter(|(known, likeness)| *likeness > 0.85 || known.ends_with(unknown))
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(known, _)| known)
    }

    fn choices(&self) -> String {
        format!("`{}` takes: {}", self.owner, self.names.join(", "))
    }
}

pub(super) fn at_end_of_option(input: ParseStream) -> bool {
    input.is_empty() || input.peek(Token![,])
}
