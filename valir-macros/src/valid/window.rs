//! A `#[debounce]` or `#[throttle]` that does not fit what it stands on.

use syn::{Error, Ident, Result, ext::IdentExt};

use crate::{
    ast::{Member, Param, key},
    attr::{Options, Window},
};

/// `members` are the fields of the job, and `noun` is what its author knows them as.
pub(super) fn on_job(options: &Options, members: &[Member], noun: &str) -> Result<()> {
    let Some(window) = &options.window else { return Ok(()) };
    alone(options, window)?;
    let collected = window.collect.as_ref().map(|name| {
        members.iter().find(|it| it.answers_to(name)).ok_or_else(|| {
            not_collectable(name, noun, members.iter().filter_map(|member| member.name))
        })
    });
    let collected = collected.transpose()?;
    let is_collected = |name: &Ident| collected.is_some_and(|member| member.answers_to(name));
    let Some(key) = &window.key else {
        let example = members.iter().filter_map(|it| it.field).find(|name| !is_collected(name));
        return if members.is_empty() { Ok(()) } else { Err(missing_key(window, example)) };
    };
    match key::variables(key).into_iter().find(|used| is_collected(used)) {
        Some(used) => {
            let message = format!(
                "`{used}` is collected from the calls that share a key, so it cannot be part of the key\n\
                 leave it out; `key = ()` collects from every call"
            );
            Err(Error::new(used.span(), message))
        }
        None => Ok(()),
    }
}

pub(super) fn on_event_handler(options: &Options, event: &Param) -> Result<()> {
    let Some(window) = &options.window else { return Ok(()) };
    alone(options, window)?;
    if let Some(key) = &window.key {
        return Err(super::foreign_key(key));
    }
    match &window.collect {
        Some(name) if !event.member().answers_to(name) => {
            Err(not_collectable(name, "owned parameter", event.name().into_iter()))
        }
        _ => Ok(()),
    }
}

pub(super) fn on_event(options: &Options) -> Result<()> {
    let Some(window) = &options.window else { return Ok(()) };
    let message = format!(
        "each subscription has its own window; move `#[{}]` to an `#[event_handler]`",
        window.attribute.name()
    );
    Err(Error::new(window.span, message))
}

/// Refuses the options that a window leaves no room for.
pub(super) fn alone(options: &Options, window: &Window) -> Result<()> {
    let attribute = format!("`#[{}]`", window.attribute.name());
    super::options::refuse(options, |option| {
        let reason = match option {
            "unique" => "which merges the calls of a key already; remove `unique`",
            "serial" => "under which runs of one key never overlap already; remove `serial`",
            "handles" => "which holds back a whole job and not one step; move it to the job",
            "cron" | "every" => "which thins out calls and not ticks; remove one",
            "broadcast" => "which has to store a call, and a broadcast is not stored; remove one",
            _ => return None,
        };
        Some(format!("cannot go with {attribute}, {reason}"))
    })?;
    match window.max_wait {
        Some(max_wait) if max_wait.value < window.interval => {
            let message =
                "`max_wait` is shorter than the interval, which every call waits; raise it";
            Err(Error::new(max_wait.span, message))
        }
        _ => Ok(()),
    }
}

fn missing_key(window: &Window, example: Option<&Ident>) -> Error {
    let message = format!(
        "`#[{}]` needs a `key` here, or one caller's arguments could replace another's\n\
         add `key = {}` for a window per value, or `key = ()` for one that all calls share",
        window.attribute.name(),
        example.map_or_else(|| "…".to_owned(), Ident::to_string),
    );
    Error::new(window.span, message)
}

fn not_collectable<'a>(name: &Ident, noun: &str, others: impl Iterator<Item = &'a Ident>) -> Error {
    let others: Vec<_> = others.map(|other| format!("`{}`", other.unraw())).collect();
    let remedy = if others.is_empty() {
        format!("add one, such as `{name}: Vec<_>`")
    } else {
        format!("`collect` can name {}", others.join(" or "))
    };
    Error::new(name.span(), format!("no {noun} is named `{name}`; {remedy}"))
}
