//! The forms of a `#[scoped]` function.

use valir::{JobContext, JobResult, context, job, scoped};

use crate::{Log, result, run};

#[context(shared)]
struct Region(String);

struct Session(String);
struct Repository(String);
struct Unreachable;

#[scoped]
fn session(region: Option<&Region>, job: &JobContext) -> Session {
    Session(format!("{} {}", job.name(), region.map_or("anywhere", |region| &region.0)))
}

#[scoped]
async fn repository(session: &Session, log: &Log) -> JobResult<Repository> {
    log.note("built");
    Ok(Repository(session.0.clone()))
}

#[scoped]
fn unreachable() -> std::io::Result<Unreachable> {
    Err(std::io::Error::other("no route"))
}

#[job]
async fn uses_repository(repository: &Repository, log: &Log) {
    log.note(&repository.0);
}

#[job(max_attempts = 1)]
async fn uses_unreachable(_service: &Unreachable) {}

#[tokio::test]
async fn a_service_is_built_from_another() {
    assert_eq!(run(UsesRepository).await, ["built", "uses_repository anywhere"]);
}

#[tokio::test]
async fn a_service_that_fails_fails_the_job() {
    let failure = result(UsesUnreachable).await.unwrap_err().to_string();
    assert!(failure.contains("no route"), "{failure}");
}
