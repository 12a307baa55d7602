//! The vocabulary: ids, job descriptions, submissions, records, errors, codecs and context.

mod body;
mod cause;
mod codec;
mod context;
mod contexts;
mod decision;
mod error;
mod event;
mod group;
mod history;
mod id;
mod job_error;
mod keys;
mod limit;
pub(crate) mod limits;
mod linked;
mod parcel;
mod presence;
mod record;
mod retry;
mod schedule;
mod sealed;
mod shared;
mod spec;
mod status;
mod submission;
mod time;
pub(crate) mod trace;
mod window;

pub use cause::CauseId;
#[cfg(feature = "msgpack")]
pub use codec::MessagePack;
pub use codec::{Codec, Encoded, Field, Json, Shape, filled};
pub use context::{Context, ContextSpec, ContextType, Keying};
pub use contexts::{Contexts, scope, with_current_context};
pub use decision::Decision;
pub use error::{BoxError, Error};
pub use event::{Event, EventEnvelope, EventId, EventSpec, Published, SubscriptionSpec};
pub use group::{GroupId, GroupProgress};
pub use history::{Span, Tally, Times};
pub use id::JobId;
pub use job_error::{JobError, JobResult, Outcome};
pub use keys::Keys;
pub use limit::{HandlerLimit, LimitSpec};
pub use presence::WorkerInfo;
pub use record::{Envelope, Failure};
pub use retry::Retry;
pub use schedule::{Missed, ScheduleInfo, Timing};
pub use shared::Shared;
pub use spec::{Job, JobSpec, Location, OnError, Payload};
pub use status::{Enqueued, JobDetails, JobStatus, QueueStats};
pub use window::{Debounce, Throttle, Window, WindowKind};

pub(crate) use body::{Body, Head};
pub(crate) use codec::{Codecs, Part};
pub(crate) use event::{Line, Subscription, delivery_name};
pub(crate) use id::{Block, unique_number};
pub(crate) use job_error::Verdict;
pub(crate) use keys::{Gate, Hold, Key, Rules, idempotency_key, key_parts, window_key};
pub(crate) use limit::Limit;
pub(crate) use linked::Linked;
pub(crate) use parcel::{EventParcel, Parcel};
pub(crate) use record::{Calls, Crashes, Notes, Output, Record, Ties};
pub(crate) use schedule::{
    About, Course, Definition, Digest, Position, Rhythm, ScheduleState, Tick, Ticks,
};
pub(crate) use sealed::stored_contexts;
pub(crate) use spec::DEFAULT_QUEUE;
pub(crate) use submission::{Admission, Due, Submission};
pub(crate) use time::{Timestamp, micros};
pub(crate) use window::Chosen;
