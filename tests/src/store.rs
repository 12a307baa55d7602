//! One test body, run on each backend.

use valir::{Builder, Valir};

use crate::Server;

/// Where a test keeps its jobs.
pub enum Store {
    /// In this process.
    Memory,
    /// On a private server.
    Redis(Server),
}

impl Store {
    /// With the default settings. In memory, each call makes a new store.
    pub async fn connect(&self) -> Valir {
        self.connect_with(Valir::builder()).await
    }

    /// With the builder's settings.
    pub async fn connect_with(&self, builder: Builder) -> Valir {
        let url = match self {
            Self::Memory => "memory://".into(),
            Self::Redis(server) => server.url(),
        };
        builder.connect(url).await.unwrap()
    }
}

/// Makes the tests `name::memory` and `name::redis` of each `async fn name(store: &Store)`.
#[macro_export]
macro_rules! on_both_backends {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn memory() {
                $crate::soon(super::$name(&$crate::Store::Memory)).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn redis() {
                $crate::soon(super::$name(&$crate::Store::Redis($crate::Server::start()))).await;
            }
        }
    )*};
}
