//! The adapters through which a worker calls the user's functions.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Type, spanned::Spanned};

use super::{Checks, Registration, at, local, location};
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
    let name = function.default_name();
    Handler { options, function, job, name, checks, assumed: Vec::new() }.submit(|param| {
        let field = &param.field;
        quote!(#payload.#field)
    })
}

/// The handler of a `handles` function.
pub(super) fn step(options: &Options, function: &Function, job: &Type) -> TokenStream {
    let valir = options.valir();
    let check = quote!(#valir::__private::check);
    let mut checks = Checks::new(&valir);
    let mut assumed = Vec::new();
    checks.require(job, &quote!(Handled));
    for Param { ty, .. } in function.owned() {
        checks.require(ty, &quote!(TheJob<#job>));
        assumed.push(quote!(#ty: #check::TheJob<#job>));
    }
    let payload = local("payload");
    let name = options.stored_name(&function.default_name());
    let handler = Handler { options, function, job, name, checks, assumed }
        .submit(|Param { ty, .. }| quote!(<#ty as #check::TheJob<#job>>::from_job(#payload)));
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
    let fallible =
        types::last_segment(returns).is_some_and(|last| last.ident.to_string().ends_with("Result"));
    let bound = if fallible { quote!(ServiceResult) } else { quote!(Service) };
    let mut checks = Checks::new(&valir);
    checks.require(returns, &bound);

    let service = quote!(<#returns as #private::check::#bound>);
    let call = call(function, |_| TokenStream::new());
    let build = boxed(function, &quote!(#call #service::share(#returned)));
    let (name, needs, location) =
        (function.default_name(), needs(&valir, function), location(&valir));
    let registration = Registration {
        ty: quote!(#private::Provider),
        value: quote! {
            #private::Provider {
                name: #name,
                provides: #service::PROVIDES,
                needs: #needs,
                build: |#step| #build,
                location: #location,
            }
        },
        assumed: vec![quote!(#returns: #private::check::#bound)],
    };
    registration.submit(&valir, &checks)
}

struct Handler<'a> {
    options: &'a Options,
    function: &'a Function,
    job: &'a Type,
    /// The step's stored name.
    name: String,
    checks: Checks,
    assumed: Vec<TokenStream>,
}

impl Handler<'_> {
    /// `owned` takes an owned parameter's argument from the decoded payload.
    fn submit(self, owned: impl Fn(&Param) -> TokenStream) -> TokenStream {
        let Self { options, function, job, name, mut checks, mut assumed } = self;
        let valir = options.valir();
        let private = quote!(#valir::__private);
        let (step, payload, returned) = (local("step"), local("payload"), local("returned"));
        assumed.push(quote!(#job: #valir::Job));
        if let Some(returns) = function.returns() {
            checks.require(returns, &quote!(HandlerResult));
            assumed.push(quote!(#returns: #private::check::HandlerResult));
        }
        let returns = function.returns().map_or(quote!(()), |returns| quote!(#returns));
        let result = quote!(<#returns as #private::check::HandlerResult>);

        // With `?`, two more functions would be compiled for each job.
        let (error, core) = (local("error"), quote!(::core::result::Result));
        let decode = function.owned().next().map(|_| {
            quote! {
                let #payload = match #step.payload::<#job>() {
                    #core::Ok(#payload) => #payload,
                    #core::Err(#error) => return #core::Err(::core::convert::From::from(#error)),
                };
            }
        });
        let call = call(function, owned);
        let run = quote!(#decode #call #result::finish::<<#job as #valir::Job>::Output>(#returned, #step));
        let call = adapter(&valir, function, &run);

        let (order, extends) = (options.order.unwrap_or(0), options.handles.is_some());
        let (needs, location) = (needs(&valir, function), location(&valir));
        let value = quote! {
            #private::Handler {
                job: #private::JobType::of::<#job>(),
                name: #name,
                order: #order,
                extends: #extends,
                output: #result::OUTPUT,
                needs: #needs,
                call: #call,
                location: #location,
            }
        };
        Registration { ty: quote!(#private::Handler), value, assumed }.submit(&valir, &checks)
    }
}

/// The `Call` whose statements are `run`.
pub(super) fn adapter(valir: &TokenStream, function: &Function, run: &TokenStream) -> TokenStream {
    let step = local("step");
    if function.item.sig.asyncness.is_some() {
        let future = boxed(function, run);
        quote!(#valir::__private::Call::Async(|#step| #future))
    } else {
        quote!(#valir::__private::Call::Blocking(|#step| { #run }))
    }
}

pub(super) fn needs(valir: &TokenStream, function: &Function) -> TokenStream {
    let needs = function.params.iter().filter_map(|param| match &param.source {
        Source::Need(ty) => Some(ty),
        _ => None,
    });
    quote!(&[#(#valir::__private::Type::of::<#needs>()),*])
}

/// The statements that call `function`, and bind what it returns.
pub(super) fn call(function: &Function, owned: impl Fn(&Param) -> TokenStream) -> TokenStream {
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
