//! A callback is enqueued exactly once, after every member has ended.

use std::time::Duration;

use valir::{Error, GroupId, GroupProgress, Valir, WhenFull, job};
use valir_tests::{Store, eventually, on_both_backends};

use crate::party::{Callback, Deed, FINISH, HOUR, Party, SUCCESS, Tenant, counts, doing};

on_both_backends!(
    both_callbacks_fire_once_when_every_member_succeeds,
    a_dead_letter_fires_only_on_finish_and_reviving_it_changes_nothing,
    members_added_on_the_way_are_waited_for,
    a_large_group_does_not_finish_while_it_is_being_stored,
    an_empty_group_finishes_at_once,
    callbacks_keep_their_options_contexts_and_large_payloads,
    a_member_that_is_cancelled_purged_or_expired_has_ended,
    one_invalid_job_stores_nothing,
    members_are_not_refused_by_a_full_queue,
    a_finished_group_takes_no_member_and_is_forgotten_with_the_results,
    unfinished_groups_are_listed_in_pages,
);

async fn both_callbacks_fire_once_when_every_member_succeeds(store: &Store) {
    let party = Party::new(store).await;
    let members = doing([Deed::Succeed, Deed::FailOnce].repeat(50));
    let group = party.group().add_all(members).await.unwrap();
    let before = group.progress().await.unwrap();
    assert_eq!((before.pending(), before.is_finished), (100, false));

    let _workers = [party.start().await, party.start().await, party.start().await];
    let after =
        party.valir.group_by_id(group.id().to_string().parse().unwrap()).wait().await.unwrap();
    assert!(counts(&after) == [100, 100, 0, 0] && after.is_success());
    assert_eq!(party.callbacks().await, [FINISH, SUCCESS]);
    assert!(party.log.all()[..150].iter().all(|text| text == "member"));
}

async fn a_dead_letter_fires_only_on_finish_and_reviving_it_changes_nothing(store: &Store) {
    let party = Party::new(store).await;
    party.start().await;
    let later = party.request(Deed::Succeed).delay(HOUR);
    let group = party.group().add_all(doing([Deed::Die, Deed::Die])).add(later).await.unwrap();
    eventually("two have died", async || group.progress().await.unwrap().failed == 2).await;
    let dead = party.queue.dead().await.unwrap();
    assert!(party.valir.job(dead[0].envelope.id).retry().await.unwrap());
    assert!(party.valir.job(dead[1].envelope.id).delete().await.unwrap());
    party.log.reach(3).await;
    eventually("it has died again", async || party.queue.stats().await.unwrap().dead == 1).await;
    assert_eq!(counts(&group.progress().await.unwrap()), [3, 0, 2, 0]);

    assert_eq!(party.queue.purge().await.unwrap(), 1);
    assert_eq!(counts(&group.wait().await.unwrap()), [3, 0, 2, 1]);
    assert_eq!(party.callbacks().await, [FINISH]);

    let group = party.group().add_all(doing([Deed::Succeed, Deed::Die])).await.unwrap();
    assert!(!group.wait().await.unwrap().is_success());
    assert_eq!(party.callbacks().await, [FINISH; 2]);
}

async fn members_added_on_the_way_are_waited_for(store: &Store) {
    let party = Party::new(store).await;
    let group = party.group().add_all(doing([Deed::Branch(6)])).await.unwrap();
    assert!(!group.add(party.request(Deed::FailOnce)).await.unwrap().is_duplicate);
    let _workers = [party.start().await, party.start().await];
    assert_eq!(counts(&group.wait().await.unwrap()), [128, 128, 0, 0]);
    assert_eq!(party.callbacks().await, [FINISH, SUCCESS]);
}

async fn a_large_group_does_not_finish_while_it_is_being_stored(store: &Store) {
    let party = Party::new(store).await;
    party.start().await;
    let group = party.group().add_all(doing([Deed::Succeed; 5000])).await.unwrap();
    assert_eq!(counts(&group.wait().await.unwrap()), [5000, 5000, 0, 0]);
    assert_eq!(party.callbacks().await, [FINISH, SUCCESS]);
    assert_eq!(party.log.all().iter().position(|text| text != "member"), Some(5000));
}

async fn an_empty_group_finishes_at_once(store: &Store) {
    let party = Party::new(store).await;
    assert!(party.group().await.unwrap().progress().await.unwrap().is_success());
    party.start().await;
    assert_eq!(party.callbacks().await, [FINISH, SUCCESS]);
}

async fn callbacks_keep_their_options_contexts_and_large_payloads(store: &Store) {
    let party = Party::new(store).await;
    let large = |word: &str| Callback { word: format!("{word}{}", " ".repeat(50_000)) };
    let elsewhere = party.valir.enqueue(large("later")).queue("elsewhere").delay(HOUR);
    let group = Tenant(7).sync_scope(|| party.valir.group().on_finish(large("first")));
    let group = group.on_finish(large("second")).on_success(large("never")).on_finish(elsewhere);
    let group = group.add_all(doing([Deed::Die])).await.unwrap();
    party.start().await;
    group.wait().await.unwrap();
    assert_eq!(party.callbacks().await, ["first for 7 with 0 pending", "second with 0 pending"]);
    assert_eq!(party.valir.queue("elsewhere").stats().await.unwrap().scheduled, 1);
}

#[job(queue = "party", expires = "1ms")]
async fn perishable() {}

async fn a_member_that_is_cancelled_purged_or_expired_has_ended(store: &Store) {
    let party = Party::new(store).await;
    let elsewhere = party.request(Deed::Succeed).queue("elsewhere");
    let group = party.group().add(Perishable).add(elsewhere).await.unwrap();
    let waiting = group.add(party.request(Deed::Succeed)).await.unwrap();
    assert!(party.valir.job(waiting.id).cancel().await.unwrap());
    assert_eq!(party.valir.queue("elsewhere").purge().await.unwrap(), 1);
    tokio::time::sleep(Duration::from_millis(5)).await;
    party.start().await;
    assert_eq!(counts(&group.wait().await.unwrap()), [3, 0, 0, 3]);
    assert_eq!(party.callbacks().await, [FINISH]);
}

async fn one_invalid_job_stores_nothing(store: &Store) {
    let party = Party::new(store).await;
    let (valid, invalid) = (
        || party.group().add(party.request(Deed::Succeed)),
        || party.request(Deed::Succeed).queue(""),
    );
    for group in [valid().add(invalid()), valid().on_finish(invalid()), valid().name("")] {
        assert!(matches!(group.await, Err(Error::Invalid(text)) if text.contains("is empty")));
    }
    assert!(
        party.queue.is_empty().await.unwrap() && party.valir.groups(None).await.unwrap().is_empty()
    );
    assert!("7".parse::<GroupId>().unwrap_err().to_string().contains("not a group id"));
}

async fn members_are_not_refused_by_a_full_queue(store: &Store) {
    let party = Party::around(
        store.connect_with(Valir::builder().max_len("party", 1, WhenFull::Fail)).await,
    );
    let group = party.group().add_all(doing([Deed::Branch(2); 3])).await.unwrap();
    party.start().await;
    assert_eq!(group.wait().await.unwrap().succeeded, 21);
    assert_eq!(party.callbacks().await, [FINISH, SUCCESS]);
}

async fn a_finished_group_takes_no_member_and_is_forgotten_with_the_results(store: &Store) {
    let valir = store.connect_with(Valir::builder().keep_results(Duration::from_millis(50))).await;
    let (group, party) = (valir.group().await.unwrap(), Party::around(valir));
    assert!(matches!(group.add(party.request(Deed::Succeed)).await, Err(Error::GroupFinished(_))));
    assert!(party.queue.is_empty().await.unwrap() && !group.cancel().await.unwrap());
    eventually("it is forgotten", async || {
        matches!(group.wait().await, Err(Error::UnknownGroup(_)))
    })
    .await;
}

async fn unfinished_groups_are_listed_in_pages(store: &Store) {
    let (party, mut names) = (Party::new(store).await, Vec::new());
    for n in 0..260 {
        let members = doing(vec![Deed::Succeed; n % 2]);
        party.valir.group().name(n.to_string()).add_all(members).await.unwrap();
        names.extend((n % 2 == 1).then(|| Some(n.to_string())));
    }
    let first = party.valir.groups(None).await.unwrap();
    let second = party.valir.groups(Some(first[99].id)).await.unwrap();
    assert_eq!((first.len(), second.len()), (100, 30));
    assert_eq!(first.iter().chain(&second).map(GroupProgress::pending).sum::<u64>(), 130);
    assert!(first.into_iter().chain(second).map(|group| group.name).eq(names));
}
