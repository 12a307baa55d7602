//! Groups: when their callbacks fire, and what their counts say.

mod callbacks;
mod cancelling;
mod crashes;
mod keyed;
mod party;
mod purging;
