//! Measures rows, and prints them as Markdown.

use anyhow::Result;

use crate::meter::{Cost, Load, Meter};

pub const ROUNDS: usize = 7;

pub struct Table(Meter);

impl Table {
    pub fn start(meter: Meter) -> Self {
        println!(
            "| row | Valir: ns, allocations, trips | peer | its ns, allocations, trips | Valir's time |"
        );
        println!("| --- | --- | --- | --- | --- |");
        Self(meter)
    }

    pub async fn alone(
        &self,
        row: &str,
        load: Load,
        valir: impl AsyncFn(usize) -> Result<()>,
    ) -> Result<()> {
        let mut costs = Vec::new();
        for _ in 0..ROUNDS {
            costs.push(self.0.measure(load, &valir).await?);
        }
        println!("| {row} | {} | | | |", cell(median(costs)));
        Ok(())
    }

    /// The two take turns, so that a change in the machine's pace falls on both.
    pub async fn beside(
        &self,
        (row, peer_name): (&str, &str),
        load: Load,
        valir: impl AsyncFn(usize) -> Result<()>,
        peer: impl AsyncFn(usize) -> Result<()>,
    ) -> Result<()> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            ours.push(self.0.measure(load, &valir).await?);
            theirs.push(self.0.measure(load, &peer).await?);
        }
        let (ours, theirs) = (median(ours), median(theirs));
        let ratio = ours.nanos / theirs.nanos;
        println!("| {row} | {} | `{peer_name}` | {} | {ratio:.2}× |", cell(ours), cell(theirs));
        Ok(())
    }
}

fn median(mut costs: Vec<Cost>) -> Cost {
    costs.sort_by(|a, b| a.nanos.total_cmp(&b.nanos));
    costs[costs.len() / 2]
}

/// A count that is not exactly zero keeps its decimals, so that it cannot pass for none.
fn cell(Cost { nanos, allocations, trips }: Cost) -> String {
    let count = |count: f64| if count == 0.0 { "0".into() } else { format!("{count:.2}") };
    format!("{nanos:.1}, {}, {}", count(allocations), count(trips))
}
