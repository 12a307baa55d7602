//! The dashboard, mounted as an application would.

mod actions;
mod browser;
mod guards;
mod pages;
