//! What calls cost: time and allocations here, and round trips as the server counts them.

use std::{cell::RefCell, time::Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use redis::{Connection, FromRedisValue, InfoDict};

use crate::ALLOCATOR;

/// `callers` run at once, and each makes `calls`, one after another.
#[derive(Clone, Copy)]
pub struct Load {
    pub callers: usize,
    pub calls: usize,
}

impl Load {
    pub const fn alone(calls: usize) -> Self {
        Self { callers: 1, calls }
    }

    pub const fn crowd(calls: usize) -> Self {
        Self { callers: 100, calls }
    }
}

/// Of one call.
#[derive(Clone, Copy)]
pub struct Cost {
    pub nanos: f64,
    pub allocations: f64,
    /// Reads of a socket by Redis. Commands that arrive together share one.
    pub trips: f64,
}

pub struct Meter(RefCell<Connection>);

impl Meter {
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self(RefCell::new(redis::Client::open(url)?.get_connection()?)))
    }

    pub fn info<T: FromRedisValue>(&self, section: &str, field: &str) -> Result<T> {
        let info: InfoDict = redis::cmd("INFO").arg(section).query(&mut self.0.borrow_mut())?;
        info.get(field).with_context(|| format!("INFO has no {field}"))
    }

    /// Each call gets a number of its own, from 0.
    pub async fn measure(
        &self,
        load: Load,
        call: &impl AsyncFn(usize) -> Result<()>,
    ) -> Result<Cost> {
        let caller = async |caller: usize| {
            for number in caller * load.calls..(caller + 1) * load.calls {
                call(number).await?;
            }
            anyhow::Ok(())
        };
        let allocations = || ALLOCATOR.stats().allocations + ALLOCATOR.stats().reallocations;
        let trips = || self.info::<usize>("stats", "total_reads_processed");

        let before = (trips()?, allocations(), Instant::now());
        match load.callers {
            1 => caller(0).await?,
            callers => drop(try_join_all((0..callers).map(caller)).await?),
        }
        let (time, allocations) = (before.2.elapsed(), allocations() - before.1);
        // Asking is a trip too.
        let trips = trips()? - before.0 - 1;

        let calls = (load.callers * load.calls) as f64;
        Ok(Cost {
            nanos: time.as_nanos() as f64 / calls,
            allocations: allocations as f64 / calls,
            trips: trips as f64 / calls,
        })
    }
}
