//! ChasquiMQ: MessagePack in a Redis stream.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use chasquimq::{
    Bytes, Consumer, ConsumerConfig, HandlerError, Job, MissedFiresPolicy, Producer,
    ProducerConfig, RepeatPattern, RepeatableSpec, RetryConfig, SchedulerConfig,
};
use redis::aio::MultiplexedConnection;

use super::{Connected, Contender, Entrant, QUEUE, Shift};
use crate::{
    payload::Payload,
    setup::{Feature, PERIOD},
};

pub const ENTRANT: Entrant = Entrant {
    name: "chasquimq",
    settings: "1.3.0; `events_enabled`, `delayed_enabled` and `run_scheduler` off; `batch` and `ack_batch` 1,000",
    backlog_limit: None,
    connect: |url, feature| Box::pin(connect(url, feature)),
    way,
};

fn way(feature: Feature) -> Option<&'static str> {
    Some(match feature {
        Feature::Delay(_) => "delayed: `add_in`; `delayed_enabled`, promoting 1,000 every 1 ms",
        Feature::Retried => {
            "retried: a backoff of 1 ms; `delayed_enabled`, promoting 1,000 every 1 ms"
        }
        Feature::Tracked => "tracked: `store_results`, `result_batch` 1,000",
        Feature::Keyed => "keyed: `add_with_id`, which knows only the recent ids of one producer",
        Feature::Recurring => {
            "schedules: `upsert_repeatable`; `run_scheduler`, firing 1,000 every 1 ms"
        }
        _ => return None,
    })
}

struct Chasqui {
    url: String,
    feature: Feature,
    producer: Producer<Payload>,
    redis: MultiplexedConnection,
}

async fn connect(url: String, feature: Feature) -> Connected {
    let config = ProducerConfig {
        queue_name: QUEUE.to_owned(),
        // By default it drops the oldest jobs of a backlog beyond a million.
        max_stream_len: u32::MAX.into(),
        ..ProducerConfig::default()
    };
    let producer = Producer::connect(&url, config).await?;
    let redis = redis::Client::open(url.as_str())?.get_multiplexed_async_connection().await?;
    Ok(Arc::new(Chasqui { url, feature, producer, redis }))
}

#[async_trait]
impl Contender for Chasqui {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        match self.feature {
            Feature::Delay(delay) => self.producer.add_in(delay, payload).await,
            Feature::Keyed => self.producer.add_with_id(payload.index.to_string(), payload).await,
            Feature::Recurring => {
                let (key, interval_ms) = (payload.index.to_string(), PERIOD.as_millis() as u64);
                let spec =
                    RepeatableSpec::new("ping", RepeatPattern::Every { interval_ms }, payload);
                let missed_fires = MissedFiresPolicy::FireOnce;
                self.producer.upsert_repeatable(RepeatableSpec { key, missed_fires, ..spec }).await
            }
            _ => self.producer.add(payload).await,
        }?;
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        self.producer.add_bulk(payloads).await?;
        Ok(())
    }

    async fn work(&self, Shift { concurrency, tally, stop }: Shift) -> Result<()> {
        let is_tracked = matches!(self.feature, Feature::Tracked);
        let config = ConsumerConfig {
            queue_name: QUEUE.to_owned(),
            concurrency,
            batch: 1_000,
            ack_batch: 1_000,
            events_enabled: false,
            delayed_enabled: matches!(self.feature, Feature::Delay(_) | Feature::Retried),
            delayed_poll_interval_ms: 1,
            delayed_promote_batch: 1_000,
            retry: RetryConfig { initial_backoff_ms: 1, jitter_ms: 0, ..RetryConfig::default() },
            retry_inflight: 1_000,
            store_results: is_tracked,
            result_batch: 1_000,
            run_scheduler: matches!(self.feature, Feature::Recurring),
            scheduler: SchedulerConfig {
                tick_interval_ms: 1,
                batch: 1_000,
                ..SchedulerConfig::default()
            },
            // So that `--payload` can go past a mebibyte.
            max_payload_bytes: usize::MAX,
            ..ConsumerConfig::default()
        };
        let handler = move |job: Job<Payload>| {
            let tally = tally.clone();
            async move {
                let index = job.payload.index;
                tally.attempt(index).await.map_err(HandlerError::new)?;
                Ok(if is_tracked { index.to_string().into() } else { Bytes::new() })
            }
        };
        Ok(Consumer::new(&self.url, config).run(handler, stop).await?)
    }

    async fn unsettled(&self) -> Result<u64> {
        // An acknowledgement deletes the job's entry.
        let (queued, delayed): (u64, u64) = redis::pipe()
            .atomic()
            .xlen(self.producer.stream_key())
            .zcard(self.producer.delayed_key())
            .query_async(&mut self.redis.clone())
            .await?;
        Ok(queued + delayed)
    }

    async fn stored(&self) -> Result<u64> {
        let schedules = redis::Cmd::zcard(format!("{{chasqui:{QUEUE}}}:repeat"));
        Ok(self.unsettled().await? + schedules.query_async::<u64>(&mut self.redis.clone()).await?)
    }
}
