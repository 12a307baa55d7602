//! Without the feature `axum`, makes the compiler name it to whoever calls one of its methods.

use crate::{
    health::Health,
    model::Error,
    worker::{Shutdown, Worker},
};

#[diagnostic::on_unimplemented(
    message = "this method needs the feature `axum` of the crate `valir`",
    label = "this feature is off",
    note = "run `cargo add valir --features axum`"
)]
pub trait AxumFeature {
    fn never<T>(self) -> T;
}

// Without its `for<'a>`, a bound that cannot hold would be an error here and not at the call.

impl Health {
    /// Needs the feature `axum`.
    pub fn router<T>(&self) -> T
    where
        for<'a> &'a Self: AxumFeature,
    {
        self.never()
    }

    /// Needs the feature `axum`.
    pub fn detailed_router<T>(&self) -> T
    where
        for<'a> &'a Self: AxumFeature,
    {
        self.never()
    }
}

impl Worker {
    /// Needs the feature `axum`.
    pub fn serve<L, A>(&self, _listener: L, _app: A) -> std::future::Ready<Result<Shutdown, Error>>
    where
        for<'a> &'a Self: AxumFeature,
    {
        self.never()
    }
}
