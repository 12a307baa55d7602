//! An event handler, and the subscription that it asks for.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Type;

use super::{Checks, Registration, at, handler, local, location, optional, settings};
use crate::{
    ast::Function,
    attr::{Limit, Options},
};

/// `event` is the type of the function's owned parameter.
pub(super) fn expand(options: &Options, function: &Function, event: &Type) -> TokenStream {
    let valir = options.valir();
    let private = quote!(#valir::__private);
    let (step, returned) = (local("step"), local("returned"));
    let mut checks = Checks::new(&valir);

    let collects = options.window.as_ref().is_some_and(|window| window.collect.is_some());
    let bound = if collects { quote!(Events) } else { quote!(OneEvent) };
    checks.require(event, &bound);
    let mut assumed = vec![quote!(#event: #private::check::#bound)];
    let event = quote!(<#event as #private::check::#bound>);
    if let Some(returns) = function.returns() {
        checks.require(returns, &quote!(EventResult));
        assumed.push(quote!(#returns: #private::check::EventResult));
    }

    let call = handler::call(function, |_| quote!(#event::receive(#step)?));
    let run = quote!(#call #private::check::EventResult::outcome(#returned));
    let call = handler::adapter(&valir, function, &run);
    let key_check = require_key(options, &event);
    let subscription = subscription(options, function);
    let (name, order) = (options.stored_name(&function.default_name()), options.order.unwrap_or(0));
    let (needs, location) = (handler::needs(&valir, function), location(&valir));
    let value = quote!({
        #key_check
        #private::Subscriber {
            event: #event::TYPE,
            subscription: #subscription,
            name: #name,
            order: #order,
            needs: #needs,
            call: #call,
            location: #location,
        }
    });
    Registration { ty: quote!(#private::Subscriber), value, assumed }.submit(&valir, &checks)
}

fn subscription(options: &Options, function: &Function) -> TokenStream {
    let valir = options.valir();
    let private = quote!(#valir::__private);
    let function = function.default_name();
    let own_name = quote!(::core::concat!(::core::env!("CARGO_CRATE_NAME"), "::", #function));
    let name = options.subscription.as_ref().map_or(own_name, |name| quote!(#name));
    let (shared, aliases) = (options.subscription.is_some(), &options.aliases);
    let (retry, timeout) = (settings::retry(options), settings::time_limit(options.timeout));
    let on_error = optional(options.on_error.as_ref().map(|it| quote!(#private::OnError::#it)));
    let serial = optional(options.serial.as_ref().map(|gate| optional(gate.name.as_ref())));
    let window = optional(options.window.as_ref().map(|window| settings::window(&valir, window)));
    let [concurrency, rate] = [&options.concurrency, &options.rate]
        .map(|given| optional(given.as_ref().map(|given| limit(&valir, given))));
    let expires = settings::time_limit(options.expires);
    let broadcast = options.find("broadcast").is_some();
    quote! {
        #private::SubscriptionSpec {
            name: #name,
            shared: #shared,
            aliases: &[#(#aliases),*],
            retry: #retry,
            timeout: #timeout,
            on_error: #on_error,
            serial: #serial,
            window: #window,
            concurrency: #concurrency,
            rate: #rate,
            expires: #expires,
            broadcast: #broadcast,
        }
    }
}

fn limit(valir: &TokenStream, limit: &Limit) -> TokenStream {
    let (spec, size, keyed) =
        (settings::limit(valir, limit), &limit.size, limit.bare_key.is_some());
    let private = quote!(#valir::__private);
    quote!(#private::HandlerLimit { spec: #spec, size: || #private::check::size(#size), keyed: #keyed })
}

/// A statement that fails at compile time, on what needs the event's key, if the event has none.
fn require_key(options: &Options, event: &TokenStream) -> Option<TokenStream> {
    let (span, message) = if let Some(window) = &options.window {
        let message = format!(
            "`#[{}]` uses the event's key, and this event has none; \
             add `key = …` to its `#[event]`, or `key = ()` for one window that all share",
            window.attribute.name()
        );
        (window.span, message)
    } else {
        let message = "`key` asks for a limit for each of the event's keys, and this event has none; \
                       add `key = …` to its `#[event]`, or remove `key` here";
        (options.limits().find_map(|limit| limit.bare_key.as_ref())?.span(), message.into())
    };
    Some(quote_spanned!(at(span)=> ::core::assert!(#event::KEYED, #message);))
}
