//! Without the feature `cache`, makes the compiler name it to whoever asks for a cache.

use super::Valir;

#[diagnostic::on_unimplemented(
    message = "`Valir::cache` needs the feature `cache` of the crate `valir`",
    label = "this feature is off",
    note = "run `cargo add valir --features cache`"
)]
pub trait CacheFeature {
    type Builder;

    fn builder() -> Self::Builder;
}

impl Valir {
    /// Needs the feature `cache`.
    pub fn cache<T: CacheFeature>(&self, _name: impl Into<String>) -> T::Builder {
        T::builder()
    }
}
