//! The adapters through which a worker calls the user's functions.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Type, spanned::Spanned};

use super::{Checks, at, local, location};
use crate::{
    ast::{Function, Param, Source, types},
    attr::Options,
};

/// The handler that is a function job's own body.
pub(super) fn body(
    options: &Options,
    function: &Function,
    job: &Type,
    checks: Checks,
) -> TokenStream {
    let payload = local("payload");
    let field = |param: &Param| {
        let field = &param.field;
        quote!(#payload.#field)
    };
    let handler = Handler { options, function, job, name: function.default_name() };
    handler.submit(checks, field)
}

/// The handler of a `handles` function.
pub(super) fn step(options: &Options, function: &Function, job: &Type) -> TokenStream {
    let valir = options.valir();
    let check = quote!(#valir::__private::check);
    let mut checks = Checks::new(&valir);
    checks.require(job, "Handled");
    for param in function.owned() {
        checks.require_with(&param.ty, "TheJob", Some(job));
    }
    let payload = local("payload");
    let whole = |param: &Param| {
        let ty = &param.ty;
        quote!(<#ty as #check::TheJob<__At1, #job>>::from_job(#payload))
    };
    let name = options.stored_name(&function.default_name());
    let handler = Handler { options, function, job, name }.submit(checks, whole);
    let output = function.returns().map(|returns| {
        let fits = quote_spanned!(at(returns.span())=> fits::<#job, #returns>());
        quote!(const _: fn() = || #check::StepResult::<#returns>::PROBE.#fits;)
    });
    quote!(#handler #output)
}

pub(super) fn provider(options: &Options, function: &Function, returns: &Type) -> TokenStream {
    let valir = options.valir();
    let private = quote!(#valir::__private);
    let (step, returned) = (local("step"), local("returned"));
    let mut checks = Checks::new(&valir);
    let fallible = types::last_segment(returns).is_some_and(|last| {
        let name = last.ident.to_string();
        name.ends_with("Result")
    });
    let (service, value) = if fallible {
        checks.require(returns, "ServiceResult");
        let output = quote!(<#returns as #private::Returned>::Output);
        (output, quote!(#private::Returned::into_result(#returned)?))
    } else {
        checks.require(returns, "Service");
        (quote!(#returns), quote!(#returned))
    };
    let call = call(function, |_| TokenStream::new());
    let build =
        boxed(function, &quote!(#call ::core::result::Result::Ok(#private::Shared::new(#value))));
    let (name, needs, location) =
        (function.default_name(), needs(&valir, function), location(&valir));
    let provider = quote! {
        #private::Provider {
            name: #name,
            provides: #private::Type::of::<#service>(),
            needs: #needs,
            build: |#step| #build,
            location: #location,
        }
    };
    checks.submit("Provider", &provider)
}

struct Handler<'a> {
    options: &'a Options,
    function: &'a Function,
    job: &'a Type,
    /// The step's stored name.
    name: String,
}

impl Handler<'_> {
    /// `owned` takes an owned parameter's argument from the decoded payload.
    fn submit(&self, mut checks: Checks, owned: impl Fn(&Param) -> TokenStream) -> TokenStream {
        let Self { options, function, job, name } = self;
        let valir = options.valir();
        let private = quote!(#valir::__private);
        let (step, payload, returned) = (local("step"), local("payload"), local("returned"));
        let output = function.returns().map_or(quote!(()), |returns| {
            checks.require(returns, "HandlerResult");
            quote!(<#returns as #private::Returned>::Output)
        });

        let decode =
            function.owned().next().map(|_| quote!(let #payload = #step.payload::<#job>()?;));
        let call = call(function, owned);
        let run = quote!(#decode #call #step.finish::<#job, _>(#returned));
        let call = if function.item.sig.asyncness.is_some() {
            let future = boxed(function, &run);
            quote!(#private::Call::Async(|#step| #future))
        } else {
            quote!(#private::Call::Blocking(|#step| { #run }))
        };

        let (order, extends) = (options.order.unwrap_or(0), options.handles.is_some());
        let (needs, location) = (needs(&valir, function), location(&valir));
        let handler = quote! {
            #private::Handler {
                job: #private::JobType::of::<#job>(),
                name: #name,
                order: #order,
                extends: #extends,
                output: #private::Type::of::<#output>(),
                needs: #needs,
                call: #call,
                location: #location,
            }
        };
        checks.submit("Handler", &handler)
    }
}

fn needs(valir: &TokenStream, function: &Function) -> TokenStream {
    let needs = function.params.iter().filter_map(|param| match &param.source {
        Source::Need(ty) => Some(ty),
        _ => None,
    });
    quote!(const { &[#(#valir::__private::Type::of::<#needs>()),*] })
}

/// The statement that calls `function`, and binds what it returns.
fn call(function: &Function, owned: impl Fn(&Param) -> TokenStream) -> TokenStream {
    let (step, returned) = (local("step"), local("returned"));
    let mut needs = 0_usize..;
    let arguments = function.params.iter().map(|param| match &param.source {
        Source::Payload => owned(param),
        Source::Need(ty) => {
            let index = needs.next();
            quote!(#step.get::<#ty>(#index)?)
        }
        Source::Optional(ty) => quote!(#step.optional::<#ty>()),
    });
    let name = function.name();
    let call = quote_spanned!(at(name.span())=> #name(#(#arguments),*));
    let deprecated = function.item.attrs.iter().any(|attr| attr.path().is_ident("deprecated"));
    let excuse = deprecated.then(|| quote!(#[allow(deprecated)]));
    if function.item.sig.asyncness.is_some() {
        // Two statements, so that the arguments' temporaries take no room in the future.
        let future = local("future");
        quote!(#excuse let #future = #call; let #returned = #future.await;)
    } else {
        quote!(#excuse let #returned = #call;)
    }
}

/// `body` as a `BoxFuture`. If it is not `Send`, the error is at the function's name.
fn boxed(function: &Function, body: &TokenStream) -> TokenStream {
    quote_spanned!(at(function.name().span())=> ::std::boxed::Box::pin(async move { #body }))
}
