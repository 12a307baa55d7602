//! Turns `#[event_handler]`s into ordinary handlers: a subscription is a job type with a queue of
//! its own, and the handlers that share it are its chain.

use std::{collections::BTreeMap, fmt::Debug, sync::LazyLock};

use super::handler::{Handler, JobType, Subscriber, Type};
use crate::model::{HandlerLimit, JobSpec, Limit, OnError, Retry, Subscription, delivery_name};

/// One subscription that has handlers in this program.
pub(crate) struct Subscribed {
    pub topic: &'static str,
    pub subscription: Subscription,
}

#[derive(Default)]
pub(super) struct Subscriptions {
    pub handlers: Vec<Handler>,
    pub problems: Vec<String>,
}

/// Made once and kept for good, like what the macros register.
pub(super) static LINKED: LazyLock<Subscriptions> = LazyLock::new(|| {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for subscriber in inventory::iter::<Subscriber>() {
        let key =
            (subscriber.event.spec.topic, subscriber.subscription.name, subscriber.event.ty.id);
        groups.entry(key).or_default().push(subscriber);
    }
    let mut linked = Subscriptions::default();
    for mut group in groups.into_values() {
        group.sort_by_key(|subscriber| subscriber.location);
        linked.add(&group);
    }
    linked
});

pub(super) fn of_topic(topic: &str) -> Vec<Subscription> {
    let subscribed = LINKED.handlers.iter().filter_map(|handler| handler.job.subscribed);
    let mut all: Vec<_> =
        subscribed.filter(|it| it.topic == topic).map(|it| it.subscription.clone()).collect();
    all.dedup();
    all
}

impl Subscriptions {
    fn add(&mut self, group: &[&'static Subscriber]) {
        let (first, topic) = (group[0], group[0].event.spec.topic);
        let own = &first.subscription;
        if !own.shared
            && let Some(twin) = group.get(1)
        {
            self.problems.push(format!(
                "the event handlers at {} and {} are both named `{}`; give one a `subscription = \"…\"`",
                first.location, twin.location, own.name
            ));
        }
        let mut aliases: Vec<_> =
            group.iter().flat_map(|it| it.subscription.aliases).map(ToString::to_string).collect();
        aliases.sort();
        aliases.dedup();
        let subscription = Subscription {
            name: own.name.into(),
            serial: self.agreed(group, "serial", |it| it.subscription.serial).map(Into::into),
            window: self.agreed(group, "a debounce or throttle", |it| it.subscription.window),
            limits: self.limits(group),
            broadcast: own.broadcast,
            aliases,
        };
        self.check_window(group, &subscription);

        let leak = |subscription: &str| &*delivery_name(topic, subscription).leak();
        let name = leak(own.name);
        let spec = JobSpec {
            queue: name,
            aliases: subscription
                .aliases
                .iter()
                .map(|alias| leak(alias))
                .collect::<Vec<_>>()
                .leak(),
            retry: Retry {
                max_attempts: self
                    .agreed(group, "max_attempts", |it| it.subscription.retry.max_attempts),
                backoff: self.agreed(group, "backoff", |it| it.subscription.retry.backoff),
                max_backoff: self
                    .agreed(group, "max_backoff", |it| it.subscription.retry.max_backoff),
            },
            timeout: self.agreed(group, "timeout", |it| it.subscription.timeout),
            on_error: self
                .agreed(group, "on_error", |it| it.subscription.on_error)
                .unwrap_or(OnError::Stop),
            expires: self.agreed(group, "expires", |it| it.subscription.expires),
            rate_window: subscription.limits.iter().find_map(|limit| limit.window),
            keyed: subscription.is_keyed(),
            ..JobSpec::new(name, first.location)
        };
        let job = JobType {
            spec: Box::leak(Box::new(spec)),
            payload: first.event.ty,
            output: Type::of::<()>(),
            keys: first.event.key,
            subscribed: Some(Box::leak(Box::new(Subscribed { topic, subscription }))),
        };
        self.handlers.extend(group.iter().map(
            |&&Subscriber { name, order, needs, call, location, .. }| Handler {
                job,
                name,
                order,
                extends: own.shared,
                output: job.output,
                needs,
                call,
                location,
            },
        ));
    }

    /// The option belongs to the subscription, so any of its handlers may give it, but not two ways.
    fn agreed<T: PartialEq + Debug>(
        &mut self,
        group: &[&Subscriber],
        option: &str,
        given: impl Fn(&Subscriber) -> Option<T>,
    ) -> Option<T> {
        let mut values = group.iter().filter_map(|it| Some((given(it)?, it.location)));
        let (value, first) = values.next()?;
        if let Some((_, second)) = values.find(|(other, _)| *other != value) {
            self.problems.push(format!(
                "the handlers of the subscription {:?} at {first} and {second} disagree on {option}; give it once",
                group[0].subscription.name
            ));
        }
        Some(value)
    }

    fn limits(&mut self, group: &[&Subscriber]) -> Vec<Limit> {
        let given = |subscriber: &Subscriber, limit: Option<&HandlerLimit>| {
            let (name, limit) = (subscriber.subscription.name, limit?);
            let limit = Limit::new(name, limit.spec, (limit.size)(), limit.keyed);
            Some(limit.map_err(|error| format!("{}: {error}", subscriber.location)))
        };
        let limits = [
            self.agreed(group, "concurrency", |it| given(it, it.subscription.concurrency.as_ref())),
            self.agreed(group, "rate", |it| given(it, it.subscription.rate.as_ref())),
        ];
        let valid = |limit: Result<_, _>| limit.map_err(|problem| self.problems.push(problem)).ok();
        limits.into_iter().flatten().filter_map(valid).collect()
    }

    fn check_window(&mut self, group: &[&Subscriber], subscription: &Subscription) {
        let Some(window) = subscription.window else { return };
        let (name, location) = (&subscription.name, group[0].location);
        if subscription.serial.is_some() {
            self.problems.push(format!(
                "{location}: the subscription {name:?} is both serial and debounced or throttled; keep one"
            ));
        }
        for lacking in group.iter().filter(|it| window.collect && it.subscription.window.is_none())
        {
            self.problems.push(format!(
                "{}: the subscription {name:?} collects events, so `{}` must too, or it would see only the last",
                lacking.location, lacking.name
            ));
        }
    }
}
