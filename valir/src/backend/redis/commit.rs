//! Group commit: calls that arrive while another is in flight share the next script call.
//!
//! There is no timer. A lone call goes at once, on its caller's task.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::oneshot, time::Instant};

use super::{Client, link::Deadline};
use crate::{
    backend::{CHUNK_COST, cost},
    model::{Admission, Error, Submission},
};

/// A group gives up together, so its calls must have arrived at about the same time.
const GROUP_SPAN: Duration = Duration::from_millis(250);

type Admitted = Result<Vec<Admission>, Error>;

#[derive(Default)]
pub(super) struct GroupCommit(Mutex<State>);

#[derive(Default)]
struct State {
    /// A caller is sending for itself. Nobody waits for it, since it may never be polled again.
    lone: bool,
    /// A task is sending groups until `waiting` is empty.
    flushing: bool,
    waiting: VecDeque<Call>,
}

struct Call {
    jobs: Vec<Submission>,
    arrived: Instant,
    reply: oneshot::Sender<Admitted>,
}

pub(super) async fn submit(client: &Arc<Client>, jobs: Vec<Submission>) -> Admitted {
    let arrived = Instant::now();
    let joined = {
        let mut state = client.commit.0.lock();
        if state.lone || state.flushing {
            let (reply, replied) = oneshot::channel();
            state.waiting.push_back(Call { jobs, arrived, reply });
            Ok((replied, std::mem::replace(&mut state.flushing, true)))
        } else {
            state.lone = true;
            Err(jobs)
        }
    };
    match joined {
        Ok((replied, was_flushing)) => {
            if !was_flushing {
                tokio::spawn(Flusher { client: client.clone(), done: false }.run());
            }
            let abandoned = |_| Err(client.link.unreachable("the runtime shut down".into(), true));
            replied.await.unwrap_or_else(abandoned)
        }
        Err(jobs) => {
            let _lone = Lone(&client.commit);
            let deadline = Deadline::since(arrived, client.settings.retry_for);
            // Boxed, so that the calls that only join a group stay small.
            Box::pin(client.enqueue(&jobs, deadline)).await
        }
    }
}

struct Lone<'a>(&'a GroupCommit);

impl Drop for Lone<'_> {
    fn drop(&mut self) {
        self.0.0.lock().lone = false;
    }
}

struct Flusher {
    client: Arc<Client>,
    done: bool,
}

impl Flusher {
    async fn run(mut self) {
        let mut outage: Option<String> = None;
        while let Some(mut group) = self.next_group() {
            let deadline = Deadline::since(group[0].arrived, self.client.settings.retry_for);
            let sizes: Vec<_> = group.iter().map(|call| call.jobs.len()).collect();
            let jobs: Vec<_> = group.iter_mut().flat_map(|call| call.jobs.drain(..)).collect();
            let admitted = match outage.take() {
                // These calls spent their time waiting behind a group that could not get through.
                Some(cause) if deadline.left().is_zero() => {
                    Err(self.client.link.unreachable(cause, false))
                }
                _ => self.client.enqueue(&jobs, deadline).await,
            };
            if let Err(Error::Unreachable { cause, .. }) = &admitted {
                outage = Some(cause.clone());
            }
            let mut rest = admitted.map(Vec::into_iter);
            for (call, size) in group.into_iter().zip(sizes) {
                let own = rest.as_mut().map(|rest| rest.take(size).collect());
                let _caller_may_be_gone = call.reply.send(own.map_err(|error| error.clone()));
            }
        }
    }

    fn next_group(&mut self) -> Option<Vec<Call>> {
        let mut state = self.client.commit.0.lock();
        let Some(first) = state.waiting.front() else {
            (state.flushing, self.done) = (false, true);
            return None;
        };
        let (latest, mut total) = (first.arrived + GROUP_SPAN, 0);
        let fits = |call: &&Call| {
            total += call.jobs.iter().map(cost).sum::<usize>();
            total <= CHUNK_COST && call.arrived <= latest
        };
        let size = state.waiting.iter().take_while(fits).count().max(1);
        Some(state.waiting.drain(..size).collect())
    }
}

/// If its runtime shuts down, the waiting calls fail and the next starts another task.
impl Drop for Flusher {
    fn drop(&mut self) {
        if !self.done {
            let mut state = self.client.commit.0.lock();
            state.flushing = false;
            state.waiting.clear();
        }
    }
}
