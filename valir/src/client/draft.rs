//! A job between the call that names it and the submission that stores it.

use std::{any::TypeId, borrow::Cow};

use super::Valir;
use crate::model::{
    Body, Chosen, Contexts, DEFAULT_QUEUE, Due, Error, Head, Job, JobSpec, Keys, Part, Retry,
    Submission, idempotency_key, limits,
};

/// An encoded payload and its options. The job's type is no longer needed.
pub struct Draft {
    kind: Kind,
    payload: Vec<u8>,
    captured: Contexts,
    pub(super) options: Options,
}

enum Kind {
    Typed { spec: &'static JobSpec, id: TypeId, keys: Option<Box<Keys>> },
    Raw { name: String },
}

/// What a request says. The job's type decides the rest.
#[derive(Default)]
pub(crate) struct Options {
    pub queue: Option<String>,
    pub priority: Option<i8>,
    pub due: Option<Due>,
    pub retry: Retry,
    pub idempotency_key: Option<String>,
    pub contexts: Contexts,
    pub tracked: bool,
    pub window: Option<Box<Chosen>>,
}

impl Draft {
    #[expect(clippy::needless_pass_by_value, reason = "the job is spent")]
    pub(crate) fn typed<J: Job>(valir: &Valir, job: J, captured: Contexts) -> Result<Self, Error> {
        let spec = J::SPEC;
        let payload = valir.config().codecs.encode(Part::Payload(spec.name), &job)?;
        let mut keys = spec.keyed.then(|| Box::new(Keys::new(spec.name)));
        if let Some(keys) = &mut keys {
            job.keys(keys)?;
        }
        let kind = Kind::Typed { spec, id: TypeId::of::<J>(), keys };
        Ok(Self { kind, payload, captured, options: Options::default() })
    }

    pub(super) fn raw(queue: &str, name: String, payload: Vec<u8>) -> Result<Self, Error> {
        limits::check_name("the job name", &name)?;
        let options = Options { queue: Some(queue.into()), ..Options::default() };
        Ok(Self { kind: Kind::Raw { name }, payload, captured: Contexts::capture(), options })
    }

    /// For a job that will not be queued.
    pub(crate) fn without_keys(mut self) -> Self {
        if let Kind::Typed { keys, .. } = &mut self.kind {
            *keys = None;
        }
        self
    }

    /// Checks every limit. The draft's own options come before `shared`, which a batch gives.
    pub(crate) fn finish(self, valir: &Valir, shared: &Options) -> Result<Submission, Error> {
        let Self { mut kind, payload, captured, options } = self;
        let mut keys = if let Kind::Typed { keys, .. } = &mut kind { keys.take() } else { None };
        let config = valir.config();
        let (name, spec) = match &kind {
            Kind::Typed { spec, .. } => (spec.name, Some(*spec)),
            Kind::Raw { name } => (name.as_str(), None),
        };
        limits::check_size(Part::Payload(name), payload.len(), config.max_payload)?;

        let queue = match options.queue.or_else(|| shared.queue.clone()) {
            Some(queue) => {
                limits::check_name("the queue name", &queue).map(|()| Cow::Owned(queue))?
            }
            None => Cow::Borrowed(spec.map_or(DEFAULT_QUEUE, |spec| spec.queue)),
        };
        let retry = options.retry.or(shared.retry).or(spec.map_or(Retry::UNSET, |spec| spec.retry));
        if retry.max_attempts == Some(0) {
            return Err(Error::Invalid("`max_attempts` must be at least 1".into()));
        }

        let in_scope = captured.overlaid(&shared.contexts).overlaid(&options.contexts);
        let contexts = in_scope.seal(&config.codecs)?;
        if let Kind::Typed { spec, id, .. } = &kind
            && let Some(context) = in_scope.lacking(*id, spec.requires)
        {
            return Err(Error::MissingContext { job: name.into(), context: context.into() });
        }
        let chosen = options.window.map(|chosen| chosen.checked()).transpose()?;
        if let Some((window, key)) = chosen {
            keys.get_or_insert_default().choose_window(window, key);
        }
        let mut rules =
            keys.map(|keys| keys.rules(name, contexts, &config.codecs)).transpose()?.map(Box::new);
        let once = options.idempotency_key.as_deref();
        if let Some(text) = once {
            let key = idempotency_key(name, text, contexts)?;
            rules.get_or_insert_default().idempotency = Some((key, config.idempotency_window));
        }

        let head = Head {
            name,
            codec: config.codecs.name(),
            retry,
            idempotency_key: once,
            event: None,
            contexts,
        };
        Ok(Submission {
            priority: options
                .priority
                .or(shared.priority)
                .or(spec.map(|spec| spec.priority))
                .unwrap_or(0),
            due: options.due.or(shared.due).unwrap_or_default(),
            tracked: options.tracked || shared.tracked,
            untyped: spec.is_none(),
            topics_version: None,
            max_len: config.max_lens.get(&*queue).map(|(max_len, _)| *max_len),
            body: Body::new(&head, &payload),
            queue,
            rules,
        })
    }
}

/// The options that single requests and batches share. The type has `fn with(self, change)`.
macro_rules! request_options {
    () => {
        /// Does not start before `delay` has passed on the server's clock.
        pub fn delay(self, delay: std::time::Duration) -> Self {
            self.with(|options| options.due = Some(crate::model::Due::After(delay)))
        }

        /// Does not start before `time` on the server's clock. A time in the past means now.
        pub fn run_at(self, time: std::time::SystemTime) -> Self {
            self.with(|options| options.due = Some(crate::model::Due::At(time.into())))
        }

        crate::client::draft::job_options!();
    };
}

/// Those of them that a schedule has too.
macro_rules! job_options {
    () => {
        /// Within a queue, higher runs first. Replaces the job type's priority.
        pub fn priority(self, priority: i8) -> Self {
            self.with(|options| options.priority = Some(priority))
        }

        /// Replaces the job type's queue. A worker must be told to serve a queue that no job type
        /// names.
        pub fn queue(self, queue: impl Into<String>) -> Self {
            self.with(|options| options.queue = Some(queue.into()))
        }

        /// Replaces the job type's number of attempts.
        pub fn max_attempts(self, attempts: u32) -> Self {
            self.with(|options| options.retry.max_attempts = Some(attempts))
        }

        /// Replaces the job type's wait before the first retry.
        pub fn backoff(self, backoff: std::time::Duration) -> Self {
            self.with(|options| options.retry.backoff = Some(backoff))
        }

        /// Adds a context, in place of one of its type that is in scope.
        pub fn context(self, context: impl crate::model::Context) -> Self {
            self.with(|options| {
                options.contexts = std::mem::take(&mut options.contexts).with(context)
            })
        }
    };
}

pub(super) use {job_options, request_options};
