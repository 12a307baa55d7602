//! Sizes each row for each contender, interleaves all their rounds, and keeps the medians.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use tokio::runtime::Runtime;

use crate::{
    contender::Entrant,
    options::Options,
    proxy,
    row::Row,
    server::Server,
    setup::Store,
    trial::{Bench, Length, Sample, Trial, percentile},
};

/// Bounds on the payloads of one measurement and of one batch, so that large ones fit in memory.
const BACKLOG_BYTES: usize = 256 << 20;
const BATCH_BYTES: usize = 16 << 20;

pub struct Race<'a> {
    server: &'a Server,
    proxy: SocketAddr,
    options: &'a Options,
}

pub struct RowResult {
    pub row: Row,
    pub scores: Vec<Score>,
}

pub struct Score {
    pub entrant: Entrant,
    /// One for each of the trial's figures.
    pub medians: Vec<f64>,
}

impl<'a> Race<'a> {
    pub fn new(server: &'a Server, options: &'a Options) -> Result<Self> {
        let proxy = proxy::start(server.address)?;
        Ok(Self { server, proxy, options })
    }

    pub fn run(&self, rows: Vec<Row>) -> Result<Vec<RowResult>> {
        let failed = |row: &Row| format!("row {} failed", row.name);
        let mut lanes = Vec::new();
        for row in &rows {
            for &entrant in &row.entrants {
                let jobs = self.size(row, entrant).with_context(|| failed(row))?;
                lanes.push((row, entrant, jobs, Vec::new()));
            }
        }

        // Taking turns spreads a slow spell of the machine over every contender and every row.
        for _ in 0..self.options.rounds {
            for (row, entrant, jobs, samples) in &mut lanes {
                let sample = self.measure(row, *entrant, *jobs).with_context(|| failed(row))?;
                eprintln!(
                    "{:<24} {:<10} {jobs:>8} jobs {:>6.2} s  {:.3?}",
                    row.name,
                    entrant.name,
                    sample.busy.as_secs_f64(),
                    sample.figures
                );
                samples.push(sample);
            }
        }

        let score = |(_, entrant, _, samples): (_, _, _, Vec<_>)| Score {
            entrant,
            medians: medians(&samples),
        };
        let mut scores = lanes.into_iter().map(score).collect::<Vec<_>>().into_iter();
        let result = |row: Row| {
            let scores = scores.by_ref().take(row.entrants.len()).collect();
            RowResult { row, scores }
        };
        Ok(rows.into_iter().map(result).collect())
    }

    fn size(&self, row: &Row, entrant: Entrant) -> Result<usize> {
        match (self.options.jobs, row.length) {
            (Some(jobs), _) | (None, Length::Jobs(jobs)) => Ok(jobs.min(job_limit(row, entrant))),
            (None, Length::Time(time)) => {
                self.pilot(row, entrant, time.mul_f64(self.options.stretch as f64))
            }
        }
    }

    /// Finds how many jobs keep `entrant` busy for `time`. Contenders differ a hundredfold, so any
    /// one count would be a blink for the fastest or take the slowest minutes.
    fn pilot(&self, row: &Row, entrant: Entrant, time: Duration) -> Result<usize> {
        let most =
            (BACKLOG_BYTES / row.setup.payload_bytes.max(64)).clamp(1, job_limit(row, entrant));
        let mut jobs = most.min(256);
        let mut before = time;
        loop {
            let busy = self.measure(row, entrant, jobs)?.busy;
            // Until four times the jobs take much longer, fixed costs dominate and predict nothing.
            let predicts = busy > time / 8 && busy > before * 2;
            if predicts || busy > time / 2 || jobs == most {
                return Ok(((jobs as f64 * time.div_duration_f64(busy)) as usize).clamp(1, most));
            }
            before = busy;
            jobs = most.min(jobs * 4);
        }
    }

    fn measure(&self, row: &Row, entrant: Entrant, jobs: usize) -> Result<Sample> {
        let Row { trial, setup, .. } = *row;
        self.server.reset(setup.store)?;
        let url = self.url(setup.store);
        let redis = self.server.client.clone();
        let batch = self.options.batch.min(BATCH_BYTES / setup.payload_bytes).max(1);

        // A runtime of its own, so that no task or connection outlives its contender's turn.
        let runtime = Runtime::new()?;
        // Spawned, as an application's code is: on this thread each reply would cost a wake-up.
        let measurement = runtime.spawn(async move {
            let contender = (entrant.connect)(url, setup.feature).await?;
            trial.run(&Bench { contender, redis, setup, jobs, batch }).await
        });
        runtime
            .block_on(measurement)?
            .with_context(|| format!("{} could not run {jobs} jobs", entrant.name))
    }

    fn url(&self, store: Store) -> String {
        match store {
            Store::Redis | Store::DurableRedis => format!("redis://{}", self.server.address),
            Store::DistantRedis => format!("redis://{}", self.proxy),
            Store::Memory => "memory://".to_owned(),
        }
    }
}

fn job_limit(row: &Row, entrant: Entrant) -> usize {
    match (row.trial, entrant.backlog_limit) {
        (Trial::Drain { .. }, Some(limit)) => limit,
        _ => usize::MAX,
    }
}

fn medians(samples: &[Sample]) -> Vec<f64> {
    (0..samples[0].figures.len())
        .map(|figure| {
            let mut values: Vec<_> = samples.iter().map(|sample| sample.figures[figure]).collect();
            percentile(&mut values, 50)
        })
        .collect()
}
