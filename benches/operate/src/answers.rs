//! How long each page and verb takes to answer.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::{backlog::Samples, site::Site};

const ROUNDS: usize = 9;

fn heading(site: &Site, columns: &[&str]) -> Result<()> {
    println!("\n| {} | longest call in Redis, ms |", columns.join(" | "));
    println!("|{}", " --- |".repeat(columns.len() + 1));
    site.longest_call().map(drop)
}

fn ms(time: Duration) -> String {
    format!("{:.1}", time.as_secs_f64() * 1000.0)
}

fn print(site: &Site, name: &str, times: [Duration; 2]) -> Result<()> {
    let longest =
        Some(site.longest_call()?).filter(|time| !time.is_zero()).map_or("< 1".into(), ms);
    println!("| `{name}` | {} | {} | {longest} |", ms(times[0]), ms(times[1]));
    Ok(())
}

fn row<T>(site: &Site, name: &str, call: impl Fn(usize) -> Result<T>) -> Result<()> {
    let time = |round| {
        let start = Instant::now();
        call(round).map(|_| start.elapsed())
    };
    let mut times = (0..ROUNDS).map(time).collect::<Result<Vec<_>>>()?;
    times.sort_unstable();
    print(site, name, [times[ROUNDS / 2], times[ROUNDS - 1]])
}

/// Each round has jobs of its own.
fn filled(text: &str, samples: &Samples, round: usize) -> String {
    text.replace("READY", &samples.ready[round].to_string())
        .replace("DEAD", &samples.dead[round].to_string())
        .replace("OTHER", &samples.dead[50 + round].to_string())
        .replace("HELD", &samples.held.to_string())
        .replace("CAUSE", &samples.cause.to_string())
}

pub fn pages(site: &Site, samples: &Samples) -> Result<()> {
    heading(site, &["page", "median, ms", "slowest, ms"])?;
    let states = ["ready", "scheduled", "held", "running", "dead", "unhandled", "pending"];
    let lists = states.map(|state| format!("jobs?state={state}"));
    let others = "overview overview?span=day queues dead workers schedules subscriptions groups jobs \
        jobs?cause=CAUSE jobs?q=absent jobs?state=ready&queue=q0&q=absent jobs?state=ready&queue=q12&q=absent \
        jobs?state=held&q=absent job?id=READY job?id=HELD job?id=DEAD confirm?action=retry&all=1&state=dead";
    for page in others.split(' ').chain(lists.iter().map(String::as_str)) {
        row(site, page, |round| site.get(&filled(page, samples, round)))?;
    }
    for action in
        ["action=retry&target=DEAD", "action=cancel&target=READY", "action=pause&target=q1"]
    {
        row(site, action, |round| site.post(&filled(action, samples, round)))?;
    }
    Ok(())
}

pub fn verbs(site: &Site, samples: &Samples) -> Result<()> {
    heading(site, &["verb, from start to exit", "median, ms", "slowest, ms"])?;
    let lines = "stats, jobs, jobs --state ready, jobs --state dead --json, errors, show HELD, enqueue ping {}, \
        retry DEAD, cancel --yes READY, delete --yes OTHER, pause q1, resume q1, workers, schedules, \
        subscriptions, groups, doctor";
    for line in lines.split(", ") {
        row(site, line, |round| site.run(&filled(line, samples, ROUNDS + round)))?;
    }
    Ok(())
}

/// These use the backlog up.
pub fn bulk(site: &Site, samples: &Samples) -> Result<()> {
    heading(site, &["bulk action", "first progress, ms", "done, ms"])?;
    for action in [
        "action=delete&all=1&cause=CAUSE",
        "action=retry&all=1&state=dead",
        "action=cancel&all=1&state=ready&q=user77",
        "action=cancel&all=1&state=held",
        "action=purge&target=q2",
    ] {
        let start = Instant::now();
        let (mut body, began) = (site.post(&filled(action, samples, 0))?, start.elapsed());
        body.read_to_string()?;
        print(site, action, [began, start.elapsed()])?;
    }
    Ok(())
}
