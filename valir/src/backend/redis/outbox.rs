//! Calls to `lua/scripts/turn.lua` and `relay.lua`.

use std::time::Duration;

use async_trait::async_trait;
use redis::{Cmd, Value};

use super::{
    Client, Redis,
    enqueue::UNNAMED,
    library,
    request::{Request, bytes, reply, tuple},
};
use crate::{
    backend::{
        Patience,
        outbox::{Shipment, Shipped, Turn, Turns},
    },
    model::{Error, micros},
};

impl Client {
    /// Rows are deleted on the strength of the reply, so it waits as an enqueue does. That goes
    /// for a receipt that is found too, since whoever left it may have given up waiting.
    async fn send_confirmed(&self, mut request: Request) -> Result<Value, Error> {
        let touch = || Cmd::set(format!("{}touch", self.prefix), "").arg("PX").arg(1000).clone();
        request.confirm = self.server.durability.is_wanted().then(touch);
        self.send_alone(&request, self.deadline(Patience::Brief)).await
    }
}

#[async_trait]
impl Turns for Redis {
    async fn begin_turn(
        &self,
        outbox: &str,
        term: Duration,
    ) -> Result<Option<(Turn, Vec<u8>)>, Error> {
        let mut request = self.0.script(&library::TURN);
        request.arg(outbox).arg("begin").arg(micros(term));
        let begun = self.0.send_confirmed(request).await?;
        if begun == Value::Nil {
            return Ok(None);
        }
        let [token, receipt] = tuple(begun)?;
        Ok(Some((Turn { outbox: outbox.into(), token: reply(token)?, term }, bytes(receipt)?)))
    }

    async fn ship(
        &self,
        turn: &mut Turn,
        shipment: Shipment,
        receipt: &[u8],
    ) -> Result<Shipped, Error> {
        let Shipment { jobs, ids, .. } = &shipment;
        let tracked = jobs.iter().zip(ids).filter_map(|(job, id)| id.filter(|_| job.tracked));
        let mut request = self.0.script(&library::RELAY);
        request
            .arg(&turn.outbox)
            .arg(turn.token)
            .arg(micros(turn.term))
            .arg(receipt)
            .arg(self.0.result_ttl())
            .arg(tracked.flat_map(|id| *id.as_bytes()).collect::<Vec<_>>())
            .arg(shipment.topics_version().map(|version| version.to_string()).unwrap_or_default());
        // Large bodies that are refused stay staged: another relay may have stored those ids.
        let mut ids: Vec<_> = ids.iter().map(|id| id.unwrap_or(UNNAMED)).collect();
        self.0.write_jobs(&mut request, jobs, &mut ids);

        Ok(match reply(self.0.send_confirmed(request).await?)? {
            None => Shipped::Outdated,
            Some(0) => Shipped::Overtaken,
            Some(next) => {
                turn.token = next;
                Shipped::Yes
            }
        })
    }

    async fn end_turn(&self, turn: Turn) -> Result<(), Error> {
        let mut request = self.0.script(&library::TURN);
        request.arg(turn.outbox).arg("end").arg(turn.token);
        self.0.read(request).await.map(drop)
    }
}
