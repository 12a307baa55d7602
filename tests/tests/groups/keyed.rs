//! Members whose keys make them one with other jobs.

use valir::{JobContext, JobResult, debounce, job};
use valir_tests::{Store, eventually, on_both_backends};

use crate::party::{Deed, FINISH, HOUR, Log, Party, SUCCESS, counts};

on_both_backends!(
    groups_wait_for_the_job_that_their_members_merged_into,
    a_raw_member_that_merges_late_is_waited_for,
    a_failed_member_that_a_newer_call_replaces_is_waited_for,
    an_idempotency_key_adds_a_member_once,
);

#[job(queue = "party", unique)]
async fn refresh(key: u32, log: &Log, job: &JobContext) -> JobResult {
    log.note("member");
    job.group().map(drop).ok_or_else(|| format!("{key} has no group").into())
}

#[job(queue = "party")]
#[debounce("1ms", key = ())]
async fn save(log: &Log) {
    log.note("member");
}

async fn groups_wait_for_the_job_that_their_members_merged_into(store: &Store) {
    let party = Party::new(store).await;
    party.valir.enqueue(Refresh { key: 1 }).await.unwrap();
    let members = || [1, 1, 2, 2].map(|key| Refresh { key });
    let first = party.group().add_all(members()).await.unwrap();
    let second = party.group().add_all(members()).await.unwrap();
    party.valir.enqueue(Refresh { key: 2 }).await.unwrap();
    assert_eq!(counts(&second.progress().await.unwrap()), [2, 0, 0, 0]);

    party.start().await;
    for group in [first, second] {
        assert_eq!(counts(&group.wait().await.unwrap()), [2, 2, 0, 0]);
    }
    assert_eq!(party.callbacks().await, [FINISH, FINISH, SUCCESS, SUCCESS]);
    assert_eq!(party.log.all().len(), 2 + 4);
}

async fn a_raw_member_that_merges_late_is_waited_for(store: &Store) {
    let party = Party::new(store).await;
    let waiting = party.valir.enqueue(Refresh { key: 1 }).delay(HOUR).await.unwrap();
    let raw =
        [1, 1, 2].map(|key| party.queue.enqueue_raw("refresh", format!(r#"{{"key":{key}}}"#)));
    let group = party.group().add_all(raw).await.unwrap();
    party.start().await;
    eventually("one is left", async || counts(&group.progress().await.unwrap()) == [2, 1, 0, 0])
        .await;
    assert!(party.valir.job(waiting.id).retry().await.unwrap());
    assert_eq!(counts(&group.wait().await.unwrap()), [2, 2, 0, 0]);
    assert_eq!(party.callbacks().await, [FINISH, SUCCESS]);
}

async fn a_failed_member_that_a_newer_call_replaces_is_waited_for(store: &Store) {
    let party = Party::new(store).await;
    let (group, mut claim) = (party.group().add(Save).await.unwrap(), None);
    let is_claimed = async || {
        claim = party.queue.claim("raw", HOUR).await.unwrap();
        claim.is_some()
    };
    eventually("it is due", is_claimed).await;
    party.valir.enqueue(Save).await.unwrap();
    claim.unwrap().fail("as the test asked").await.unwrap();
    assert_eq!(counts(&group.progress().await.unwrap()), [1, 0, 0, 0]);
    party.start().await;
    assert_eq!(counts(&group.wait().await.unwrap()), [1, 1, 0, 0]);
}

async fn an_idempotency_key_adds_a_member_once(store: &Store) {
    let party = Party::new(store).await;
    let request = |key: &str| party.request(Deed::Succeed).idempotency_key(key);
    request("outside").await.unwrap();
    let group = party.group().add_all(["inside", "inside", "outside"].map(request)).await.unwrap();
    assert!(group.add(request("inside")).await.unwrap().is_duplicate);
    party.start().await;
    assert_eq!(counts(&group.wait().await.unwrap()), [1, 1, 0, 0]);
    assert_eq!(party.callbacks().await, [FINISH, SUCCESS]);
}
