//! The schedule of a job that recurs.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Ident, Type};

use super::{Checks, Registration, local, settings};
use crate::attr::{Options, Schedule};

/// `returns` is what the function returns, if the job is one.
pub(super) fn expand(
    options: &Options,
    job: &Ident,
    returns: Option<&Type>,
) -> Option<TokenStream> {
    let Schedule { cron, timezone, every, missed } = options.schedule.as_ref()?;
    let valir = options.valir();
    let (recurring, schedule) = (quote!(#valir::__private::Recurring), local("schedule"));
    let (cron, timezone, missed) = (cron.iter(), timezone.iter(), missed.iter());
    let every = every.map(settings::duration).into_iter();
    let value = quote! {
        #recurring {
            spec: <#job as #valir::Job>::SPEC,
            describe: |#schedule| {
                #recurring::job(#schedule, #job {})
                    #(.cron(#cron))*
                    #(.timezone(#timezone))*
                    #(.every(#every))*
                    #(.missed(#valir::Missed::#missed))*
            },
        }
    };
    let registration =
        Registration { ty: recurring, value, assumed: vec![quote!(#job: #valir::Job)] };
    // The same checks as the job's own, which the compiler then reports once.
    let mut checks = Checks::new(&valir);
    returns.inspect(|returns| checks.require(returns, &quote!(HandlerResult)));
    options.output.iter().for_each(|output| checks.require(output, &quote!(JobOutput)));
    Some(registration.submit(&valir, &checks))
}
