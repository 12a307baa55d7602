//! W3C trace context, which travels as a context that is part of no key, and OpenTelemetry's
//! conventions for messaging.

use std::{
    fmt::Display,
    time::{Duration, SystemTime},
};

use opentelemetry::{
    KeyValue,
    trace::{
        SpanContext, SpanId, SpanRef, Status, TraceContextExt, TraceFlags, TraceId, TraceState,
    },
};
use serde::{Deserialize, Serialize};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::model::{
    Body, Context, ContextSpec, ContextType, Contexts, JobId, Keying, Location, Record, Timestamp,
    event::split_delivery_name, sealed,
};

/// A run that is due later than this after its request starts a trace of its own, with a link.
/// Collectors have closed the first by then, and a schedule's would grow for ever.
const LONGEST_TRACE: Duration = Duration::from_hours(1);
/// The SDK keeps no more by default.
const MOST_LINKS: usize = 128;

#[derive(Clone, Serialize, Deserialize)]
struct Trace {
    traceparent: String,
    tracestate: String,
    /// When it was captured, in seconds since the Unix epoch.
    at: u64,
}

impl Context for Trace {
    const SPEC: &'static ContextSpec = &ContextSpec {
        name: sealed::TRACE,
        aliases: &[],
        keying: Keying::Shared,
        location: Location { file: file!(), line: line!() },
    };
}

inventory::submit!(ContextType::of::<Trace>(Some(capture)));

/// Replaces the trace context that a run came with. Where nothing is traced, that is passed on.
fn capture(contexts: &mut Contexts) {
    if let Some(span) = current() {
        let (trace, id, flags) = (span.trace_id(), span.span_id(), span.trace_flags());
        let trace = Trace {
            traceparent: format!("00-{trace}-{id}-{:02x}", flags & TraceFlags::SAMPLED),
            tracestate: span.trace_state().header(),
            at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        };
        *contexts = std::mem::take(contexts).with_own(trace);
    }
}

fn current() -> Option<SpanContext> {
    let valid = |context: &opentelemetry::Context| {
        let span = context.has_active_span().then(|| context.span().span_context().clone());
        span.filter(SpanContext::is_valid)
    };
    // Entering a span attaches its context, unless the layer was told not to.
    opentelemetry::Context::map_current(valid).or_else(|| {
        let span = Span::current();
        if span.is_disabled() { None } else { valid(&span.context()) }
    })
}

impl Trace {
    fn stored_in(body: &Body) -> Option<Self> {
        Contexts::unseal_own(&body.contexts())
    }

    fn parse(&self) -> Option<SpanContext> {
        let mut parts = self.traceparent.strip_prefix("00-")?.split('-');
        let span = SpanContext::new(
            TraceId::from_hex(parts.next()?).ok()?,
            SpanId::from_hex(parts.next()?).ok()?,
            TraceFlags::new(u8::from_str_radix(parts.next()?, 16).ok()?),
            true,
            self.tracestate.parse::<TraceState>().unwrap_or_default(),
        );
        span.is_valid().then_some(span)
    }
}

fn set_parent(span: &Span, parent: SpanContext) {
    let _there_may_be_no_layer =
        span.set_parent(opentelemetry::Context::new().with_remote_span_context(parent));
}

/// For a request outside any span, as in a task that was given only the contexts.
pub(super) fn continue_ambient(span: &Span) {
    if let Some(parent) = Contexts::current().get().and_then(Trace::parse)
        && current().is_none()
    {
        set_parent(span, parent);
    }
}

/// Puts a run into the trace of the request that made it. Its span must not have been entered.
/// Work that was never stored has its contexts at hand, and no queue.
pub(crate) fn continue_in_run(
    span: &Span,
    (record, queue, worker): (&Record, &str, &str),
    at_hand: Option<&Contexts>,
) {
    let trace = at_hand.map_or_else(|| Trace::stored_in(&record.body), |it| it.get().cloned());
    if let Some((origin, at)) = trace.and_then(|trace| Some((trace.parse()?, trace.at))) {
        if record.due <= Timestamp::default() + Duration::from_secs(at) + LONGEST_TRACE {
            set_parent(span, origin.clone());
        }
        span.add_link(origin);
    }
    // The calls that `collect` gathered each came from a request of their own.
    let earlier = record.earlier.iter().flat_map(|calls| &calls.0);
    link(span, earlier);

    if queue.is_empty() {
        return recording(span, |span| span.update_name(record.body.name().to_owned()));
    }
    let event = record.body.head().event.map(JobId::from_bytes);
    let delivery = event.and_then(|_| split_delivery_name(queue));
    let destination = delivery.as_ref().map_or(queue, |(topic, _)| topic);
    describe(span, Operation::PROCESS, Some(destination), 1);
    identify(span, event.unwrap_or(record.id));
    recording(span, |span| {
        span.set_attribute(KeyValue::new("messaging.client.id", worker.to_owned()));
        if let Some((_, name)) = delivery {
            span.set_attribute(KeyValue::new("messaging.destination.subscription.name", name));
        }
    });
}

/// Links a span to the requests that made these jobs.
pub(super) fn link<'a>(span: &Span, jobs: impl Iterator<Item = &'a Body>) {
    let origins = jobs.take(MOST_LINKS).filter_map(|job| Trace::stored_in(job)?.parse());
    origins.for_each(|origin| span.add_link(origin));
}

/// Valir's name for an operation, and its type in the conventions.
#[derive(Clone, Copy)]
pub(super) struct Operation(&'static str, &'static str);

impl Operation {
    pub const ENQUEUE: Self = Self("enqueue", "send");
    pub const PUBLISH: Self = Self("publish", "send");
    pub const CLAIM: Self = Self("claim", "receive");
    const PROCESS: Self = Self("process", "process");
    pub const COMPLETE: Self = Self("complete", "settle");
}

pub(super) fn describe(span: &Span, operation: Operation, destination: Option<&str>, jobs: usize) {
    let Operation(name, kind) = operation;
    recording(span, |span| {
        span.set_attributes([
            KeyValue::new("messaging.system", "valir"),
            KeyValue::new("messaging.operation.name", name),
            KeyValue::new("messaging.operation.type", kind),
        ]);
        if let Some(destination) = destination {
            span.update_name(format!("{name} {destination}"));
            span.set_attribute(KeyValue::new("messaging.destination.name", destination.to_owned()));
        }
        if jobs != 1 {
            let jobs = i64::try_from(jobs).unwrap_or(i64::MAX);
            span.set_attribute(KeyValue::new("messaging.batch.message_count", jobs));
        }
    });
}

pub(super) fn identify(span: &Span, id: JobId) {
    recording(span, |span| {
        span.set_attribute(KeyValue::new("messaging.message.id", id.to_string()));
    });
}

pub(super) fn fail(span: &Span, error: &dyn Display) {
    recording(span, |span| {
        // An error has no class that outlives its text, and the conventions have a word for that.
        span.set_attribute(KeyValue::new("error.type", "_OTHER"));
        span.add_event("exception", vec![KeyValue::new("exception.message", error.to_string())]);
        span.set_status(Status::error(error.to_string()));
    });
}

/// Calls `note` if an OpenTelemetry layer has the span and has sampled it.
fn recording(span: &Span, note: impl FnOnce(&SpanRef)) {
    if !span.is_disabled() {
        let context = span.context();
        if context.span().is_recording() {
            note(&context.span());
        }
    }
}
