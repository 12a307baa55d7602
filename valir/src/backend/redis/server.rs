//! Which server to talk to, and whether it is fit to hold jobs.

use std::{sync::OnceLock, time::Duration};

use redis::{
    AsyncConnectionConfig, Cmd, ConnectionAddr, ConnectionInfo, InfoDict, IntoConnectionInfo,
    RedisResult,
    aio::{MultiplexedConnection, PubSub},
    io::tcp::TcpSettings,
};

use tokio::net::TcpStream;

use super::{
    RedisOptions,
    connection::{Connection, Sharing},
    format, library,
    link::Fault,
    request::{Request, reply},
};
use crate::model::Error;

const OLDEST_MAJOR_VERSION: u32 = 7;

pub(super) struct Server {
    client: redis::Client,
    /// For errors. It holds no credentials.
    pub address: String,
    connect_timeout: Duration,
    may_evict: bool,
    meta_key: String,
    /// Set once the server has been checked.
    lacks_fcall: OnceLock<bool>,
}

impl Server {
    pub fn new(url: &str, options: &RedisOptions, prefix: &str) -> Result<Self, Error> {
        let mut info = parse(url)?.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        if let Some((user, password)) = &options.credentials {
            let settings = info.redis_settings().clone().set_username(user).set_password(password);
            info = info.set_redis_settings(settings);
        }
        Ok(Self {
            address: info.addr().to_string(),
            client: redis::Client::open(info).map_err(|error| malformed(&error.to_string()))?,
            connect_timeout: options.connect_timeout,
            may_evict: options.may_evict,
            meta_key: format!("{prefix}meta"),
            lacks_fcall: OnceLock::new(),
        })
    }

    /// The first connection also checks the server.
    pub async fn connect(&self, sharing: Sharing) -> Result<Connection, Fault> {
        self.in_time(async {
            let mut connection = self.open(sharing).await.map_err(|error| self.fault(&error))?;
            if self.lacks_fcall.get().is_none() {
                self.check(&mut connection).await?;
                let _another_check_may_have_won =
                    self.lacks_fcall.set(lacks_fcall(&mut connection).await);
            }
            if self.lacks_fcall.get() == Some(&true) {
                connection.use_scripts_only();
            }
            Ok(connection)
        })
        .await
    }

    async fn open(&self, sharing: Sharing) -> RedisResult<Connection> {
        // `Link` times replies itself: the crate's 500 ms would break blocking commands.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let info = self.client.get_connection_info();
        if let (Sharing::Exclusive, ConnectionAddr::Tcp(host, port)) = (sharing, info.addr()) {
            let stream = TcpStream::connect((host.as_str(), *port)).await?;
            stream.set_nodelay(true)?;
            let (redis, driver) =
                MultiplexedConnection::new_with_config(info.redis_settings(), stream, config)
                    .await?;
            return Ok(Connection::new(redis, Some(Box::pin(driver))));
        }
        Ok(Connection::new(
            self.client.get_multiplexed_async_connection_with_config(&config).await?,
            None,
        ))
    }

    pub async fn subscribe(&self, channel: &str) -> Result<PubSub, Fault> {
        self.in_time(async {
            let mut pubsub =
                self.client.get_async_pubsub().await.map_err(|error| self.fault(&error))?;
            pubsub.subscribe(channel).await.map_err(|error| self.fault(&error))?;
            Ok(pubsub)
        })
        .await
    }

    pub fn database(&self) -> i64 {
        self.client.get_connection_info().redis_settings().db()
    }

    pub fn fault(&self, error: &redis::RedisError) -> Fault {
        Fault::new(error, &self.address)
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let late = || Fault::Passing(format!("no connection within {:?}", self.connect_timeout));
        tokio::time::timeout(self.connect_timeout, work).await.map_err(|_| late())?
    }

    /// Uses `INFO`, since managed services often disable `CONFIG`.
    async fn check(&self, connection: &mut Connection) -> Result<(), Fault> {
        let mut ask = async |command| {
            connection
                .run(&Request::command(command), None)
                .await
                .map_err(|error| self.fault(&error))
        };
        let info = reply(ask(redis::cmd("INFO")).await?).map_err(Fault::Lasting)?;
        if let Some(problem) =
            unsuitable(&info).or_else(|| evicts(&info).filter(|_| !self.may_evict))
        {
            let problem = format!("Redis at {} {problem}", self.address);
            return Err(Fault::Lasting(Error::UnsuitableServer(problem)));
        }
        let stored = ask(Cmd::hget(&self.meta_key, "format")).await?;
        match reply(stored).map_err(Fault::Lasting)? {
            Some(found) if found > u32::from(format::VERSION) => {
                Err(Fault::Lasting(format::newer(found)))
            }
            _ => Ok(()),
        }
    }
}

/// A real call cannot find this out: Redis quotes the arguments of an unknown command, and an
/// error with binary ones does not parse.
async fn lacks_fcall(connection: &mut Connection) -> bool {
    let mut probe = redis::cmd("FCALL");
    probe.arg("valir_absent").arg(0);
    let answer = connection.run(&Request::command(probe), None).await;
    answer.is_err_and(|error| library::is_forbidden(&error))
}

fn unsuitable(info: &InfoDict) -> Option<String> {
    let field = |name| info.get::<String>(name);
    let version = field("redis_version").unwrap_or_default();
    let major = version.split('.').next().and_then(|major| major.parse::<u32>().ok());
    if major.is_some_and(|major| major < OLDEST_MAJOR_VERSION) {
        return Some(format!(
            "is version {version}, and Valir needs {OLDEST_MAJOR_VERSION}.0 or later"
        ));
    }
    let mode = field("redis_mode").or_else(|| field("server_mode"));
    if let Some(mode) = mode.filter(|mode| mode != "standalone") {
        return Some(format!("runs in {mode} mode, and this URL is for a single server"));
    }
    None
}

/// The `volatile-` policies would delete idempotency keys, results and receipts.
fn evicts(info: &InfoDict) -> Option<String> {
    info.get::<String>("maxmemory_policy").filter(|policy| policy != "noeviction").map(|policy| {
        format!("has `maxmemory-policy {policy}`, which can delete jobs; set `maxmemory-policy noeviction`")
    })
}

/// No error quotes the URL, which may hold a password.
fn parse(url: &str) -> Result<ConnectionInfo, Error> {
    let scheme = url.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    match scheme.as_deref() {
        Some("redis" | "redis+unix") => {}
        Some(scheme @ ("rediss" | "redis+cluster" | "redis+sentinel")) => {
            return Err(Error::Invalid(format!("Valir cannot connect to {scheme}:// URLs yet")));
        }
        _ => return Err(malformed("it must start with redis://, redis+unix:// or memory://")),
    }
    let parsed = redis::parse_redis_url(url);

    let Some(info) = parsed.and_then(|parsed| parsed.into_connection_info().ok()) else {
        return Err(malformed(
            "check the host, port and database number, and percent-encode the password",
        ));
    };
    if scheme.as_deref() == Some("redis") && has_misplaced_password(url) {
        return Err(malformed(
            "percent-encode the password, or pass it with `RedisOptions::credentials`",
        ));
    }
    Ok(info)
}

/// A raw `/`, `?` or `#` ends the host early, and part of the password would be taken for it.
fn has_misplaced_password(url: &str) -> bool {
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    after_scheme.rsplit_once('@').is_some_and(|(before, _)| before.contains(['/', '?', '#']))
}

fn malformed(hint: &str) -> Error {
    Error::Invalid(format!(
        "the Redis URL is malformed, and should be like redis://:password@host:6379/0: {hint}"
    ))
}
