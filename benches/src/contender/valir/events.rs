//! Events with one, ten and a hundred subscriptions.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use futures_util::future::try_join_all;
use valir::{Publish, Queue, Valir, event, event_handler};

use super::{queues, work};
use crate::{
    contender::{Contender, Shift},
    payload::Payload,
    tally::Tally,
};

/// Declares an event and a handler for each subscription, which are numbered from 0. Every
/// delivery has its own place in the tally.
macro_rules! fan_out {
    ($event:ident, $topic:literal, $count:literal: $($subscription:literal)+) => {
        #[event(topic = $topic)]
        struct $event(Payload);

        $(const _: () = {
            const NUMBER: u64 = number($subscription);

            #[event_handler(subscription = $subscription)]
            async fn deliver(event: $event, tally: &Arc<Tally>) {
                tally.run(event.0.index * $count + NUMBER).await;
            }
        };)+
    };
}

fan_out!(ToOne, "to-1", 1: "0");
fan_out!(ToTen, "to-10", 10: "0" "1" "2" "3" "4" "5" "6" "7" "8" "9");
fan_out!(ToHundred, "to-100", 100:
    "0" "1" "2" "3" "4" "5" "6" "7" "8" "9"
    "10" "11" "12" "13" "14" "15" "16" "17" "18" "19"
    "20" "21" "22" "23" "24" "25" "26" "27" "28" "29"
    "30" "31" "32" "33" "34" "35" "36" "37" "38" "39"
    "40" "41" "42" "43" "44" "45" "46" "47" "48" "49"
    "50" "51" "52" "53" "54" "55" "56" "57" "58" "59"
    "60" "61" "62" "63" "64" "65" "66" "67" "68" "69"
    "70" "71" "72" "73" "74" "75" "76" "77" "78" "79"
    "80" "81" "82" "83" "84" "85" "86" "87" "88" "89"
    "90" "91" "92" "93" "94" "95" "96" "97" "98" "99"
);

const fn number(subscription: &str) -> u64 {
    match u64::from_str_radix(subscription, 10) {
        Ok(number) => number,
        Err(_) => panic!("a subscription is named by its number"),
    }
}

pub struct Events {
    valir: Valir,
    publish: fn(&Valir, Payload) -> Publish,
    subscriptions: Vec<Queue>,
}

impl Events {
    pub fn new(valir: Valir, count: usize) -> Result<Self> {
        let publish: fn(&Valir, Payload) -> Publish = match count {
            1 => |valir, payload| valir.publish(ToOne(payload)),
            10 => |valir, payload| valir.publish(ToTen(payload)),
            100 => |valir, payload| valir.publish(ToHundred(payload)),
            _ => bail!("no event has {count} subscriptions"),
        };
        let topic = format!("to-{count}");
        let subscriptions =
            (0..count).map(|number| valir.subscription(&topic, &number.to_string())).collect();
        Ok(Self { valir, publish, subscriptions })
    }
}

#[async_trait]
impl Contender for Events {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        (self.publish)(&self.valir, payload).await?;
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        try_join_all(payloads.into_iter().map(|payload| self.enqueue(payload))).await.map(drop)
    }

    async fn work(&self, shift: Shift) -> Result<()> {
        work(self.valir.worker().queues(self.subscriptions.iter().map(Queue::name)), shift).await
    }

    async fn unsettled(&self) -> Result<u64> {
        queues::unsettled(&self.subscriptions).await
    }
}
