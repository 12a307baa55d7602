//! One open connection, and who does its reading and writing.

use std::{
    future::poll_fn,
    io,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Waker},
};

use futures_util::future::{BoxFuture, Fuse, FusedFuture, FutureExt};
use parking_lot::Mutex;
use redis::{Cmd, Pipeline, RedisResult, Value, aio::MultiplexedConnection};
use tokio_util::task::AbortOnDropHandle;

use super::{library, request::Request};

/// How many calls a connection serves at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sharing {
    /// Any number, through a task of its own.
    Shared,
    /// One, whose caller works the socket itself. That saves waking a task, and often a thread,
    /// in each direction, which is much of a round trip on a fast network.
    Exclusive,
}

/// The future that moves a connection's bytes.
type Driver = Mutex<Fuse<BoxFuture<'static, ()>>>;

/// What polls the driver.
enum Engine {
    Caller(Driver),
    Task(AbortOnDropHandle<()>),
}

#[derive(Clone)]
pub(super) struct Connection {
    redis: MultiplexedConnection,
    engine: Arc<Engine>,
    lacks_functions: Arc<AtomicBool>,
}

impl Connection {
    pub fn new(
        redis: MultiplexedConnection,
        driver: BoxFuture<'static, ()>,
        sharing: Sharing,
    ) -> Self {
        let engine = match sharing {
            Sharing::Shared => Engine::Task(AbortOnDropHandle::new(tokio::spawn(driver))),
            Sharing::Exclusive => Engine::Caller(Mutex::new(driver.fuse())),
        };
        Self { redis, engine: Arc::new(engine), lacks_functions: Arc::default() }
    }

    pub fn use_scripts_only(&self) {
        self.lacks_functions.store(true, Ordering::Relaxed);
    }

    /// Whether the server is known to have closed it.
    pub fn is_closed(&self) -> bool {
        match &*self.engine {
            Engine::Caller(driver) => has_ended(driver, Waker::noop()),
            Engine::Task(task) => task.is_finished(),
        }
    }

    /// Sends the request, and again if its script had to be loaded first.
    pub async fn run(&mut self, request: &Request, wait: Option<&Cmd>) -> RedisResult<Value> {
        let call = call(&mut self.redis, &self.lacks_functions, request, wait);
        let Engine::Caller(driver) = &*self.engine else { return call.await };

        // Only the driver can move the call on, so only the driver needs to wake this task.
        let mut call = pin!(tokio::task::unconstrained(call));
        poll_fn(|cx| {
            let mut poll_call = || call.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            if let Poll::Ready(reply) = poll_call() {
                return Poll::Ready(reply);
            }
            let ended = has_ended(driver, cx.waker());
            match poll_call() {
                Poll::Pending if ended => {
                    Poll::Ready(Err(io::Error::from(io::ErrorKind::ConnectionReset).into()))
                }
                polled => polled,
            }
        })
        .await
    }
}

fn has_ended(driver: &Driver, waker: &Waker) -> bool {
    let mut driver = driver.lock();
    driver.is_terminated() || driver.poll_unpin(&mut Context::from_waker(waker)).is_ready()
}

async fn call(
    redis: &mut MultiplexedConnection,
    lacks_functions: &AtomicBool,
    request: &Request,
    mut wait: Option<&Cmd>,
) -> RedisResult<Value> {
    let Some(script) = request.script else {
        return transmit(redis, request, &request.command, wait).await;
    };
    if !lacks_functions.load(Ordering::Relaxed) {
        let refusal = match transmit(redis, request, &request.command, wait.take()).await {
            Err(error) if library::is_missing(&error) => match library::load(redis).await {
                Ok(()) => return transmit(redis, request, &request.command, None).await,
                Err(error) if error.code() == Some("OOM") || library::is_forbidden(&error) => error,
                Err(error) => return Err(error),
            },
            Err(error) if library::is_forbidden(&error) => error,
            reply => return reply,
        };
        tracing::info!(%refusal, "Redis functions are unavailable, so scripts are used, which is slower");
        lacks_functions.store(true, Ordering::Relaxed);
    }
    let command = script.as_standalone(&request.command);
    match transmit(redis, request, &command, wait).await {
        Err(error) if error.code() == Some("NOSCRIPT") => {
            script.load_standalone(redis).await?;
            transmit(redis, request, &command, None).await
        }
        reply => reply,
    }
}

/// The last command checks whatever it needs of those before it, so its reply is the one that
/// counts, unless one of them was sent to another shard.
async fn transmit(
    connection: &mut MultiplexedConnection,
    request: &Request,
    command: &Cmd,
    wait: Option<&Cmd>,
) -> RedisResult<Value> {
    let reply = if wait.is_none() && request.staged.is_empty() {
        connection.send_packed_command(command).await?
    } else {
        let mut pipeline = Pipeline::new();
        for command in wait.into_iter().chain(&request.staged).chain([command]) {
            pipeline.add_command(command.clone());
        }
        let mut replies = connection.send_packed_commands(&pipeline, 0, pipeline.len()).await?;
        let last = replies.pop().unwrap_or_default();
        let is_redirect = |reply: &Value| matches!(reply, Value::ServerError(error) if matches!(error.code(), "ASK" | "MOVED"));
        // A script that was not refused has run, whatever became of the others.
        let has_run = request.script.is_some() && !matches!(last, Value::ServerError(_));
        replies.into_iter().find(is_redirect).filter(|_| !has_run).unwrap_or(last)
    };
    match reply {
        Value::ServerError(error) => Err(error.into()),
        reply => Ok(reply),
    }
}
