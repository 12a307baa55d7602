//! Topics, broadcasts, and pending debounced calls.

use std::sync::{Arc, atomic::Ordering};

use bytes::{Buf, Bytes};
use tokio::sync::{mpsc, oneshot};

use super::{
    Client, format, library, listener,
    request::{Request, bytes, garbled, reply, tuple},
};
use crate::{
    backend::{AfterCancel, Patience, Subscribers, Sweep, background, topics::Inbox},
    model::{Body, Error, JobId},
};

impl Client {
    pub(super) async fn topic(
        &self,
        topic: &str,
        wanted: Option<&Subscribers>,
    ) -> Result<Subscribers, Error> {
        let mut request = self.script(&library::TOPIC);
        request.arg(topic).arg(self.newest_topics.load(Ordering::Relaxed));
        if let Some(wanted) = wanted {
            request.arg(wanted.version).arg(format::write_list(&wanted.all));
        }
        let [version, epoch, all] = tuple(self.read(request).await?)?;
        let version = reply(version)?;
        self.newest_topics.fetch_max(version, Ordering::Relaxed);
        Ok(Subscribers {
            version,
            epoch: reply(epoch)?,
            all: format::read_list(&bytes(all)?).ok_or_else(garbled)?,
        })
    }

    pub(super) async fn broadcast(&self, event: &Body) -> Result<(), Error> {
        let write = |request: &mut Request| {
            request
                .arg(self.broadcast_channel())
                .arg(event.stored())
                .allow_time_for(event.stored().len());
        };
        self.write(&library::BROADCAST, self.deadline(Patience::Brief), write).await.map(drop)
    }

    /// Returns once Redis has confirmed the subscription, so that no later broadcast is missed.
    pub(super) async fn hear_broadcasts(&self) -> Result<mpsc::Receiver<Body>, Error> {
        let ((inbox, events), (confirm, confirmed)) = (Inbox::new(), oneshot::channel());
        let (server, channel) = (Arc::clone(&self.server), self.broadcast_channel());
        background::runtime()?.spawn(async move {
            let mut confirm = Some(confirm);
            let subscribed = || {
                if confirm.take().map(|confirm| confirm.send(())).is_none() {
                    tracing::warn!(
                        "the connection for broadcasts was down, so some may have been missed"
                    );
                }
            };
            let heard = |message: &[u8]| {
                inbox.put(Body::from_stored(Bytes::copy_from_slice(message)));
            };
            tokio::select! {
                () = listener::listen(&server, &channel, subscribed, heard) => {}
                () = inbox.closed() => {}
            }
        });
        match tokio::time::timeout(self.settings.retry_for.max(listener::RECHECK), confirmed).await
        {
            Ok(Ok(())) => Ok(events),
            _ => Err(self.link.unreachable(
                "cannot subscribe to broadcasts; does the ACL allow channels?".into(),
                false,
            )),
        }
    }

    /// Channels are shared by all of a server's databases.
    fn broadcast_channel(&self) -> String {
        format!("{}broadcast:{}", self.prefix, self.server.database())
    }

    pub(super) async fn take_pending(
        &self,
        key: &str,
        after: AfterCancel,
    ) -> Result<Vec<Body>, Error> {
        let window = if after == AfterCancel::KeepWindow { "keep" } else { "close" };
        let mut newest_first = Vec::new();
        loop {
            // Callers that keep going must not keep this going.
            let which = if newest_first.is_empty() { "any" } else { "full" };
            let write = |request: &mut Request| {
                request.arg(self.result_ttl()).arg(key).arg(window).arg(which);
            };
            let taken = self.write(&library::TAKE_PENDING, self.deadline(Patience::Brief), write);
            let mut calls = Bytes::from(bytes(taken.await?)?);
            let is_last = calls.try_get_u8().map_err(|_| garbled())? != b'+';
            newest_first.push(format::read_calls(&calls));
            if is_last {
                return Ok(newest_first.into_iter().rev().flatten().collect());
            }
        }
    }

    pub(super) async fn sweep_pending(
        &self,
        sweep: Sweep<'_>,
        cursor: u64,
    ) -> Result<(Vec<JobId>, Option<u64>), Error> {
        let (verb, queues) = match sweep {
            Sweep::Flush(queues) => ("flush", queues),
            Sweep::Clear => ("clear", &[][..]),
        };
        let write = |request: &mut Request| {
            request.arg(self.result_ttl()).arg(verb).arg(cursor);
            for queue in queues {
                request.arg(&**queue);
            }
        };
        let swept = bytes(
            self.write(&library::SWEEP_PENDING, self.deadline(Patience::Brief), write).await?,
        )?;
        let (next, ids) = swept.split_first_chunk().ok_or_else(garbled)?;
        Ok((
            format::read_entries(ids).collect(),
            Some(u64::from_le_bytes(*next)).filter(|next| *next != 0),
        ))
    }
}
