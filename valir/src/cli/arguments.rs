//! What the command accepts. The comments are its help.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use clap::{
    Args, Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use clap_complete::Shell;

use crate::{
    inspect::{CauseId, Filter, State},
    model::{DEFAULT_QUEUE, JobId},
};

const EXIT_CODES: &str = "Exit codes: 0 done; 1 no such job, a question declined, or a fault found by \
                          `doctor`; 2 bad usage or input; 3 Redis cannot be reached, or refused.";

/// Looks at Valir's jobs, and reruns, cancels or enqueues them.
#[derive(Parser)]
#[command(name = "valir", bin_name = "valir", version, after_help = EXIT_CODES)]
pub(super) struct Arguments {
    /// Where Redis is. Without it or its variable, `REDIS_URL` is used
    #[arg(
        long,
        global = true,
        env = "VALIR_URL",
        hide_env_values = true,
        help_heading = "Everywhere"
    )]
    pub url: Option<String>,
    /// The application's namespace
    #[arg(long, short, global = true, default_value = "default", help_heading = "Everywhere")]
    pub namespace: String,
    /// Print JSON instead of text
    #[arg(long, global = true, help_heading = "Everywhere")]
    pub json: bool,
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Count each queue's jobs
    Stats {
        /// Only these queues
        queues: Vec<String>,
    },
    /// List or search jobs
    Jobs(Listing),
    /// Group the dead letters by their error
    Errors {
        /// The most groups to show
        #[arg(long, default_value_t = 20)]
        limit: usize,
    },
    /// Show one job, and why it is waiting
    Show { id: JobId },
    /// Enqueue jobs, from JSON
    Enqueue(Order),
    /// Rerun dead letters, or with `--state scheduled` run jobs now
    Retry(Chosen),
    /// Remove waiting jobs, and tell running ones to stop
    Cancel(Chosen),
    /// Like `cancel`, and remove dead letters too
    Delete(Chosen),
    /// Stop workers from taking a queue's jobs
    Pause {
        #[arg(required = true)]
        queues: Vec<String>,
    },
    /// Undo `pause`
    Resume {
        #[arg(required = true)]
        queues: Vec<String>,
    },
    /// Remove all of a queue's waiting jobs
    Purge {
        queue: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// List the live workers
    Workers,
    /// List the schedules, with their next tick
    Schedules,
    /// List each topic's subscriptions
    Subscriptions,
    /// List the groups that are under way
    Groups,
    /// Check Redis and the queues, and say what to change
    Doctor,
    /// Serve the dashboard
    Dashboard(Serving),
    /// Print a script that completes this command in a shell
    Completions { shell: Shell },
}

#[derive(Args)]
#[group(id = "conditions")]
pub(super) struct Conditions {
    /// Only jobs in this state
    #[arg(long, short, ignore_case = true, value_parser = states())]
    pub state: Option<State>,
    /// Only jobs in this queue
    #[arg(long, short)]
    queue: Option<String>,
    /// Only jobs with this name
    #[arg(long)]
    name: Option<String>,
    /// Only jobs with this text in their name, payload, context or last error
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    search: Option<String>,
    /// Only dead letters of this group, from `valir errors`
    #[arg(long)]
    cause: Option<CauseId>,
}

fn states() -> impl TypedValueParser<Value = State> {
    PossibleValuesParser::new(State::ALL.iter().map(|state| state.name()))
        .try_map(|name| name.parse())
}

impl Conditions {
    pub fn filter(&self) -> Filter {
        let mut filter = Filter::new().text(self.search.as_deref().unwrap_or_default());
        filter = self.state.into_iter().fold(filter, Filter::state);
        filter = self.cause.into_iter().fold(filter, Filter::cause);
        filter = self.queue.iter().fold(filter, Filter::queue);
        self.name.iter().fold(filter, Filter::name)
    }
}

#[derive(Args)]
pub(super) struct Listing {
    #[command(flatten)]
    pub conditions: Conditions,
    /// The most jobs to show
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: u32,
    /// Show every job
    #[arg(long, conflicts_with = "limit")]
    pub all: bool,
}

#[derive(Args)]
pub(super) struct Chosen {
    /// The jobs. Instead of ids, options can choose them
    #[arg(required_unless_present = "conditions", conflicts_with = "conditions")]
    pub ids: Vec<JobId>,
    #[command(flatten)]
    pub conditions: Conditions,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(Args)]
pub(super) struct Consent {
    /// Do not ask before removing jobs
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Args)]
pub(super) struct Order {
    /// The job's stored name, such as `send_welcome`
    pub name: String,
    /// One job's payload. Without it or `--file`, standard input has one on each line
    #[arg(conflicts_with = "file", allow_negative_numbers = true)]
    pub payload: Option<String>,
    /// A file with one payload on each line, or `-` for standard input
    #[arg(long, short)]
    pub file: Option<PathBuf>,
    #[arg(long, short, default_value = DEFAULT_QUEUE)]
    pub queue: String,
    /// How long to wait, such as `90s` or `2h`
    #[arg(long, value_parser = humantime::parse_duration)]
    pub delay: Option<Duration>,
    /// From -128 to 127. Higher runs first
    #[arg(long, allow_negative_numbers = true)]
    pub priority: Option<i8>,
    /// In place of the job's own number of attempts
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_attempts: Option<u32>,
    /// Store nothing if a job of this name had this key in the last 24 hours. For one job
    #[arg(long, value_name = "KEY")]
    pub idempotency_key: Option<String>,
    /// Also accept payloads that are not objects
    #[arg(long)]
    pub any_json: bool,
}

#[derive(Args)]
pub(super) struct Serving {
    /// An address that is not loopback needs a password, in `VALIR_DASHBOARD_PASSWORD`
    #[arg(long, default_value = "127.0.0.1:7700", value_name = "ADDRESS")]
    pub listen: SocketAddr,
    /// The user name that goes with the password
    #[arg(long, default_value = "admin")]
    pub user: String,
    /// A host name by which it may be reached, besides `localhost` and addresses
    #[arg(long, value_name = "NAME")]
    pub allow_host: Vec<String>,
    /// Offer no action
    #[arg(long)]
    pub read_only: bool,
    /// Hide every field of this name
    #[arg(long, value_name = "FIELD")]
    pub redact: Vec<String>,
}
