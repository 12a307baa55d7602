//! The request to publish an event.

use futures_util::future::BoxFuture;

use super::Valir;
use crate::{
    backend::{Backend, Subscribers, background},
    model::{
        Admission, Body, Codecs, Context, Contexts, Due, Error, Event, EventId, EventParcel, Head,
        JobId, Keys, Linked, Parcel, Part, Published, Submission, Subscription, delivery_name,
        limits, trace::Sending,
    },
};

impl Valir {
    /// Makes a request to publish `event`, with the contexts now in scope.
    pub fn publish<E: Event>(&self, event: E) -> Publish {
        let topic = E::SPEC.topic;
        let encode = move || {
            let mut keys = Keys::new(topic);
            event.key(&mut keys)?;
            Ok((self.config().codecs.encode(Part::Payload(topic), &event)?, Some(keys)))
        };
        Publish::new(self, topic.into(), encode())
    }

    /// Makes a request to publish an encoded event, without its type.
    pub fn publish_raw(&self, topic: impl Into<String>, payload: impl Into<Vec<u8>>) -> Publish {
        Publish::new(self, topic.into(), Ok((payload.into(), None)))
    }
}

/// An event that is not published yet. Await it: it then reaches every subscription, or none.
///
/// ```standalone_crate
/// use valir::{Valir, event, event_handler};
///
/// #[event]
/// struct OrderPlaced {
///     order: u64,
/// }
///
/// #[event_handler]
/// async fn send_receipt(event: OrderPlaced) {}
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = Valir::in_memory();
/// let published = valir.publish(OrderPlaced { order: 7 }).await?;
/// assert_eq!(published.subscriptions, 1);
/// # Ok(()) }
/// ```
#[must_use = "the event is published only when the request is awaited"]
pub struct Publish {
    valir: Valir,
    topic: String,
    /// The payload, and the event's key unless it came raw.
    encoded: Result<(Vec<u8>, Option<Keys>), Error>,
    contexts: Contexts,
    pub(super) span: Sending,
}

impl Publish {
    fn new(valir: &Valir, topic: String, encoded: Result<(Vec<u8>, Option<Keys>), Error>) -> Self {
        let span = Sending::publish(&topic);
        let contexts = span.in_scope(Contexts::capture);
        Self { valir: valir.clone(), topic, encoded, contexts, span }
    }

    /// Adds a context, in place of one of its type that is in scope.
    pub fn context(mut self, context: impl Context) -> Self {
        self.contexts = self.contexts.with(context);
        self
    }

    /// Publishes from code that is not async, and blocks the thread meanwhile.
    pub fn blocking(self) -> Result<Published, Error> {
        self.span.clone().over_blocking(|| {
            background::block_on(async move { self.send(self.valir.detached()).await })
        })
    }

    /// Checks every limit.
    fn outgoing(&self, id: JobId) -> Result<Outgoing<'_>, Error> {
        let (Self { topic, contexts, .. }, config) = (self, self.valir.config());
        let (payload, keys) = self.encoded.as_ref().map_err(Error::clone)?;
        limits::check_name("the topic", topic)?;
        limits::check_size(Part::Payload(topic), payload.len(), config.max_payload)?;
        let head = Head {
            name: topic,
            codec: config.codecs.name(),
            event: Some(*id.as_bytes()),
            contexts: contexts.seal(&config.codecs)?,
            ..Head::default()
        };
        Ok(Outgoing { head, payload, keys: keys.as_ref(), codecs: &config.codecs })
    }

    pub(super) fn parcel(&self, id: JobId) -> Result<(&Valir, Parcel), Error> {
        let outgoing = self.outgoing(id)?;
        let linked = Subscribers { all: Linked::subscriptions(&self.topic), ..Default::default() };
        // What would stop the relay is better said now.
        outgoing.deliveries(&linked)?;
        let event = EventParcel {
            body: Body::new(&outgoing.head, outgoing.payload),
            typed: outgoing.keys.is_some(),
            key: outgoing.keys.and_then(Keys::event_key).map(Into::into),
            linked: linked.all,
        };
        Ok((&self.valir, Parcel::Event(event)))
    }

    async fn send(&self, backend: &dyn Backend) -> Result<Published, Error> {
        let (Self { valir, topic, .. }, id) = (self, JobId::new());
        let outgoing = self.outgoing(id)?;

        // With nothing to store, nothing would tell this client that what it knows is outdated.
        let mut known =
            valir.topics().known(topic).filter(|known| known.durable().next().is_some());
        let subscribers = loop {
            let subscribers = match known.take() {
                Some(known) => known,
                None => valir.topics().refresh(backend, topic, &[]).await?,
            };
            let deliveries = outgoing.deliveries(&subscribers)?;
            if deliveries.is_empty()
                || !backend.submit(deliveries).await?.contains(&Admission::Outdated)
            {
                break subscribers;
            }
        };

        let subscriptions = subscribers.durable().count();
        if subscriptions < subscribers.all.len() {
            match backend.broadcast(Body::new(&outgoing.head, outgoing.payload)).await {
                // The event is stored, and an error would have the caller publish it again.
                Err(error) if subscriptions > 0 => {
                    tracing::warn!(topic, %error, "an event was not broadcast");
                }
                sent => sent?,
            }
        }
        Ok(Published { id: EventId(id), subscriptions })
    }
}

pub(crate) struct Outgoing<'a> {
    /// Named after the topic.
    pub head: Head<'a>,
    pub payload: &'a [u8],
    pub keys: Option<&'a Keys>,
    pub codecs: &'a Codecs,
}

impl Outgoing<'_> {
    pub fn deliveries(&self, subscribers: &Subscribers) -> Result<Vec<Submission>, Error> {
        let delivery = |subscription: &Subscription| {
            let name = delivery_name(self.head.name, &subscription.name);
            let keys = self.keys.filter(|_| subscription.is_keyed());
            let rules = keys.map(|keys| {
                keys.of_delivery(subscription).rules(&name, self.head.contexts, self.codecs)
            });
            Ok(Submission {
                priority: 0,
                due: Due::Now,
                tracked: false,
                // The handler may be keyed although the stored subscription is not, as in a deploy.
                untyped: keys.is_none(),
                max_len: None,
                topics_version: Some(subscribers.version),
                rules: rules.transpose()?.map(Box::new),
                body: Body::new(&Head { name: &name, ..self.head }, self.payload),
                queue: name.into(),
            })
        };
        subscribers.durable().map(delivery).collect()
    }
}

impl IntoFuture for Publish {
    type Output = Result<Published, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.span.clone().over(async move { self.send(self.valir.backend()).await }))
    }
}
