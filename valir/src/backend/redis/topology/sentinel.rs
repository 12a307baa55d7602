//! Learns from the sentinels which server is the primary.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{sync::Notify, time::sleep};

use super::{
    Finder, Shard,
    survey::{ask, first_answer},
};
use crate::{
    backend::redis::{
        RedisOptions,
        dialer::Dialer,
        fault::Fault,
        fitness,
        listener::{self, RECHECK},
        options::Login,
        request::reply,
        slot::SLOTS,
        url::{Address, Kind, Target},
    },
    model::Error,
};

/// How long after the first answer a better informed one is waited for.
const STRAGGLERS: Duration = Duration::from_millis(100);

pub(super) struct Sentinels {
    dialer: Dialer,
    addresses: Vec<Address>,
    primary: String,
}

impl Sentinels {
    pub fn new(target: &Target, dialer: &Dialer, options: &RedisOptions) -> Self {
        let credentials = [&options.sentinel_credentials, &target.sentinel_credentials];
        let mut dialer = dialer.clone();
        dialer.login = credentials.into_iter().find_map(Clone::clone).map(Login::Fixed);
        dialer.database = 0;
        Self { dialer, addresses: target.addresses.clone(), primary: target.primary.clone() }
    }

    /// The primary that one sentinel believes in, and the epoch of that belief.
    async fn opinion(&self, sentinel: &Address) -> Result<(u64, Address), Fault> {
        // In this order, the address is never older than the epoch. During a failover, the first
        // command has the new epoch beside the old address.
        let commands = ["MASTER", "GET-MASTER-ADDR-BY-NAME"]
            .map(|verb| redis::cmd("SENTINEL").arg(verb).arg(&self.primary).clone());
        let answer = ask(&self.dialer, sentinel, Kind::Sentinel, commands).await;
        let [state, address] = answer.map_err(|fault| self.explain(fault, sentinel))?;
        let state: HashMap<String, String> = reply(state).map_err(Fault::Lasting)?;
        let epoch = state.get("config-epoch").and_then(|epoch| epoch.parse().ok());
        let (host, port) = reply(address).map_err(Fault::Lasting)?;
        Ok((epoch.unwrap_or(0), Address::Tcp(host, port)))
    }

    fn explain(&self, fault: Fault, sentinel: &Address) -> Fault {
        match fault {
            Fault::Lasting(Error::Redis(text)) if text.contains("No such master") => {
                let problem = format!("is a sentinel that knows no primary {:?}", self.primary);
                fitness::unsuitable(sentinel, &problem)
            }
            Fault::Lasting(Error::Authentication { address }) => {
                let address = format!("{address} (a sentinel; see `sentinel_credentials`)");
                Fault::Lasting(Error::Authentication { address })
            }
            other => other,
        }
    }

    /// Without channels, it falls back on having every sentinel asked now and then.
    async fn listen_to(&self, sentinel: &Address, news: &Notify) {
        loop {
            let subscribing = self.dialer.subscribe(sentinel, "+switch-master");
            match self.dialer.in_time(subscribing).await {
                Ok(pubsub) => {
                    news.notify_one();
                    listener::receive(pubsub, listener::QUIET, |_| news.notify_one()).await;
                }
                Err(Fault::Lasting(_)) => news.notify_one(),
                Err(_) => {}
            }
            sleep(RECHECK).await;
        }
    }
}

#[async_trait]
impl Finder for Sentinels {
    async fn survey(&self) -> Result<Vec<Shard<Address>>, Fault> {
        let mut opinions: FuturesUnordered<_> =
            self.addresses.iter().map(|sentinel| self.opinion(sentinel)).collect();
        let first = first_answer(&mut opinions).await?;
        let others: Vec<_> = opinions.take_until(sleep(STRAGGLERS)).collect().await;
        let newer = |best: (u64, _), other: (u64, _)| if other.0 > best.0 { other } else { best };
        Ok(vec![(0..=SLOTS - 1, others.into_iter().flatten().fold(first, newer).1)])
    }

    /// After a failover that someone asked for, the old primary takes writes for several seconds
    /// more, and then drops them. No call fails meanwhile, so only this news moves clients on.
    async fn follow(&self, news: &Notify) {
        let all = self.addresses.iter().map(|sentinel| self.listen_to(sentinel, news));
        futures_util::future::join_all(all).await;
    }
}
