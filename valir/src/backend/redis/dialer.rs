//! Opens connections to an address: the socket, TLS, the credentials and the database.

use std::{io, time::Duration};

use redis::{
    AsyncConnectionConfig, RedisConnectionInfo, RedisError,
    aio::{MultiplexedConnection, PubSub},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};

#[cfg(feature = "tls")]
use super::tls::Tls;
use super::{
    RedisOptions,
    connection::{Connection, Sharing},
    fault::Fault,
    options::{Login, TlsOptions},
    request::Request,
    url::{Address, Target},
};
use crate::model::Error;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

#[derive(Clone)]
pub(super) struct Dialer {
    pub login: Option<Login>,
    pub database: u32,
    timeout: Duration,
    is_secure: bool,
    #[cfg(feature = "tls")]
    tls: Option<Tls>,
}

impl Dialer {
    pub fn new(target: &Target, options: &RedisOptions) -> Result<Self, Error> {
        let is_secure = target.tls.is_some();
        if is_secure && cfg!(not(feature = "tls")) {
            return Err(Error::Invalid("a `rediss` URL needs the feature `tls` of valir".into()));
        }
        if !is_secure && options.tls != TlsOptions::default() {
            return Err(Error::Invalid(
                "the options are for TLS, and the URL is not; start it with `rediss`".into(),
            ));
        }
        Ok(Self {
            login: options.login.clone().or(target.credentials.clone().map(Login::Fixed)),
            database: target.database,
            timeout: options.connect_timeout,
            is_secure,
            #[cfg(feature = "tls")]
            tls: target.tls.as_ref().map(|files| Tls::new(files, &options.tls)).transpose()?,
        })
    }

    pub async fn connect(&self, address: &Address, sharing: Sharing) -> Result<Connection, Fault> {
        let (settings, stream) = (self.settings().await?, self.open(address).await?);
        // `Link` times replies itself: the crate's 500 ms would break blocking commands.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let (redis, driver) = MultiplexedConnection::new_with_config(&settings, stream, config)
            .await
            .map_err(|error| self.greeting_fault(&error, address))?;
        let mut connection = Connection::new(redis, Box::pin(driver), sharing);
        // The crate's own `SELECT` drops an error's code, so a busy server would pass for a lasting
        // fault. Channels belong to no database.
        if self.database != 0 {
            let select = Request::command(redis::cmd("SELECT").arg(self.database).clone());
            let selected = connection.run(&select, None).await;
            selected.map_err(|error| self.greeting_fault(&error, address))?;
        }
        Ok(connection)
    }

    pub async fn subscribe(&self, address: &Address, channel: &str) -> Result<PubSub, Fault> {
        let (settings, stream) = (self.settings().await?, self.open(address).await?);
        let subscribing = async {
            let mut pubsub = PubSub::new(&settings, stream).await?;
            pubsub.subscribe(channel).await?;
            Ok(pubsub)
        };
        subscribing.await.map_err(|error| self.greeting_fault(&error, address))
    }

    /// Bounds connecting, and whatever is asked before a connection is used.
    pub async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let late = |_| Fault::Passing(self.lateness(self.timeout));
        timeout(self.timeout, work).await.map_err(late)?.map_err(Fault::before_sending)
    }

    pub fn lateness(&self, limit: Duration) -> String {
        // A Redis without TLS takes a handshake for the start of a command, and waits for the rest.
        let hint = if self.is_secure { " (does that port speak TLS?)" } else { "" };
        format!("no connection within {limit:.1?}{hint}")
    }

    pub fn fault(&self, error: &RedisError, address: &Address) -> Fault {
        match (Fault::new(error, address), &self.login) {
            (Fault::Lasting(Error::Authentication { .. }), Some(Login::Rotating(_))) => {
                Fault::Passing("it refused the credentials that `credentials_with` gave".into())
            }
            (fault, _) => fault,
        }
    }

    /// The fault of a connection's first commands.
    pub fn greeting_fault(&self, error: &RedisError, address: &Address) -> Fault {
        match self.fault(error, address) {
            Fault::Cut(cause) if !self.is_secure && error.is_io_error() => Fault::Passing(format!(
                "it closed the connection ({cause}), as a server that wants a `rediss` URL would"
            )),
            fault => fault,
        }
    }

    async fn settings(&self) -> Result<RedisConnectionInfo, Fault> {
        let settings = RedisConnectionInfo::default();
        let credentials = match &self.login {
            None => return Ok(settings),
            Some(Login::Fixed(credentials)) => credentials.clone(),
            Some(Login::Rotating(fetch)) => fetch()
                .await
                .map_err(|error| Fault::Passing(format!("`credentials_with` failed: {error}")))?,
        };
        let settings = settings.set_password(credentials.password);
        Ok(credentials.user.into_iter().fold(settings, RedisConnectionInfo::set_username))
    }

    async fn open(&self, address: &Address) -> Result<Box<dyn Stream>, Fault> {
        let passing = |error: io::Error| Fault::Passing(error.to_string());
        match address {
            Address::Tcp(host, port) => {
                let stream = TcpStream::connect((host.as_str(), *port)).await.map_err(passing)?;
                stream.set_nodelay(true).map_err(passing)?;
                #[cfg(feature = "tls")]
                if let Some(tls) = &self.tls {
                    return Ok(Box::new(tls.secure(stream, host, address).await?));
                }
                Ok(Box::new(stream))
            }
            #[cfg(unix)]
            Address::Unix(path) => {
                Ok(Box::new(tokio::net::UnixStream::connect(path).await.map_err(passing)?))
            }
            #[cfg(not(unix))]
            Address::Unix(_) => {
                Err(Fault::Lasting(Error::Invalid("this system has no Unix sockets".into())))
            }
        }
    }
}
