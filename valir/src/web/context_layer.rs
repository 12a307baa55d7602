//! Turns a request into context.

use std::{
    sync::Arc,
    task::{self, Poll},
};

use axum::{
    http::{Request, request::Parts},
    response::{IntoResponse, Response},
};
use futures_util::future::BoxFuture;
use tower_layer::Layer;
use tower_service::Service;

use crate::model::{Context, Contexts};

/// A `tower` layer that puts a context in scope for each request, so that the jobs and events
/// that the request makes carry it. Add one for each type of context.
///
/// ```
/// use axum::{Router, http::{StatusCode, request::Parts}};
/// use valir::{ContextLayer, context};
///
/// #[context(isolate)]
/// struct Tenant(u64);
///
/// fn tenant_of(request: &Parts) -> Result<Tenant, StatusCode> {
///     // Your authentication layer put it there.
///     request.extensions.get().cloned().ok_or(StatusCode::UNAUTHORIZED)
/// }
///
/// let app: Router = Router::new().layer(ContextLayer::new(tenant_of));
/// ```
#[derive(Clone)]
pub struct ContextLayer(Arc<Read>);

type Read = dyn Fn(&Parts) -> Result<Contexts, Box<Response>> + Send + Sync;

impl ContextLayer {
    /// `read` returns a context, an `Option` of one, or a `Result` of either. With `None` the
    /// request goes on without it. An `Err` is the response, and the request goes no further.
    pub fn new<C: IntoContext>(read: impl Fn(&Parts) -> C + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |request| read(request).add_to(Contexts::current())))
    }
}

/// What the function of a [`ContextLayer`] may return.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a context, nor an `Option` or a `Result` of one",
    note = "put `#[context]` on the type; the error of a `Result` must be an axum response"
)]
pub trait IntoContext {
    #[doc(hidden)]
    fn add_to(self, contexts: Contexts) -> Result<Contexts, Box<Response>>;
}

#[diagnostic::do_not_recommend]
impl<T: Context> IntoContext for T {
    fn add_to(self, contexts: Contexts) -> Result<Contexts, Box<Response>> {
        Ok(contexts.with(self))
    }
}

impl<T: IntoContext> IntoContext for Option<T> {
    fn add_to(self, contexts: Contexts) -> Result<Contexts, Box<Response>> {
        match self {
            Some(context) => context.add_to(contexts),
            None => Ok(contexts),
        }
    }
}

impl<T: IntoContext, E: IntoResponse> IntoContext for Result<T, E> {
    fn add_to(self, contexts: Contexts) -> Result<Contexts, Box<Response>> {
        self.map_err(|refusal| Box::new(refusal.into_response()))?.add_to(contexts)
    }
}

impl<S> Layer<S> for ContextLayer {
    type Service = ContextService<S>;

    fn layer(&self, inner: S) -> ContextService<S> {
        ContextService { read: self.0.clone(), inner }
    }
}

/// A service inside a [`ContextLayer`].
#[derive(Clone)]
pub struct ContextService<S> {
    read: Arc<Read>,
    inner: S,
}

impl<S, B> Service<Request<B>> for ContextService<S>
where
    S: Service<Request<B>, Response: IntoResponse, Future: Send + 'static>,
{
    type Response = Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response, S::Error>>;

    fn poll_ready(&mut self, cx: &mut task::Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (parts, body) = request.into_parts();
        let responding = (self.read)(&parts).map(|contexts| {
            let request = Request::from_parts(parts, body);
            let responding = contexts.clone().sync_scope(|| self.inner.call(request));
            contexts.scope(responding)
        });
        Box::pin(async move {
            match responding {
                Ok(responding) => responding.await.map(IntoResponse::into_response),
                Err(refusal) => Ok(*refusal),
            }
        })
    }
}
