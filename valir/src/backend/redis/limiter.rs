//! Calls to `lua/scripts/limit.lua`.

use std::time::Duration;

use async_trait::async_trait;

use super::{
    Redis, library,
    request::{self, Request},
    spread::Spread,
};
use crate::{
    backend::{Patience, limiter::Limiter},
    model::{Decision, Error, micros},
};

#[async_trait]
impl Limiter for Redis {
    async fn admit(&self, key: &str, max: u32, window: Duration) -> Result<Decision, Error> {
        let prefix = Spread::new(&self.0.settings.namespace, "rate").prefix(key);
        let request = Request::script(&library::LIMIT, &prefix);
        let decided = self.0.send_once(request, self.0.deadline(Patience::Brief), |request| {
            request.arg(key).arg(micros(window)).arg(max);
        });
        let decided: [u8; 12] =
            request::bytes(decided.await?)?.try_into().map_err(|_| request::garbled())?;
        let [a, b, c, d, wait @ ..] = decided;
        let wait = Duration::from_micros(u64::from_le_bytes(wait));
        Ok(Decision::new(u32::from_le_bytes([a, b, c, d]), wait))
    }
}
