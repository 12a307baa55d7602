//! The options between an attribute's parentheses.

mod limit;
mod list;
mod name;
mod schedule;
mod value;
mod window;

use std::time::Duration;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{
    Error, Expr, Ident, LitStr, Path, Result, Type,
    parse::{ParseStream, Parser},
};

use self::list::List;
pub(crate) use self::{
    limit::Limit,
    name::Macro,
    schedule::Schedule,
    value::{MAX_NAME_BYTES, Spanned},
    window::Window,
};

/// The options of every attribute. Each accepts only its own.
#[derive(Default)]
pub(crate) struct Options {
    /// The name of each option that was given, in order, but for those of the window.
    pub given: Vec<Ident>,
    pub name: Option<LitStr>,
    pub aliases: Vec<LitStr>,
    pub queue: Option<LitStr>,
    pub priority: Option<i8>,
    pub max_attempts: Option<u32>,
    pub backoff: Option<Spanned<Duration>>,
    pub max_backoff: Option<Spanned<Duration>>,
    pub timeout: Option<Spanned<Duration>>,
    pub unique: Option<Gate>,
    pub serial: Option<Gate>,
    pub concurrency: Option<Limit>,
    pub rate: Option<Limit>,
    pub expires: Option<Spanned<Duration>>,
    pub schedule: Option<Schedule>,
    pub requires: Vec<Path>,
    /// A variant of `OnError`.
    pub on_error: Option<Ident>,
    pub output: Option<Type>,
    pub handlers: Vec<LitStr>,
    pub handles: Option<Type>,
    pub order: Option<i32>,
    pub derives: Vec<Path>,
    pub window: Option<Window>,
    pub topic: Option<LitStr>,
    /// The key of an event.
    pub key: Option<Expr>,
    pub subscription: Option<LitStr>,
    pub capture: Option<Path>,
    pub rehydrate: Option<Path>,
    renamed_crate: Option<Path>,
}

/// The arguments of an option that makes jobs wait on a key.
#[derive(Default)]
pub(crate) struct Gate {
    pub key: Option<Expr>,
    pub name: Option<LitStr>,
}

impl Options {
    /// Adds what can be read of an attribute that stands at `span`, and returns its first mistake.
    pub(crate) fn read(&mut self, attribute: Macro, span: Span, args: TokenStream) -> Result<()> {
        let list = List {
            owner: &format!("#[{}]", attribute.name()),
            names: attribute.options(),
            repeatable: &["alias"],
            objection: &|option| attribute.objection(option),
        };
        let mut window = attribute.is_window().then(|| Window::new(attribute, span));
        let parser = |input: ParseStream| {
            let interval = window.as_mut().map_or(Ok(()), |window| window.read_interval(input));
            interval.and(list.parse(input, |name, input| match &mut window {
                Some(window) if name != "crate" => window.set(name, input),
                _ => self.set(name, input),
            }))
        };
        let read = parser.parse2(args);
        self.window = window.or(self.window.take());
        read
    }

    /// Where the option `name` was given, if it was.
    pub(crate) fn find(&self, name: &str) -> Option<&Ident> {
        self.given.iter().find(|given| *given == name)
    }

    /// The path of the `valir` crate.
    pub(crate) fn valir(&self) -> TokenStream {
        self.renamed_crate.as_ref().map_or_else(|| quote!(::valir), |path| quote!(#path))
    }

    pub(crate) fn stored_name(&self, default: &str) -> String {
        self.name.as_ref().map_or_else(|| default.to_owned(), LitStr::value)
    }

    /// Whether a job with these options waits on a key.
    pub(crate) fn is_keyed(&self) -> bool {
        self.serial.is_some()
            || self.unique.is_some()
            || self.window.is_some()
            || self.limits().next().is_some()
    }

    /// In the order in which a job passes them.
    pub(crate) fn limits(&self) -> impl Iterator<Item = &Limit> {
        self.concurrency.iter().chain(&self.rate)
    }

    /// What the producer of a job computes from its payload.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &Expr> {
        let gates = self.serial.iter().chain(&self.unique).flat_map(|gate| &gate.key);
        let limits = self.limits().flat_map(|limit| limit.key.iter().chain([&limit.size]));
        gates.chain(limits).chain(self.window.iter().flat_map(|window| &window.key))
    }

    fn set(&mut self, option: &Ident, input: ParseStream) -> Result<()> {
        self.given.push(option.clone());
        match option.to_string().as_str() {
            "name" => self.name = Some(value::name(option, input)?),
            "alias" => self.aliases.push(value::name(option, input)?),
            "queue" => self.queue = Some(value::name(option, input)?),
            "priority" => self.priority = Some(value::integer(option, input, i8::MIN..=i8::MAX)?),
            "max_attempts" => {
                self.max_attempts = Some(value::integer(option, input, 1..=u32::MAX)?);
            }
            "backoff" => self.backoff = Some(value::duration(option, input)?),
            "max_backoff" => self.max_backoff = Some(value::duration(option, input)?),
            "timeout" => self.timeout = Some(value::positive_duration(option, input)?),
            "unique" => self.unique = Some(Gate::parse(option, input, &["key"])?),
            "serial" => self.serial = Some(Gate::parse(option, input, &["key", "name"])?),
            "concurrency" => self.concurrency = Some(Limit::parse(option, input)?),
            "rate" => self.rate = Some(Limit::parse(option, input)?),
            "expires" => self.expires = Some(value::positive_duration(option, input)?),
            "cron" | "timezone" | "every" | "missed" => {
                self.schedule.get_or_insert_default().set(option, input)?;
            }
            "requires" => self.requires = value::paths(option, input, "Tenant")?,
            "on_error" => self.on_error = Some(on_error(option, input)?),
            "output" => self.output = Some(value::syntax(option, input, "Receipt")?),
            "handlers" => self.handlers = value::steps(option, input)?,
            "handles" => self.handles = Some(value::syntax(option, input, "SendEmail")?),
            "order" => self.order = Some(value::integer(option, input, i32::MIN..=i32::MAX)?),
            "derive" => self.derives = value::paths(option, input, "Debug, Clone")?,
            "topic" => self.topic = Some(value::name(option, input)?),
            "key" => self.key = Some(value::syntax(option, input, "order_id")?),
            "subscription" => self.subscription = Some(value::name(option, input)?),
            "capture" => self.capture = Some(value::syntax(option, input, "read_locale")?),
            "rehydrate" => self.rehydrate = Some(value::syntax(option, input, "with_locale")?),
            "crate" => self.renamed_crate = Some(value::syntax(option, input, "renamed_valir")?),
            // The rest are flags, which `given` records.
            _ => value::flag(option, input)?,
        }
        Ok(())
    }
}

impl Gate {
    fn parse(option: &Ident, input: ParseStream, names: &[&'static str]) -> Result<Self> {
        let mut gate = Self::default();
        if list::at_end_of_option(input) {
            return Ok(gate);
        }
        let list =
            List { owner: &option.to_string(), names, repeatable: &[], objection: &|_| None };
        value::parenthesized(option, input, "key = user_id", |content| {
            list.parse(content, |argument, input| {
                if argument == "key" {
                    gate.key = Some(value::syntax(argument, input, "user_id")?);
                } else {
                    gate.name = Some(value::name(argument, input)?);
                }
                Ok(())
            })
        })?;
        Ok(gate)
    }
}

fn on_error(option: &Ident, input: ParseStream) -> Result<Ident> {
    let text: LitStr = value::syntax(option, input, "\"continue\"")?;
    match text.value().as_str() {
        "stop" => Ok(Ident::new("Stop", Span::call_site())),
        "continue" => Ok(Ident::new("Continue", Span::call_site())),
        _ => Err(Error::new(text.span(), "`on_error` is either \"stop\" or \"continue\"")),
    }
}
