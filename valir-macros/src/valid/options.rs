//! Options that are well formed, but wrong for the item or for each other.

use syn::{Error, Ident, Result};

use crate::{
    ast::{Data, Function, key},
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

    let provided = function.params.iter().filter(|param| !param.is_owned());
    let provided: Vec<_> = provided.filter_map(|param| param.name()).collect();
    let keys = options.gates().filter_map(|gate| gate.key.as_ref());
    match keys.flat_map(key::variables).find(|used| provided.contains(used)) {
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
    job(options, data.name(), &data.default_job_name())
}

pub(super) fn step(options: &Options) -> Result<()> {
    refuse(options, |option| match option {
        "handles" | "name" | "order" | "blocking" | "crate" => None,
        _ => Some("describes the job, not one of its handlers; move it to the job's own `#[job]`"),
    })
}

pub(super) fn context(options: &Options, data: &Data) -> Result<()> {
    let mut keyings = options.given.iter().filter(|it| *it == "isolate" || *it == "shared");
    if let Some(second) = keyings.nth(1) {
        let message = "a context is either `isolate`, and part of every key, or `shared`, \
                       and part of none; keep one";
        return Err(Error::new(second.span(), message));
    }
    names(options, data.name(), &data.default_context_name())
}

fn job(options: &Options, item: &Ident, default_name: &str) -> Result<()> {
    if let (Some(base), Some(cap)) = (options.backoff, options.max_backoff)
        && cap.value < base.value
    {
        let message = "`max_backoff` is shorter than `backoff`, the first wait; raise it";
        return Err(Error::new(cap.span, message));
    }
    names(options, item, default_name)
}

fn names(options: &Options, item: &Ident, default_name: &str) -> Result<()> {
    let name = options.stored_name(default_name);
    if name.len() > MAX_NAME_BYTES {
        let message =
            format!("a stored name has at most {MAX_NAME_BYTES} bytes; set `name = \"…\"`");
        return Err(Error::new(item.span(), message));
    }
    let mut taken = vec![name];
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
fn refuse(options: &Options, objection: impl Fn(&str) -> Option<&'static str>) -> Result<()> {
    options.given.iter().try_for_each(|option| match objection(&option.to_string()) {
        Some(reason) => Err(Error::new(option.span(), format!("`{option}` {reason}"))),
        None => Ok(()),
    })
}
