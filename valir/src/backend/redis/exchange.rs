//! Settling, claiming and renewing.

use std::{future::pending, pin::pin, time::Duration};

use bytes::Buf;
use redis::{Cmd, Value};
use tokio::{sync::Notify, time::sleep};

use super::{
    Client,
    format::{self, Records},
    library,
    link::Deadline,
    orders,
    request::{Request, bytes, garbled, list, reply, tuple},
};
use crate::{
    backend::{
        Claimed, Exchanged, Lease, LeaseId, Names, Patience, QueueWant, Renewal, Settlement, Term,
        Want, claim::CLAIM_BYTES,
    },
    model::{Error, Timestamp, micros},
};

/// Wake-ups are hints, so an idle worker also claims this often.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// A command that blocks until a queue may have work, or until its own marker is poked.
pub(super) struct Wait {
    pub command: Cmd,
    pub own_marker: Vec<u8>,
}

impl Client {
    pub(super) async fn exchange(
        &self,
        settlements: impl Iterator<Item = &Settlement> + Clone,
        want: Option<&Want>,
        patience: Patience,
    ) -> Result<Exchanged, Error> {
        let write = |request: &mut Request| self.write_exchange(request, settlements, want);
        let reply = self.write(&library::EXCHANGE, self.deadline(patience), write).await?;
        self.read_exchange(reply, want, patience).await
    }

    /// The claim is sent behind the blocking wait, so Redis runs it the moment there is work.
    /// The wait is only ever on markers, and a lost reply is replayed, so no job depends on it.
    pub(super) async fn claim_when_ready(
        &self,
        want: &Want,
        at_most: Option<Duration>,
        interrupt: &Notify,
    ) -> Result<Claimed, Error> {
        let mut request = self.script(&library::EXCHANGE);
        let lane = self.lanes.take(&mut request);
        self.write_exchange(&mut request, [].iter(), Some(want));

        let Wait { command, own_marker } = self.wait_on(&lane.id, &want.queues);
        request.wait = Some(command);
        request.timeout += LONGEST_WAIT;

        // Redis times a blocking command to 100 ms at best, so the time is kept here.
        let timer = async {
            match at_most.filter(|at_most| *at_most < LONGEST_WAIT * 2) {
                Some(at_most) => sleep(at_most).await,
                None => pending().await,
            }
        };
        let enough = async {
            tokio::select! {
                () = timer => {}
                () = interrupt.notified() => {}
            }
        };
        let reply = self.send_until(&request, &own_marker, enough).await?;
        self.lanes.give_back(lane);
        Ok(self.read_exchange(reply, Some(want), Patience::Endless).await?.claimed)
    }

    /// `id` is one that no other wait has at the same time.
    pub(super) fn wait_on(&self, id: &[u8], queues: &[QueueWant]) -> Wait {
        let own_marker = [self.prefix.as_bytes(), b"poke:", id].concat();
        let mut command = redis::cmd("BZPOPMIN");
        command.arg(&own_marker);
        for queue in queues {
            command.arg([&self.prefix, "wake:", &queue.queue].concat());
        }
        command.arg(LONGEST_WAIT.as_secs());
        Wait { command, own_marker }
    }

    /// Sends a request that holds a [`Wait`], and cuts that short once `enough` is ready.
    pub(super) async fn send_until(
        &self,
        request: &Request,
        own_marker: &[u8],
        enough: impl Future<Output = ()>,
    ) -> Result<Value, Error> {
        let poke = async {
            enough.await;
            self.poke(own_marker).await;
            pending().await
        };
        tokio::select! {
            biased;
            reply = self.send_alone(request, Deadline::NEVER) => reply,
            never = pin!(poke) => never,
        }
    }

    pub(super) async fn poke(&self, marker: &[u8]) {
        let mut poke = self.script(&library::POKE);
        poke.arg(marker);
        let _the_wait_ends_anyway = self.read(poke).await;
    }

    pub(super) async fn renew(&self, leases: &[LeaseId], term: Term) -> Result<Renewal, Error> {
        let mut request = self.script(&library::RENEW);
        request.arg(micros(self.settings.lease)).arg(micros(term.duration()));
        for lease in leases {
            request.arg(format::handle(lease));
        }
        // A connection that has gone silent must be replaced while the leases still hold, and
        // after an outage a try must begin well inside the renewal period that recovery waits.
        request.urgent = term.is_kept();
        request.timeout =
            request.timeout.min((term.duration() / 6).max(Duration::from_millis(100)));
        let patience = if term.is_kept() { Patience::Endless } else { Patience::Brief };

        let replies = list(self.link.send(&request, self.deadline(patience)).await?)?;
        let mut renewal = Renewal::default();
        for (lease, reply) in leases.iter().zip(replies) {
            match reply {
                Value::BulkString(ids) => {
                    renewal
                        .cancelled
                        .extend(format::read_entries(&ids).map(|id| (lease.token, id)));
                }
                _ => renewal.lost.push(lease.token),
            }
        }
        Ok(renewal)
    }

    fn write_exchange<'a>(
        &self,
        request: &mut Request,
        settlements: impl Iterator<Item = &'a Settlement> + Clone,
        want: Option<&Want>,
    ) {
        let arguments = |settlement: &Settlement| 5 + 2 * settlement.outputs.len();
        request.arg(self.result_ttl()).arg(micros(self.settings.lease));
        request.arg(settlements.clone().map(arguments).sum::<usize>());
        for settlement in settlements {
            write_settlement(request, settlement);
        }
        let Some(want) = want else { return };
        request.arg(want.room).arg(want.run).arg(CLAIM_BYTES).arg(micros(want.term.duration()));
        request.arg(u8::from(want.term.is_kept())).arg(want.queues.len());
        for queue in &want.queues {
            request.arg(&*queue.queue).arg(queue.room);
            match &queue.parked {
                Names::All => request.arg("-1"),
                Names::Only(names) => request.arg(names.len()).arg(names),
            };
        }
    }

    async fn read_exchange(
        &self,
        value: Value,
        want: Option<&Want>,
        patience: Patience,
    ) -> Result<Exchanged, Error> {
        let mut values = list(value)?.into_iter();
        let mut next_three = || Some([values.next()?, values.next()?, values.next()?]);
        let [summary, lost, parked] = next_three().ok_or_else(garbled)?;
        let list_or_nil = |value| if value == Value::Nil { Ok(Vec::new()) } else { list(value) };
        let token = |handle| {
            Ok(format::read_handle(&bytes(handle)?, self.partition).ok_or_else(garbled)?.0)
        };
        let lost = list_or_nil(lost)?.into_iter().map(token).collect::<Result<_, Error>>()?;
        let mut claimed = read_summary(&bytes(summary)?).ok_or_else(garbled)?;
        let Some(want) = want else { return Ok(Exchanged { lost, claimed }) };

        let queue_named = |name: &[u8]| {
            let wanted = want.queues.iter().find(|wanted| wanted.queue.as_bytes() == name);
            wanted.map(|wanted| wanted.queue.clone()).ok_or_else(garbled)
        };
        for pair in list_or_nil(parked)? {
            let [queue, name] = tuple(pair)?;
            claimed.parked.push((queue_named(&bytes(queue)?)?, reply(name)?));
        }
        while let Some([handle, entries, stored]) = next_three() {
            let (handle, entries) = (bytes(handle)?, bytes(entries)?);
            let (token, queue) =
                format::read_handle(&handle, self.partition).ok_or_else(garbled)?;
            let mut records = Records::default();
            for (entry, stored) in format::read_entries(&entries).zip(list(stored)?) {
                records.add(entry, bytes(stored).unwrap_or_default());
            }
            claimed.leases.push(Lease {
                id: LeaseId { token, kept: want.term.is_kept(), queue: queue_named(queue)? },
                records: self.with_bodies(records, patience).await?,
            });
        }
        Ok(Exchanged { lost, claimed })
    }
}

fn read_summary(mut summary: &[u8]) -> Option<Claimed> {
    let more = summary.try_get_u8().ok()? == 1;
    let next_due = summary.try_get_i64_le().ok()?.try_into().ok().map(Duration::from_micros);
    let roster_version = summary.try_get_u64_le().ok()?;
    let topics_epoch = summary.try_get_u64_le().ok()?;
    let missing = summary.try_get_u32_le().ok()?;
    let at = Timestamp(summary.try_get_u64_le().ok()?);
    let unplanned = summary.try_get_u8().ok()? == 1;
    if missing > 0 {
        tracing::error!(missing, "skipped jobs whose records something else deleted from Redis");
    }
    Some(Claimed {
        at,
        more,
        next_due,
        unplanned,
        roster_version,
        topics_epoch,
        ..Claimed::default()
    })
}

fn write_settlement(request: &mut Request, settlement: &Settlement) {
    request.arg(format::handle(&settlement.lease)).arg(format::write_entries(&settlement.done));
    let ids: Vec<_> = settlement.others.iter().flat_map(|parting| *parting.id.as_bytes()).collect();
    let orders = orders::write(&settlement.others);
    request.arg(ids).arg(&orders).allow_time_for(orders.len());
    request.arg(settlement.outputs.len());
    let mut stored = Vec::new();
    for (id, output) in &settlement.outputs {
        stored.clear();
        format::put_short(&mut stored, output.codec.as_bytes());
        stored.extend_from_slice(&output.bytes);
        request.id(*id).arg(&stored).allow_time_for(stored.len());
    }
}
