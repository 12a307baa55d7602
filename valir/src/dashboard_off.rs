//! Without the feature `dashboard`, makes the compiler name it to whoever asks for one.

use crate::client::Valir;

#[diagnostic::on_unimplemented(
    message = "`Valir::dashboard` needs the feature `dashboard` of the crate `valir`",
    label = "this feature is off",
    note = "run `cargo add valir --features dashboard`"
)]
pub trait DashboardFeature {}

impl Valir {
    /// Needs the feature `dashboard`.
    pub fn dashboard(&self)
    where
        for<'a> &'a Self: DashboardFeature,
    {
    }
}
