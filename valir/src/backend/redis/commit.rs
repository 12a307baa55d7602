//! Group commit: calls that arrive while another is in flight share the next script call.
//!
//! There is no timer. A lone call goes at once, on its caller's task.

use std::{collections::VecDeque, marker::PhantomData, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::oneshot, time::Instant};

use super::{Client, link::Deadline};
use crate::{
    backend::{CHUNK_COST, cost},
    model::{Admission, Error, Submission},
};

/// A group gives up together, so its calls must have arrived at about the same time.
const GROUP_SPAN: Duration = Duration::from_millis(250);

/// From this many waiting calls on, two groups are in flight, so that Redis stores one while the
/// callers of the other make their next calls.
const FEWEST_SHARED: usize = 32;

/// What callers store together.
pub(super) trait Write: Sized + Send + 'static {
    type Answer: Send;

    fn commit(client: &Client) -> &GroupCommit<Self>;

    /// Its share of [`CHUNK_COST`].
    fn cost(&self) -> usize;

    /// Stores them in one script call, and answers each.
    fn send(
        client: &Client,
        writes: Vec<Self>,
        deadline: Deadline,
    ) -> impl Future<Output = Answers<Self>> + Send;
}

pub(super) type Answers<W> = Result<Vec<<W as Write>::Answer>, Error>;

impl Write for Submission {
    type Answer = Admission;

    fn commit(client: &Client) -> &GroupCommit<Self> {
        &client.commit
    }

    fn cost(&self) -> usize {
        cost(self)
    }

    async fn send(client: &Client, jobs: Vec<Self>, deadline: Deadline) -> Answers<Self> {
        client.enqueue(&jobs, deadline).await
    }
}

pub(super) struct GroupCommit<W: Write>(Mutex<State<W>>);

impl<W: Write> Default for GroupCommit<W> {
    fn default() -> Self {
        Self(Mutex::new(State { lone: false, flushers: 0, in_flight: 0, waiting: VecDeque::new() }))
    }
}

struct State<W: Write> {
    /// A caller is sending for itself. Nobody waits for it, since it may never be polled again.
    lone: bool,
    /// Tasks that send groups until `waiting` is empty.
    flushers: usize,
    /// The calls in their groups.
    in_flight: usize,
    waiting: VecDeque<Call<W>>,
}

struct Call<W: Write> {
    writes: Vec<W>,
    arrived: Instant,
    reply: oneshot::Sender<Answers<W>>,
}

pub(super) async fn submit<W: Write>(client: &Arc<Client>, writes: Vec<W>) -> Answers<W> {
    let arrived = Instant::now();
    let joined = {
        let mut state = W::commit(client).0.lock();
        if state.lone || state.flushers > 0 {
            let (reply, replied) = oneshot::channel();
            state.waiting.push_back(Call { writes, arrived, reply });
            let needs_flusher = state.flushers == 0
                || (state.flushers == 1 && state.waiting.len() >= FEWEST_SHARED);
            state.flushers += usize::from(needs_flusher);
            Ok((replied, needs_flusher))
        } else {
            state.lone = true;
            Err(writes)
        }
    };
    match joined {
        Ok((replied, needs_flusher)) => {
            if needs_flusher {
                let client = client.clone();
                tokio::spawn(
                    Flusher::<W> { client, group: 0, done: false, kind: PhantomData }.run(),
                );
            }
            let abandoned = |_| Err(client.link.unreachable("the runtime shut down".into(), true));
            replied.await.unwrap_or_else(abandoned)
        }
        Err(writes) => {
            let _lone = Lone(W::commit(client));
            let deadline = Deadline::since(arrived, client.settings.retry_for);
            // Boxed, so that the calls that only join a group stay small.
            Box::pin(W::send(client, writes, deadline)).await
        }
    }
}

struct Lone<'a, W: Write>(&'a GroupCommit<W>);

impl<W: Write> Drop for Lone<'_, W> {
    fn drop(&mut self) {
        self.0.0.lock().lone = false;
    }
}

struct Flusher<W: Write> {
    client: Arc<Client>,
    /// The size of its group.
    group: usize,
    done: bool,
    kind: PhantomData<W>,
}

impl<W: Write> Flusher<W> {
    async fn run(mut self) {
        let mut outage: Option<String> = None;
        while let Some(mut group) = self.next_group() {
            let deadline = Deadline::since(group[0].arrived, self.client.settings.retry_for);
            let sizes: Vec<_> = group.iter().map(|call| call.writes.len()).collect();
            let writes: Vec<_> = group.iter_mut().flat_map(|call| call.writes.drain(..)).collect();
            let answers = match outage.take() {
                // These calls spent their time waiting behind a group that could not get through.
                Some(cause) if deadline.left().is_zero() => {
                    Err(self.client.link.unreachable(cause, false))
                }
                _ => W::send(&self.client, writes, deadline).await,
            };
            if let Err(Error::Unreachable { cause, .. }) = &answers {
                outage = Some(cause.clone());
            }
            let mut rest = answers.map(Vec::into_iter);
            for (call, size) in group.into_iter().zip(sizes) {
                let own = rest.as_mut().map(|rest| rest.take(size).collect());
                let _caller_may_be_gone = call.reply.send(own.map_err(|error| error.clone()));
            }
        }
    }

    fn next_group(&mut self) -> Option<Vec<Call<W>>> {
        let mut state = W::commit(&self.client).0.lock();
        state.in_flight -= std::mem::take(&mut self.group);
        let Some(first) = state.waiting.front() else {
            state.flushers -= 1;
            self.done = true;
            return None;
        };
        let (latest, mut total) = (first.arrived + GROUP_SPAN, 0);
        let fits = |call: &&Call<W>| {
            total += call.writes.iter().map(W::cost).sum::<usize>();
            total <= CHUNK_COST && call.arrived <= latest
        };
        let share =
            (state.waiting.len() + state.in_flight).div_ceil(state.flushers).max(FEWEST_SHARED);
        self.group = state.waiting.iter().take(share).take_while(fits).count().max(1);
        state.in_flight += self.group;
        Some(state.waiting.drain(..self.group).collect())
    }
}

/// If its runtime shuts down, the waiting calls fail and the next starts another task.
impl<W: Write> Drop for Flusher<W> {
    fn drop(&mut self) {
        if !self.done {
            let mut state = W::commit(&self.client).0.lock();
            state.flushers -= 1;
            state.in_flight -= self.group;
            state.waiting.clear();
        }
    }
}
