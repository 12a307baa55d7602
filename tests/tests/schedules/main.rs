//! Schedules: which ticks fire, when, and how often.

mod calendar;
mod clock;
mod declared;
mod fleet;
mod missed;
mod stored;
mod ticks;
