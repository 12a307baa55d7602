//! A value of any type, `dyn Trait` included, that many runs can borrow.

use std::{any::Any, sync::Arc};

type Erased = dyn Any + Send + Sync;

/// `Any` can only be downcast to a sized type. A function pointer is sized whatever it returns,
/// so downcasting one of these reaches `dyn Trait` too.
type View<T> = fn(&Erased) -> Option<&T>;

/// State, a context or a scoped service, with its type erased.
#[derive(Clone)]
#[doc(hidden)]
pub struct Shared {
    value: Arc<Erased>,
    view: &'static Erased,
}

impl Shared {
    pub fn new<T: Send + Sync + 'static>(value: T) -> Self {
        let view: &View<T> = const { &((|value| value.downcast_ref()) as View<T>) };
        Self { value: Arc::new(value), view }
    }

    pub(crate) fn from_arc<T: ?Sized + Send + Sync + 'static>(value: Arc<T>) -> Self {
        let view: &View<T> =
            const { &((|value| value.downcast_ref::<Arc<T>>().map(Arc::as_ref)) as View<T>) };
        Self { value: Arc::new(value), view }
    }

    pub(crate) fn get<T: ?Sized + 'static>(&self) -> Option<&T> {
        self.view.downcast_ref::<View<T>>()?(&*self.value)
    }
}
