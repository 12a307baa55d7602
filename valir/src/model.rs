//! The vocabulary: ids, job descriptions, submissions, records, errors, codecs and context.

mod body;
mod codec;
mod context;
mod contexts;
mod error;
mod id;
mod job_error;
mod keys;
pub(crate) mod limits;
mod record;
mod retry;
mod shared;
mod spec;
mod status;
mod submission;
mod time;

pub use codec::{Codec, Json};
pub use context::{Context, ContextSpec, ContextType, Keying};
pub use contexts::{Contexts, scope, with_current_context};
pub use error::{BoxError, Error};
pub use id::JobId;
pub use job_error::{JobError, JobResult, Outcome};
pub use keys::Keys;
pub use record::{Envelope, Failure};
pub use retry::Retry;
pub use shared::Shared;
pub use spec::{Job, JobSpec, Location, OnError, Payload};
pub use status::{Enqueued, JobDetails, JobStatus, QueueStats};

pub(crate) use body::{Body, Head};
pub(crate) use codec::{Codecs, Part};
pub(crate) use context::Requirements;
pub(crate) use id::{Block, unique_number};
pub(crate) use job_error::Verdict;
pub(crate) use keys::{Gate, Hold, Key, Rules, idempotency_key};
pub(crate) use record::{Crashes, Notes, Output, Record};
pub(crate) use spec::DEFAULT_QUEUE;
pub(crate) use submission::{Admission, Due, Submission};
pub(crate) use time::{Timestamp, micros};
