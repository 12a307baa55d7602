//! A worker in a process of its own, for the tests of schedules and groups. Its argument is the
//! queue that it serves, and it writes pairs of a word and a number to the file `journal`.

use std::time::{Duration, UNIX_EPOCH};

use valir::{JobContext, JobError, JobResult, Valir, job};

type Journal = valir_tests::Journal<(String, u64)>;

fn note_tick(journal: &Journal, job: &JobContext) -> JobResult {
    let millis = job.enqueued_at().duration_since(UNIX_EPOCH)?.as_millis();
    journal.write(&(job.name().into(), millis.try_into()?));
    Ok(())
}

#[job(queue = "clock", cron = "* * * * * *", missed = "all")]
async fn each_second(journal: &Journal, job: &JobContext) -> JobResult {
    note_tick(journal, job)
}

#[job(queue = "clock", every = "50ms")]
async fn beat(journal: &Journal, job: &JobContext) -> JobResult {
    note_tick(journal, job)
}

/// The tests link another version of it.
#[job(queue = "versions", every = "2h")]
async fn chime() {}

#[job(queue = "crowd", backoff = "1ms", max_attempts = 2)]
async fn member(n: u64, valir: &Valir, job: &JobContext) -> JobResult {
    match n % 1000 {
        1 => Err(JobError::permanent("it never works").into()),
        2 if job.attempt() == 1 => Err("it works the second time".into()),
        3 => {
            let child = valir.enqueue(Member { n: n + 1 }).idempotency_key(n.to_string());
            job.group().ok_or("it has no group")?.add(child).await?;
            Ok(())
        }
        _ => Ok(()),
    }
}

#[job(queue = "crowd")]
async fn callback(word: String, journal: &Journal, job: &JobContext) -> JobResult {
    let progress = job.group().ok_or("it has no group")?.progress().await?;
    journal.write(&(word, progress.pending()));
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    valir_tests::exit_with_parent();
    let builder = Valir::builder().lease(Duration::from_secs(3));
    let valir = builder.connect(std::env::var("VALIR_URL")?).await?;
    let worker = valir.worker().queues(std::env::args().skip(1));
    Ok(worker.state(Journal::open("journal".into())).run().await?)
}
