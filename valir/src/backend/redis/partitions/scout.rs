//! Waits for work in one partition on behalf of a worker, and claims none.
//!
//! A command can block in one slot only. If each wait had a claim behind it, as a lone one does,
//! each would need a part of the worker's room.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{
    backend::{
        Leads, QueueWant,
        redis::{
            Client,
            exchange::{LONGEST_WAIT, Wait},
            request::{Request, reply},
        },
    },
    model::unique_number,
};

/// A worker that has not come for the work by then is taken to have no room for it.
const GRACE: Duration = Duration::from_millis(20);

pub(super) async fn run(
    client: Arc<Client>,
    leads: Weak<Leads>,
    mut lacks: watch::Receiver<Vec<QueueWant>>,
) {
    let (id, partition) = (unique_number().to_be_bytes(), client.partition);
    let is_cold = |queues: &Vec<QueueWant>| !queues.is_empty();
    while let Ok(queues) = lacks.wait_for(is_cold).await.map(|queues| queues.clone()) {
        let Wait { command, own_marker } = client.wait_on(&id, &queues);
        let mut request = Request::command(command);
        request.timeout += LONGEST_WAIT;
        let is_new = |other: &QueueWant| queues.iter().all(|known| known.queue != other.queue);
        let outdated = async {
            let _ends_with_the_worker = lacks.wait_for(|now| now.iter().any(is_new)).await.is_ok();
        };
        let popped = client.send_until(&request, &own_marker, outdated).await;
        let marker = match popped.and_then(reply::<Option<(Vec<u8>, Vec<u8>, f64)>>) {
            Ok(Some((marker, ..))) if marker == own_marker => continue,
            Ok(popped) => popped.map(|(marker, ..)| marker),
            // The claim that follows reports what is wrong.
            Err(_) => {
                sleep(LONGEST_WAIT).await;
                None
            }
        };

        let last_turn = || leads.upgrade().map(|leads| leads.last_turn(partition));
        let before = last_turn();
        leads.upgrade().inspect(|leads| leads.warm(partition));
        if let Some(marker) = marker
            && timeout(GRACE, lacks.wait_for(is_cold)).await.is_err()
            && last_turn() == before
        {
            // The marker wakes one worker, so it goes back for another.
            client.poke(&marker).await;
        }
    }
}
