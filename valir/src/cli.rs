//! The `valir` command, as views of [`Inspector`](crate::inspect::Inspector).

mod arguments;
mod change;
mod enqueue;
mod jobs;
mod json;
mod serve;
mod tables;
mod terminal;

use std::{io, process::ExitCode};

use clap::{CommandFactory, Parser};

use self::{
    arguments::{Arguments, Verb},
    terminal::Terminal,
};
use crate::{
    backend::{Flow, redis::RedisOptions},
    client::Valir,
    inspect::Action,
    model::Error,
};

/// Why the command ends with another code than 0.
enum Exit {
    /// The answer is no: there is no such job, nothing applied, or `doctor` found a fault.
    No(String),
    BadInput(String),
    Store(String),
    /// Whoever read the output has stopped reading.
    Unread,
}

type Outcome = Result<(), Exit>;

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) | Error::TooLarge { .. } => Self::BadInput(error.to_string()),
            _ => Self::Store(error.to_string()),
        }
    }
}

impl From<io::Error> for Exit {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::Unread,
            _ => Self::No(error.to_string()),
        }
    }
}

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let (code, why) = match runtime.map_err(Exit::from).and_then(|it| it.block_on(run(arguments))) {
        Ok(()) | Err(Exit::Unread) => return ExitCode::SUCCESS,
        Err(Exit::No(why)) => (1, why),
        Err(Exit::BadInput(why)) => (2, why),
        Err(Exit::Store(why)) => (3, why),
    };
    terminal::note(&format!("error: {why}"));
    ExitCode::from(code)
}

async fn run(Arguments { url, namespace, json, verb }: Arguments) -> Outcome {
    let out = &Terminal { wants_json: json };
    let connect = async |options| {
        let builder = Valir::builder().namespace(&namespace).redis(options);
        match url.as_deref().filter(|url| !url.trim().is_empty()) {
            Some(url) => builder.connect(url).await,
            None => builder.from_env().await,
        }
    };
    let valir = async || connect(RedisOptions::new()).await;
    match verb {
        Verb::Stats { queues } => tables::stats(&valir().await?, out, &queues).await,
        Verb::Jobs(listing) => jobs::list(&valir().await?, out, &listing).await,
        Verb::Errors { limit } => tables::errors(&valir().await?, out, limit).await,
        Verb::Show { id } => jobs::show(&valir().await?, out, id).await,
        Verb::Enqueue(order) => enqueue::enqueue(&valir().await?, out, &order).await,
        Verb::Retry(chosen) => change::jobs(&valir().await?, out, Action::Retry, chosen).await,
        Verb::Cancel(chosen) => change::jobs(&valir().await?, out, Action::Cancel, chosen).await,
        Verb::Delete(chosen) => change::jobs(&valir().await?, out, Action::Delete, chosen).await,
        Verb::Pause { queues } => change::flow(&valir().await?, out, &queues, Flow::Paused).await,
        Verb::Resume { queues } => change::flow(&valir().await?, out, &queues, Flow::Open).await,
        Verb::Purge { queue, consent } => {
            change::purge(&valir().await?, out, &queue, &consent).await
        }
        Verb::Workers => tables::workers(&valir().await?, out).await,
        Verb::Schedules => tables::schedules(&valir().await?, out).await,
        Verb::Subscriptions => tables::subscriptions(&valir().await?, out).await,
        Verb::Groups => tables::groups(&valir().await?, out).await,
        // A server that evicts is a finding here, and no reason to stop looking.
        Verb::Doctor => {
            let mut options = RedisOptions::new();
            options.may_evict = true;
            tables::doctor(connect(options).await, out).await
        }
        Verb::Dashboard(options) => serve::serve(valir().await?, out, options).await,
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "valir", &mut script);
            Ok(io::Write::write_all(&mut io::stdout(), &script)?)
        }
    }
}
