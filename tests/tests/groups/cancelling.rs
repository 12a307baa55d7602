//! Cancelling a group.

use valir::{Error, JobContext, job};
use valir_tests::{Store, eventually, on_both_backends};

use crate::party::{Deed, FINISH, HOUR, Log, Party, counts, doing};

on_both_backends!(
    cancel_reaches_members_in_every_state_and_spares_other_jobs,
    a_cancelled_group_takes_no_member_and_waits_for_its_running_ones,
    a_member_can_cancel_a_group_that_is_still_being_stored,
);

#[job(queue = "party", serial)]
async fn in_line(log: &Log, _job: &JobContext) {
    log.note("member");
}

async fn cancel_reaches_members_in_every_state_and_spares_other_jobs(store: &Store) {
    let party = Party::new(store).await;
    let group = party.group().add_all(doing([Deed::WaitForCancel; 3])).await.unwrap();
    party.start().await;
    party.log.reach(3).await;
    party.queue.pause().await.unwrap();
    let later = (0..300).map(|_| party.request(Deed::Succeed).delay(HOUR));
    group.add_all(later).await.unwrap();
    group.add_all(doing([Deed::Succeed; 300])).await.unwrap();
    group.add_all((0..300).map(|_| InLine)).await.unwrap();
    party.valir.enqueue(InLine).await.unwrap();

    assert!(group.cancel().await.unwrap());
    let progress = group.wait().await.unwrap();
    assert!(counts(&progress) == [903, 0, 0, 903] && progress.is_cancelled, "{progress:?}");
    let stats = party.queue.stats().await.unwrap();
    assert_eq!((stats.ready, stats.waiting()), (2, 2));
    party.queue.resume().await.unwrap();
    assert_eq!(party.callbacks().await, [FINISH]);
    assert_eq!(party.log.all().len(), 5);
}

async fn a_cancelled_group_takes_no_member_and_waits_for_its_running_ones(store: &Store) {
    let party = Party::new(store).await;
    let group = party.group().add(party.request(Deed::Succeed)).await.unwrap();
    let claim = party.queue.claim("slow", HOUR).await.unwrap().unwrap();
    assert!(group.cancel().await.unwrap());
    assert!(matches!(group.add(party.request(Deed::Succeed)).await, Err(Error::GroupCancelled(_))));
    assert!(!group.progress().await.unwrap().is_finished);

    claim.complete().await.unwrap();
    let progress = group.wait().await.unwrap();
    assert!(counts(&progress) == [1, 1, 0, 0] && !progress.is_success());
    party.start().await;
    assert_eq!(party.callbacks().await, [FINISH]);
}

async fn a_member_can_cancel_a_group_that_is_still_being_stored(store: &Store) {
    let party = Party::new(store).await;
    party.start().await;
    let later = (0..10_000).map(|_| party.request(Deed::Succeed).delay(HOUR));
    let group = party.group().add(party.request(Deed::CancelGroup)).add_all(later).await.unwrap();
    eventually("it has finished", async || group.progress().await.unwrap().is_finished).await;
    assert_eq!(counts(&group.wait().await.unwrap()), [10_001, 1, 0, 10_000]);
    assert_eq!(party.callbacks().await, [FINISH]);
}
