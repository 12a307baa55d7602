//! What a URL says: the kind of deployment, where it listens, and how to get in.
//!
//! No error quotes the URL, which may hold a password.

use std::{collections::HashMap, fmt, path::PathBuf};

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::options::Credentials;
use crate::model::Error;

const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp(host, port) => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Single,
    Sentinel,
    Cluster,
}

#[cfg_attr(not(feature = "sentinel"), expect(dead_code))]
pub(super) struct Target {
    pub kind: Kind,
    /// At least one: the server, some of a cluster's nodes, or the sentinels.
    pub addresses: Vec<Address>,
    /// What the sentinels call the primary.
    pub primary: String,
    pub database: u32,
    pub credentials: Option<Credentials>,
    pub sentinel_credentials: Option<Credentials>,
    /// `None` without TLS.
    pub tls: Option<TlsFiles>,
}

#[cfg_attr(not(feature = "tls"), expect(dead_code))]
pub(super) struct TlsFiles {
    pub root_certificate: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub server_name: Option<String>,
}

type Parameters = HashMap<String, String>;

pub(super) fn parse(url: &str) -> Result<Target, Error> {
    // Files of environment variables often leave these in, and the error cannot show the URL.
    if url.starts_with(['"', '\'', '\u{feff}']) {
        return Err(malformed("it starts with a quotation mark or a byte order mark; remove that"));
    }
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let scheme = scheme.to_ascii_lowercase();
    let kind = match scheme.as_str() {
        "redis+unix" => return parse_unix(rest),
        "redis" | "rediss" => Kind::Single,
        "redis+sentinel" | "rediss+sentinel" => Kind::Sentinel,
        "redis+cluster" | "rediss+cluster" => Kind::Cluster,
        _ => {
            return Err(malformed(
                "it must start with redis://, rediss://, redis+unix://, redis+sentinel://, \
                 rediss+sentinel://, redis+cluster://, rediss+cluster:// or memory://",
            ));
        }
    };

    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    if authority.contains(',') && authority.ends_with(':') && tail.starts_with("//") {
        return Err(malformed("give the scheme once, as in redis+cluster://host:6379,other:6379"));
    }
    // A raw `/`, `?` or `#` ends the host early, and part of the password would be taken for it.
    if tail.contains('@') {
        return Err(malformed(
            "percent-encode the password, or pass it with `RedisOptions::credentials`",
        ));
    }
    let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').map_or((login, None), |(a, b)| (a, Some(b)));
    let port = if kind == Kind::Sentinel { SENTINEL_PORT } else { REDIS_PORT };
    let addresses: Vec<_> =
        hosts.split(',').map(|host| parse_host(host.trim(), port)).collect::<Result<_, _>>()?;
    if kind == Kind::Single && addresses.len() > 1 {
        return Err(malformed("several hosts need redis+cluster:// or redis+sentinel://"));
    }

    let (path, mut parameters) = parse_tail(tail)?;
    let (primary, database) = match (kind, path.trim_matches('/')) {
        (Kind::Sentinel, "") => {
            return Err(malformed("name the primary, as in redis+sentinel://host:26379/mymaster"));
        }
        (Kind::Sentinel, path) => path.split_once('/').unwrap_or((path, "")),
        (_, path) => ("", path),
    };
    let mut take = |name, applies: bool| applies.then(|| parameters.remove(name)).flatten();
    let has_sentinels = kind == Kind::Sentinel;
    let target = Target {
        kind,
        addresses,
        primary: decode(primary)?,
        database: parse_database(database)?,
        credentials: credentials(Some(decode(user)?), password.map(decode).transpose()?),
        sentinel_credentials: credentials(
            take("sentinel_user", has_sentinels),
            take("sentinel_password", has_sentinels),
        ),
        tls: scheme.starts_with("rediss").then(|| TlsFiles {
            root_certificate: take("root_certificate", true),
            client_certificate: take("client_certificate", true),
            client_key: take("client_key", true),
            server_name: take("server_name", true),
        }),
    };
    if kind == Kind::Cluster && target.database != 0 {
        return Err(malformed("a Cluster has only database 0; use a namespace instead"));
    }
    finish(target, &parameters)
}

fn parse_unix(rest: &str) -> Result<Target, Error> {
    if !rest.starts_with('/') {
        return Err(malformed("a socket's path is absolute, as in redis+unix:///run/redis.sock"));
    }
    let (path, mut parameters) = parse_tail(rest)?;
    let target = Target {
        kind: Kind::Single,
        addresses: vec![Address::Unix(decode(path)?.into())],
        primary: String::new(),
        database: parse_database(&parameters.remove("db").unwrap_or_default())?,
        credentials: credentials(parameters.remove("user"), parameters.remove("pass")),
        sentinel_credentials: None,
        tls: None,
    };
    finish(target, &parameters)
}

/// A parameter that was ignored might have been meant to turn TLS on.
fn finish(target: Target, unused: &Parameters) -> Result<Target, Error> {
    if unused.is_empty() {
        return Ok(target);
    }
    Err(malformed(
        "a parameter does not apply; TLS takes root_certificate, client_certificate, client_key \
         and server_name, Sentinel takes sentinel_user and sentinel_password, and a Unix socket \
         takes db, user and pass; otherwise the database is in the path, as in redis://host/2",
    ))
}

fn parse_host(text: &str, default_port: u16) -> Result<Address, Error> {
    let wrong = || {
        malformed(
            "check the host and the port, and percent-encode the password, as in \
             redis://:p%40ss@host:6379/0",
        )
    };
    if text.contains("::") && !text.contains('[') {
        return Err(malformed("an IPv6 address goes in brackets, as in redis://[::1]:6379"));
    }
    let url = Url::parse(&format!("redis://{text}")).map_err(|_| wrong())?;
    let host = match url.host().ok_or_else(wrong)? {
        Host::Ipv6(address) => address.to_string(),
        host => host.to_string(),
    };
    Ok(Address::Tcp(host, url.port().unwrap_or(default_port)))
}

/// The path and the parameters.
fn parse_tail(tail: &str) -> Result<(&str, Parameters), Error> {
    if tail.contains('#') {
        return Err(malformed("percent-encode `#`; certificates are always verified"));
    }
    let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
    let parameter = |pair: &str| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        Ok((name.into(), decode(value)?))
    };
    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    Ok((path, pairs.map(parameter).collect::<Result<_, Error>>()?))
}

fn parse_database(text: &str) -> Result<u32, Error> {
    if text.is_empty() {
        return Ok(0);
    }
    text.parse().map_err(|_| malformed("the database is a number"))
}

fn credentials(user: Option<String>, password: Option<String>) -> Option<Credentials> {
    let user = user.filter(|user| !user.is_empty());
    (user.is_some() || password.is_some())
        .then(|| Credentials { user, password: password.unwrap_or_default() })
}

fn decode(text: &str) -> Result<String, Error> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| malformed("what is percent-encoded must be UTF-8"))
}

fn malformed(hint: &str) -> Error {
    Error::Invalid(format!("the Redis URL is malformed: {hint}"))
}
