//! What holds when processes die, connections break, and Redis misbehaves.

mod jobs;
mod scene;

mod connecting;
mod crashes;
mod cuts;
mod damage;
mod full;
mod leaks;
mod leases;
mod linking;
mod restarts;
mod settings;
mod shutdown;
