//! What handlers build on: locks, rate limits, caches, policies and codecs.

mod deeds;
mod scene;

mod cache;
mod cache_instances;
mod codecs;
mod limiter;
mod lock_faults;
mod locks;
mod policy;
mod processes;
