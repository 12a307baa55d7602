//! A schedule that does not fit its job.

use syn::{Error, Result};

use crate::{ast::Member, attr::Options};

/// `members` are the fields of the job, and `noun` is what its author knows them as.
pub(super) fn on_job(options: &Options, members: &[Member], noun: &str) -> Result<()> {
    let (cron, every) = (options.find("cron"), options.find("every"));
    let timing = cron.or(every);
    super::options::refuse(options, |option| match option {
        "every" if cron.is_some() => Some("cannot go with `cron`; keep one"),
        "timezone" if cron.is_none() => {
            Some("is the zone of a `cron` expression, and there is none")
        }
        "missed" if timing.is_none() => Some("is for a job that recurs; add `cron` or `every`"),
        "requires" if timing.is_some() => Some(
            "cannot be met, since nobody enqueues a tick\n\
             store a schedule for each context with `valir.schedule(…)`",
        ),
        _ => None,
    })?;
    match (timing, members.first()) {
        (Some(timing), Some(member)) => {
            let message = format!(
                "nobody gives a tick a value for this {noun}\n\
                 remove it, or replace `{timing}` by `valir.schedule(…)`, which stores a payload"
            );
            Err(Error::new_spanned(member.ty, message))
        }
        _ => Ok(()),
    }
}
