//! Options that are well formed, but wrong for the item or for each other.

use std::fmt::Display;

use syn::{Error, Expr, ExprLit, Ident, Lit, LitStr, Result, ext::IdentExt};

use crate::{
    ast::{Data, Function, Member, key},
    attr::{MAX_NAME_BYTES, Options},
};

pub(super) fn function_job(options: &Options, function: &Function) -> Result<()> {
    refuse(options, |option| match option {
        "order" => Some("places a `handles` function in its chain; a job's own body has order 0"),
        "output" => Some("is for a struct; a function's output is the `T` of its `Result<T, E>`"),
        "handlers" => Some("is for a struct; make the job one, and this function a step of it"),
        _ => None,
    })?;
    job(options, function.name(), &function.default_name())?;
    unquoted(options.keys(), &function.members())?;

    let provided = function.params.iter().filter(|param| !param.is_owned());
    let provided: Vec<_> = provided.filter_map(|param| param.name()).collect();
    match options.keys().flat_map(key::variables).find(|used| provided.contains(used)) {
        Some(used) => {
            let message = format!(
                "`{used}` is provided by the worker, but a key is computed when the job is enqueued\n\
                 use owned parameters; `#[context(isolate)]` makes a context part of every key"
            );
            Err(Error::new(used.span(), message))
        }
        None => Ok(()),
    }
}

pub(super) fn struct_job(options: &Options, data: &Data) -> Result<()> {
    refuse(options, |option| match option {
        "handles" | "order" | "blocking" => Some("is for a handler; move it to the function"),
        "derive" => Some("is for a function's payload; put `#[derive(…)]` below `#[job]`"),
        _ => None,
    })?;
    unquoted(options.keys(), &data.members())?;
    job(options, data.name(), &data.default_job_name())
}

pub(super) fn step(options: &Options) -> Result<()> {
    refuse(options, |option| match option {
        "handles" | "name" | "order" | "blocking" | "crate" => None,
        _ => Some("describes the job, not one of its handlers; move it to the job's own `#[job]`"),
    })
}

pub(super) fn event(options: &Options, data: &Data) -> Result<()> {
    unquoted(options.key.iter(), &data.members())?;
    if options.topic.is_some() {
        return Ok(());
    }
    fits(&data.type_name(), data.name(), "topic")
}

pub(super) fn event_handler(options: &Options, function: &Function) -> Result<()> {
    let broadcast = options.find("broadcast").is_some();
    refuse(options, |option| match option {
        "subscription" | "order" | "alias" | "on_error" | "serial" if broadcast => {
            Some("cannot go with `broadcast`, which has no subscription; remove one")
        }
        "concurrency" | "rate" | "expires" if broadcast => {
            Some("cannot go with `broadcast`, which never waits in a queue; remove one")
        }
        "max_attempts" | "backoff" | "max_backoff" if broadcast => {
            Some("cannot go with `broadcast`, which is never retried; remove one")
        }
        "order" if options.subscription.is_none() => {
            Some("places a handler among those of one subscription; add `subscription = \"…\"`")
        }
        _ => None,
    })?;
    if let Some(key) = options.serial.as_ref().and_then(|gate| gate.key.as_ref()) {
        return Err(super::foreign_key(key));
    }
    if let Some(key) = options.limits().find_map(|limit| limit.key.as_ref()) {
        let message = "an event handler uses its event's key, since a publisher need not link the handler\n\
                       move this to the type's `#[event]`, and write `key` alone here";
        return Err(Error::new_spanned(key, message));
    }
    backoff(options)?;
    fits(&options.stored_name(&function.default_name()), function.name(), "name")?;
    aliases(options, options.subscription.as_ref().map(LitStr::value))
}

pub(super) fn context(options: &Options, data: &Data) -> Result<()> {
    let mut keyings = options.given.iter().filter(|it| *it == "isolate" || *it == "shared");
    if let Some(second) = keyings.nth(1) {
        let message = "a context is either `isolate`, and part of every key, or `shared`, \
                       and part of none; keep one";
        return Err(Error::new(second.span(), message));
    }
    names(options, data.name(), &data.type_name())
}

fn job(options: &Options, item: &Ident, default_name: &str) -> Result<()> {
    if let Some(key) = options.limits().find_map(|limit| limit.bare_key.as_ref()) {
        return Err(Error::new(key.span(), "expected the form `key = user_id`"));
    }
    backoff(options)?;
    names(options, item, default_name)
}

/// Refuses a key in quotes that was meant to read a field: all jobs would have that one key.
fn unquoted<'a>(keys: impl Iterator<Item = &'a Expr>, members: &[Member]) -> Result<()> {
    for key in keys {
        let Expr::Lit(ExprLit { lit: Lit::Str(literal), .. }) = key else { continue };
        let text = literal.value();
        let mut names = members.iter().flat_map(|member| [member.field, member.name]).flatten();
        let is_meant = |name: &&Ident| {
            let name = name.unraw().to_string();
            text == name || text.contains(&format!("{{{name}}}"))
        };
        if let Some(name) = names.find(is_meant) {
            let message = format!(
                "in quotes this is the same text for every call, whatever `{name}` holds\n\
                 write `{name}` without them, or a tuple to combine several values"
            );
            return Err(Error::new(literal.span(), message));
        }
    }
    Ok(())
}

fn backoff(options: &Options) -> Result<()> {
    if let (Some(base), Some(cap)) = (options.backoff, options.max_backoff)
        && cap.value < base.value
    {
        let message = "`max_backoff` is shorter than `backoff`, the first wait; raise it";
        return Err(Error::new(cap.span, message));
    }
    Ok(())
}

fn names(options: &Options, item: &Ident, default_name: &str) -> Result<()> {
    let name = options.stored_name(default_name);
    fits(&name, item, "name")?;
    aliases(options, Some(name))
}

/// Refuses a `name` that `item` is too long to give, and that `option` could replace.
fn fits(name: &str, item: &Ident, option: &str) -> Result<()> {
    if name.len() > MAX_NAME_BYTES {
        let message =
            format!("a stored name has at most {MAX_NAME_BYTES} bytes; set `{option} = \"…\"`");
        return Err(Error::new(item.span(), message));
    }
    Ok(())
}

fn aliases(options: &Options, name: Option<String>) -> Result<()> {
    let mut taken = Vec::from_iter(name);
    for alias in &options.aliases {
        let text = alias.value();
        if taken.contains(&text) {
            let message = format!("{text:?} is one of the names already; remove this alias");
            return Err(Error::new(alias.span(), message));
        }
        taken.push(text);
    }
    Ok(())
}

/// Fails on the first option against which `objection` has something to say.
pub(super) fn refuse<R: Display>(
    options: &Options,
    objection: impl Fn(&str) -> Option<R>,
) -> Result<()> {
    options.given.iter().try_for_each(|option| match objection(&option.to_string()) {
        Some(reason) => Err(Error::new(option.span(), format!("`{option}` {reason}"))),
        None => Ok(()),
    })
}
