//! The turns of an outbox's relays.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;

use super::Memory;
use crate::{
    backend::outbox::{Shipment, Shipped, Turn, Turns},
    model::{Admission, Error, JobId, Timestamp},
};

pub(super) type Outboxes = HashMap<String, State>;

#[derive(Default)]
pub(super) struct State {
    token: u64,
    deadline: Timestamp,
    receipt: Vec<u8>,
}

#[async_trait]
impl Turns for Memory {
    async fn begin_turn(
        &self,
        outbox: &str,
        term: Duration,
    ) -> Result<Option<(Turn, Vec<u8>)>, Error> {
        self.call(|store| {
            let mut outboxes = self.outboxes.lock();
            let state = outboxes.entry(outbox.into()).or_default();
            (state.deadline <= store.now).then(|| {
                (state.token, state.deadline) = (store.tick(), store.now + term);
                (Turn { outbox: outbox.into(), token: state.token, term }, state.receipt.clone())
            })
        })
        .await
    }

    async fn ship(
        &self,
        turn: &mut Turn,
        shipment: Shipment,
        receipt: &[u8],
    ) -> Result<Shipped, Error> {
        self.call(|store| {
            let mut outboxes = self.outboxes.lock();
            let Some(state) = outboxes.get_mut(&turn.outbox).filter(|it| it.token == turn.token)
            else {
                return Shipped::Overtaken;
            };
            if shipment.topics_version().is_some_and(|version| version != store.topics_version) {
                return Shipped::Outdated;
            }
            for (job, id) in shipment.jobs.into_iter().zip(shipment.ids) {
                let (id, tracked) = (id.unwrap_or_else(JobId::new), job.tracked);
                if let Admission::Duplicate(into) = store.submit_as(id, job) {
                    store.forward(id, tracked, into);
                }
            }
            turn.token = store.tick();
            let deadline = store.now + turn.term;
            *state = State { token: turn.token, deadline, receipt: receipt.into() };
            Shipped::Yes
        })
        .await
    }

    async fn end_turn(&self, turn: Turn) -> Result<(), Error> {
        // No token is given out twice.
        self.outboxes.lock().retain(|_, state| state.token != turn.token);
        Ok(())
    }
}
