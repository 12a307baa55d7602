//! The mistakes that can be seen without knowing any type. `expand::checks` leaves the rest to the
//! compiler.

mod options;
mod schedule;
mod signature;
mod window;

use proc_macro2::Span;
use syn::{Error, Expr, Generics, Ident, Result, Type};

pub(crate) use self::signature::owned_form;
use crate::{
    ast::{Data, Form, Function, Input, Source, types},
    attr::{Macro, Options},
};

pub(crate) fn check<'a>(
    attribute: Macro,
    options: &'a Options,
    input: &'a Input,
) -> Result<Form<'a>> {
    match (attribute, input) {
        (Macro::Job | Macro::Debounce | Macro::Throttle, Input::Function(function)) => {
            match &options.handles {
                Some(job) => step(options, function, job),
                None => function_job(options, function),
            }
        }
        (Macro::Job | Macro::Debounce | Macro::Throttle, Input::Data(data))
            if matches!(data.item.data, syn::Data::Struct(_)) =>
        {
            options::struct_job(options, data)?;
            window::on_job(options, &data.members(), "field")?;
            schedule::on_job(options, &data.members(), "field")?;
            travels(data, "a job")?;
            Ok(Form::StructJob(data))
        }
        (Macro::Event, Input::Data(data)) => {
            window::on_event(options)?;
            options::event(options, data)?;
            travels(data, "an event")?;
            Ok(Form::Event(data))
        }
        (Macro::EventHandler, Input::Function(function)) => event_handler(options, function),
        (Macro::Context, Input::Data(data)) => {
            options::context(options, data)?;
            travels(data, "a context")?;
            Ok(Form::Context(data))
        }
        (Macro::Scoped, Input::Function(function)) => scoped(function),
        _ => {
            let place = match attribute {
                Macro::Job | Macro::Debounce | Macro::Throttle => "a function or a struct",
                Macro::Event | Macro::Context => "a struct or an enum",
                Macro::EventHandler => "a function that takes an event",
                Macro::Scoped => "a function that returns the service",
            };
            Err(Error::new(Span::call_site(), format!("`#[{}]` goes on {place}", attribute.name())))
        }
    }
}

fn function_job<'a>(options: &Options, function: &'a Function) -> Result<Form<'a>> {
    options::function_job(options, function)?;
    signature::handler(options, function, Macro::Job)?;
    if let Some(param) = function.owned().find(|param| param.field.is_none()) {
        let message = "this parameter becomes a field of the job, so it needs a name\n\
                       write `name: Type`, and take it apart in the body";
        return Err(Error::new_spanned(&param.pat, message));
    }
    window::on_job(options, &function.members(), "owned parameter")?;
    schedule::on_job(options, &function.members(), "owned parameter")?;
    let Some(name) = &function.payload_name else {
        let message = "this name in CamelCase cannot name the job's struct; rename the function";
        return Err(Error::new(function.name().span(), message));
    };
    if let Some(taken) = name_clash(function, name) {
        let message = format!(
            "the job's struct would be named `{name}`, which is taken\n\
             rename the function, or write `#[job(handles = {name})]` if `{name}` is the job"
        );
        return Err(Error::new(taken, message));
    }
    let owned = function.owned();
    travels(&function.payload(name, &[], owned, |param| param.ty.clone()), "a job")?;
    Ok(Form::FunctionJob(function, name))
}

/// Where `function` uses the name of its payload struct for something else.
pub(crate) fn name_clash(function: &Function, name: &Ident) -> Option<Span> {
    // Inside another type, such as a `Vec`, the name may well mean the struct.
    let params = function.params.iter().map(|param| match &param.source {
        Source::Payload => &param.ty,
        Source::Need(ty) | Source::Optional(ty) => ty,
    });
    let clashes = function.name() == name
        || params.chain(function.returns()).any(|ty| types::is_named(ty, name));
    clashes.then(|| function.name().span())
}

fn step<'a>(options: &Options, function: &'a Function, job: &'a Type) -> Result<Form<'a>> {
    options.window.iter().try_for_each(|window| window::alone(options, window))?;
    options::step(options)?;
    signature::handler(options, function, Macro::Job)?;
    signature::no_serde(function, "move it to the job's type")?;
    if let Some(extra) = function.owned().nth(1) {
        let message = "a `handles` function has one owned parameter, the job\n\
                       make this a field of the job, or borrow it from the worker with `&`";
        return Err(Error::new_spanned(&extra.pat, message));
    }
    let text = |ty: &Type| quote::quote!(#ty).to_string();
    let borrows_job = |source: &Source| matches!(source, Source::Need(ty) if text(ty) == text(job));
    if let Some(param) = function.params.iter().find(|param| borrows_job(&param.source)) {
        let message = "each handler gets a copy of the job of its own; remove the `&`";
        return Err(Error::new_spanned(&param.ty, message));
    }
    Ok(Form::Step(function, job))
}

fn event_handler<'a>(options: &Options, function: &'a Function) -> Result<Form<'a>> {
    options::event_handler(options, function)?;
    signature::handler(options, function, Macro::EventHandler)?;
    signature::no_serde(function, "move it to the event's type")?;
    let mut owned = function.owned();
    let Some(event) = owned.next() else {
        let message = "an event handler takes its event by value, and this one has no owned parameter\n\
                       add one such as `event: OrderPlaced`, or remove the `&` from the event";
        return Err(Error::new(function.item.sig.paren_token.span.join(), message));
    };
    if let Some(extra) = owned.next() {
        let message = "an event handler has one owned parameter, the event\n\
                       write a handler for each event, or borrow this from the worker with `&`";
        return Err(Error::new_spanned(&extra.pat, message));
    }
    window::on_event_handler(options, event)?;
    Ok(Form::EventHandler(function, &event.ty))
}

/// The error for a key that an event handler tries to choose.
fn foreign_key(key: &Expr) -> Error {
    let message = "an event handler uses its event's key, since a publisher need not link the handler\n\
                   move `key` to the type's `#[event]`";
    Error::new_spanned(key, message)
}

fn scoped(function: &Function) -> Result<Form<'_>> {
    signature::callable(function, "a `#[scoped]` function")?;
    signature::no_serde(function, "remove it")?;
    if let Some(param) = function.owned().next() {
        let message = format!(
            "{} is owned, but nothing travels to a `#[scoped]` function\n\
             borrow it with `&`, from the worker's state, a context or another service",
            param.label()
        );
        return Err(Error::new_spanned(&param.ty, message));
    }
    let message = "a `#[scoped]` function returns the service that it builds\n\
                   return `T` or `Result<T, E>`, and handlers can take `&T`";
    let returns = function.returns().ok_or_else(|| Error::new(function.name().span(), message))?;
    let result = types::last_segment(returns).filter(|last| last.ident == "Result");
    if result.and_then(types::first_argument).is_some_and(types::is_unit) {
        return Err(Error::new_spanned(returns, message));
    }
    Ok(Form::Scoped(function, returns))
}

fn travels(data: &Data, what: &str) -> Result<()> {
    not_generic(&data.item.generics, what)?;
    for field in data.clone().plain_fields() {
        if let Some(reference) = types::find(&field.ty, |ty| matches!(ty, Type::Reference(_))) {
            return Err(signature::cannot_travel(reference));
        }
    }
    Ok(())
}

fn not_generic(generics: &Generics, what: &str) -> Result<()> {
    let remedy = match generics.params.len() {
        0 => return Ok(()),
        all if all == generics.lifetimes().count() => "remove the lifetime",
        _ => "use a concrete type",
    };
    let message = format!("{what} cannot be generic, since a worker finds it by name; {remedy}");
    Err(Error::new_spanned(&generics.params, message))
}
