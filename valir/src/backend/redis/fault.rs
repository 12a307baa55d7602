//! Why one try at a call failed, and so whether to try again.

use redis::{ErrorKind, RedisError};

use super::{format, library, url::Address};
use crate::model::Error;

#[derive(Debug, Clone)]
pub(super) enum Fault {
    /// The connection failed after the request may have left.
    Cut(String),
    /// The request did not run, and may on a new connection, or on another server.
    Passing(String),
    /// The request did not run, because its slot is between two shards.
    ///
    /// Other clients follow `ASK` to the new shard, which is right for one key. A script's keys
    /// would be split between the two, so it waits until they have all moved. Redis answers every
    /// script with `ASK` meanwhile, since the one key that a script declares never exists.
    Moving,
    /// Sending it again will not help.
    Lasting(Error),
}

impl Fault {
    pub fn new(error: &RedisError, address: &Address) -> Self {
        let denied = || Self::Lasting(Error::Authentication { address: address.to_string() });
        match error.code() {
            _ if error.kind() == ErrorKind::AuthenticationFailed => denied(),
            Some("NOAUTH" | "WRONGPASS") => denied(),
            Some("OOM") => Self::Lasting(Error::OutOfMemory),
            Some("FORMAT") => {
                let found =
                    error.detail().and_then(|detail| detail.split(' ').next()?.parse().ok());
                Self::Lasting(format::newer(found.unwrap_or(u32::MAX)))
            }
            Some("ASK" | "TRYAGAIN") => Self::Moving,
            Some(
                "LOADING" | "BUSY" | "READONLY" | "MASTERDOWN" | "MISCONF" | "NOREPLICAS"
                | "NOSCRIPT" | "UNBLOCKED" | "MOVED" | "CLUSTERDOWN",
            ) => Self::Passing(error.to_string()),
            // It was flushed between being loaded and being called.
            _ if library::is_missing(error) => Self::Passing(error.to_string()),
            Some(_) => Self::Lasting(Error::Redis(error.to_string())),
            None => Self::Cut(error.to_string()),
        }
    }

    /// As a fault of connecting, before any request has left.
    pub fn before_sending(self) -> Self {
        match self {
            Self::Cut(cause) => Self::Passing(cause),
            other => other,
        }
    }

    pub fn cause(&self) -> String {
        match self {
            Self::Cut(cause) | Self::Passing(cause) => cause.clone(),
            Self::Moving => "its hash slot is being moved to another shard".into(),
            Self::Lasting(error) => error.to_string(),
        }
    }
}
