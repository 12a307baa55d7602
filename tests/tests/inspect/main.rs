//! The inspection API, on both backends.

mod bulk;
mod causes;
mod doctor;
mod history;
mod lists;
mod partitions;
mod reports;
mod scene;
mod search;
