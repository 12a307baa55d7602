//! Eight real processes on one lock, and on one limiter.

use std::{collections::HashSet, process::Command};

use tempfile::NamedTempFile;
use valir_tests::{Journal, Process, Server, eventually};

use crate::deeds::{Deed, MAX, Span, WINDOW};

const RIVALS: usize = 8;

struct Arena {
    role: &'static str,
    server: Server,
    file: NamedTempFile,
}

impl Arena {
    fn open(role: &'static str) -> (Self, Vec<Process>) {
        let arena = Self { role, server: Server::with(&[]), file: NamedTempFile::new().unwrap() };
        let rivals = (0..RIVALS).map(|rival| arena.start(rival)).collect();
        (arena, rivals)
    }

    fn start(&self, rival: usize) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rival"));
        command.args([self.role, &self.server.url()]).arg(self.file.path());
        Process::start(command.arg(rival.to_string()))
    }

    fn deeds<T>(&self, pick: impl Fn(Deed) -> Option<T>) -> Vec<T> {
        Journal::open(self.file.path().into()).read().into_iter().filter_map(pick).collect()
    }

    fn takings(&self) -> Vec<(usize, u64, Span)> {
        self.deeds(|deed| match deed {
            Deed::Took { rival, token, when } => Some((rival, token, when)),
            _ => None,
        })
    }

    /// Who takes the lock next.
    async fn next_holder(&self) -> usize {
        let before = self.takings().len();
        eventually("the lock changes hands", async || self.takings().len() > before).await;
        self.takings().pop().unwrap().0
    }
}

#[tokio::test]
async fn among_killed_and_frozen_holders_tokens_grow_and_no_stale_write_lands() {
    let (arena, mut rivals) = Arena::open("lock");
    let holders = || arena.takings().into_iter().map(|(rival, ..)| rival).collect::<HashSet<_>>();
    eventually("none starves", async || holders().len() == RIVALS).await;

    let refusals = || arena.deeds(|deed| matches!(deed, Deed::Refused { .. }).then_some(())).len();
    let round = async || {
        let victim = arena.next_holder().await;
        rivals[victim].kill();
        rivals[victim] = arena.start(victim);

        let sleeper = arena.next_holder().await;
        rivals[sleeper].freeze();
        arena.next_holder().await;
        rivals[sleeper].thaw();
        refusals() >= 3
    };
    eventually("holders that were frozen have tried to write", round).await;
    drop(rivals);

    let mut writes = arena.deeds(|deed| match deed {
        Deed::Wrote { token, value } => Some((value, token)),
        _ => None,
    });
    writes.sort_unstable();
    // A stale write would repeat a value, or come with an earlier token.
    assert!(writes.len() >= 3 && writes.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1));
    let mut takings = arena.takings();
    takings.sort_unstable_by_key(|(_, token, _)| *token);
    for (index, (_, token, when)) in takings.iter().enumerate() {
        let came_later =
            |(_, next, then): &(_, u64, Span)| next > token && then.answered >= when.asked;
        assert!(takings[index + 1..].iter().all(came_later), "a greater token came first");
    }
}

#[tokio::test]
async fn among_eight_processes_no_span_of_one_window_admits_more_than_the_maximum() {
    let (arena, rivals) = Arena::open("limit");
    let admissions = || {
        arena.deeds(|deed| match deed {
            Deed::Admitted { rival, when } => Some((rival, when)),
            _ => None,
        })
    };
    let all_took_part = async || {
        let (all, rivals): (_, HashSet<_>) =
            (admissions(), admissions().iter().map(|it| it.0).collect());
        rivals.len() == RIVALS && all.len() >= 10 * MAX as usize
    };
    eventually("ten windows are used up", all_took_part).await;
    drop(rivals);

    let all = admissions();
    for (_, first) in &all {
        let window = first.asked..first.asked + WINDOW;
        let surely_within = all
            .iter()
            .filter(|(_, it)| window.contains(&it.asked) && window.contains(&it.answered));
        assert!(surely_within.count() <= MAX as usize);
    }
}
