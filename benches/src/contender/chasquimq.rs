//! ChasquiMQ: MessagePack in a Redis stream.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use chasquimq::{Bytes, Consumer, ConsumerConfig, Job, Producer, ProducerConfig};
use redis::{AsyncCommands, aio::MultiplexedConnection};

use super::{Connected, Contender, Entrant, QUEUE, Shift};
use crate::payload::Payload;

pub const ENTRANT: Entrant = Entrant {
    name: "chasquimq",
    settings: "1.3.0; `events_enabled`, `delayed_enabled` and `run_scheduler` off; `batch` and `ack_batch` 1,000",
    backlog_limit: None,
    connect: |url, _| Box::pin(connect(url)),
};

struct Chasqui {
    url: String,
    producer: Producer<Payload>,
    redis: MultiplexedConnection,
}

async fn connect(url: String) -> Connected {
    let config = ProducerConfig {
        queue_name: QUEUE.to_owned(),
        // By default it drops the oldest jobs of a backlog beyond a million.
        max_stream_len: u32::MAX.into(),
        ..ProducerConfig::default()
    };
    let producer = Producer::connect(&url, config).await?;
    let redis = redis::Client::open(url.as_str())?.get_multiplexed_async_connection().await?;
    Ok(Arc::new(Chasqui { url, producer, redis }))
}

#[async_trait]
impl Contender for Chasqui {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        self.producer.add(payload).await?;
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        self.producer.add_bulk(payloads).await?;
        Ok(())
    }

    async fn work(&self, Shift { concurrency, tally, stop }: Shift) -> Result<()> {
        let config = ConsumerConfig {
            queue_name: QUEUE.to_owned(),
            concurrency,
            batch: 1_000,
            ack_batch: 1_000,
            events_enabled: false,
            delayed_enabled: false,
            run_scheduler: false,
            // So that `--payload` can go past a mebibyte.
            max_payload_bytes: usize::MAX,
            ..ConsumerConfig::default()
        };
        let handler = move |job: Job<Payload>| {
            let tally = tally.clone();
            async move {
                tally.run(job.payload.index).await;
                Ok(Bytes::new())
            }
        };
        Ok(Consumer::new(&self.url, config).run(handler, stop).await?)
    }

    async fn unsettled(&self) -> Result<u64> {
        // An acknowledgement deletes the job's entry.
        Ok(self.redis.clone().xlen(self.producer.stream_key()).await?)
    }
}
