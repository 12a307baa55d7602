//! What a handler can return.

use valir::{Job, JobResult, job};

use crate::result;

#[derive(Debug, thiserror::Error)]
enum OwnError {
    #[error("thiserror failed")]
    Failed,
}

#[job]
async fn returns_unit() {}

#[job(max_attempts = 1)]
async fn returns_anyhow(fail: bool) -> anyhow::Result<u8> {
    anyhow::ensure!(!fail, "anyhow failed");
    Ok(1)
}

#[job(max_attempts = 1)]
async fn returns_eyre(fail: bool) -> eyre::Result<u8> {
    eyre::ensure!(!fail, "eyre failed");
    Ok(2)
}

#[job(max_attempts = 1)]
async fn returns_boxed(fail: bool) -> JobResult<u8> {
    if fail { Err("box failed".into()) } else { Ok(3) }
}

#[job(max_attempts = 1)]
async fn returns_thiserror(fail: bool) -> Result<u8, OwnError> {
    if fail { Err(OwnError::Failed) } else { Ok(4) }
}

#[job(max_attempts = 1)]
async fn returns_string(fail: bool) -> Result<u8, String> {
    if fail { Err("string failed".into()) } else { Ok(5) }
}

#[job(max_attempts = 1, blocking)]
fn returns_str(fail: bool) -> Result<u8, &'static str> {
    if fail { Err("str failed") } else { Ok(6) }
}

/// Never fails, which clippy would otherwise remark on.
#[job(blocking)]
fn always_ok() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    Ok(())
}

#[job]
async fn count_down(left: u8) -> JobResult<CountDown> {
    Ok(CountDown { left: left - 1 })
}

mod private {
    use own_serde::{Deserialize, Serialize};

    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(crate = "own_serde")]
    pub(super) struct Receipt(pub u8);

    #[valir::job]
    pub async fn returns_private() -> Result<Receipt, super::OwnError> {
        Ok(Receipt(7))
    }

    #[valir::job(output = Receipt)]
    pub struct DeclaresPrivate;

    #[valir::job(handles = DeclaresPrivate)]
    async fn issue() -> Result<Receipt, super::OwnError> {
        Ok(Receipt(8))
    }
}

async fn assert_outcomes<J: Job<Output = u8>>(job: fn(bool) -> J, output: u8, error: &str) {
    assert_eq!(result(job(false)).await.unwrap(), output);
    let failure = result(job(true)).await.unwrap_err().to_string();
    assert!(failure.contains(error), "{failure}");
}

#[tokio::test]
async fn a_handler_may_return_nothing() {
    assert!(matches!(result(ReturnsUnit).await, Ok(())));
    assert!(matches!(result(AlwaysOk).await, Ok(())));
}

#[tokio::test]
async fn every_kind_of_result_gives_its_value_or_its_error() {
    assert_outcomes(|fail| ReturnsAnyhow { fail }, 1, "anyhow failed").await;
    assert_outcomes(|fail| ReturnsEyre { fail }, 2, "eyre failed").await;
    assert_outcomes(|fail| ReturnsBoxed { fail }, 3, "box failed").await;
    assert_outcomes(|fail| ReturnsThiserror { fail }, 4, "thiserror failed").await;
    assert_outcomes(|fail| ReturnsString { fail }, 5, "string failed").await;
    assert_outcomes(|fail| ReturnsStr { fail }, 6, "str failed").await;
}

#[tokio::test]
async fn an_output_may_be_the_job_itself() {
    assert_eq!(result(CountDown { left: 2 }).await.unwrap().left, 1);
}

#[tokio::test]
async fn an_output_may_be_more_private_than_its_job() {
    assert_eq!(result(private::ReturnsPrivate).await.unwrap(), private::Receipt(7));
    assert_eq!(result(private::DeclaresPrivate).await.unwrap(), private::Receipt(8));
}
