//! Turns rows into the jobs of one shipment.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::table::{Receipt, Row};
use crate::{
    backend::{Subscribers, outbox::Shipment},
    client::{Outgoing, Valir},
    model::{Body, Codecs, Due, Error, EventParcel, Keys, Parcel},
};

#[derive(Default)]
pub(super) struct Load {
    pub shipment: Shipment,
    pub receipt: Receipt,
    /// Sent once the shipment is stored.
    pub broadcasts: Vec<Body>,
    topics: HashMap<String, Arc<Subscribers>>,
}

pub(super) enum Loaded {
    Yes,
    /// Trying again would not help.
    Never(Error),
}

impl Load {
    pub async fn add(&mut self, valir: &Valir, row: &Row) -> Result<Loaded, Error> {
        let (id, parcel) = match (&row.id, Parcel::from_stored(&row.parcel)) {
            (Ok(id), Ok(parcel)) => (*id, parcel),
            (Err(error), _) => return Ok(Loaded::Never(error.clone())),
            (_, Err(error)) => return Ok(Loaded::Never(error)),
        };
        match parcel {
            Parcel::Job(mut job) => {
                if let Due::After(delay) = &mut job.due {
                    // Jobs that fall due together run by id, which does not order two writers.
                    let place = Duration::from_micros(self.receipt.0.len() as u64);
                    *delay = delay.saturating_add(place);
                }
                self.shipment.push(Some(id), job);
            }
            Parcel::Event(event) => {
                let subscribers = self.subscribers(valir, &event).await?;
                if let Err(error) = self.add_event(event, &subscribers, &valir.config().codecs) {
                    return Ok(Loaded::Never(error));
                }
            }
        }
        self.receipt.0.push((row.seq, *id.as_bytes()));
        Ok(Loaded::Yes)
    }

    async fn subscribers(
        &mut self,
        valir: &Valir,
        event: &EventParcel,
    ) -> Result<Arc<Subscribers>, Error> {
        let topic = event.body.name();
        let has_linked = |known: &&Arc<Subscribers>| {
            event.linked.iter().all(|linked| known.all.iter().any(|it| it.is_same_as(linked)))
        };
        if let Some(known) = self.topics.get(topic).filter(has_linked) {
            return Ok(known.clone());
        }
        let current = valir.topics().refresh(valir.backend(), topic, &event.linked).await?;
        self.topics.insert(topic.into(), current.clone());
        Ok(current)
    }

    fn add_event(
        &mut self,
        event: EventParcel,
        subscribers: &Subscribers,
        codecs: &Codecs,
    ) -> Result<(), Error> {
        let EventParcel { body, typed, key, .. } = event;
        let keys = typed.then(|| Keys::of_event(key));
        let outgoing =
            Outgoing { head: body.head(), payload: body.payload(), keys: keys.as_ref(), codecs };
        for delivery in outgoing.deliveries(subscribers)? {
            self.shipment.push(None, delivery);
        }
        if subscribers.all.iter().any(|subscription| subscription.broadcast) {
            self.broadcasts.push(body);
        }
        Ok(())
    }
}
