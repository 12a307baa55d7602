//! Stages one run: starts everything, deals the faults, and lets the workers finish.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use valir::{Missed, Valir};
use valir_tests::{Server, Setup, Topology};

use crate::{
    Options, Servers,
    actor::{Role, Store},
    database,
    history::{Blow, Entry, History, MILLISECOND, SECOND, now},
    jobs::{self, TICK},
    plan::{Fault, PACE, PRODUCERS, Step, Target, WORKERS, plan},
    remains,
    troupe::Troupe,
};

/// Redis writes the file before it replies, so being killed loses nothing that it acknowledged.
const DURABLE: &[&str] = &["--appendonly", "yes", "--appendfsync", "no"];
const SCHEDULE: &str = "ticks";

pub async fn direct(options: &Options, seed: u64, folder: &Path) -> Result<()> {
    let (started, limit) = (Instant::now(), Duration::from_secs(options.time_limit));
    let in_time = || {
        ensure!(started.elapsed() < limit, "it passed its time limit of {limit:?}");
        Ok(())
    };
    let history = History::open(folder);
    let mut server = start(options.servers);
    let store = Store {
        url: server.url(),
        replicas: (options.servers != Servers::Single).into(),
        partitions: options.servers.partitions(),
    };
    let valir = store.client()?;
    let ticks = valir.schedule(SCHEDULE).every(Duration::from_micros(TICK)).missed(Missed::All);
    ticks.job(jobs::Tick).await?;
    let database = database::open(folder);
    valir::outbox::migrate(&database).await?;
    let mut troupe = Troupe::start(&server, &store, &roles(options, seed), folder)?;

    for (number, step) in (1..=options.faults).zip(plan(seed, options.servers)) {
        troupe.pass(step.after).await?;
        in_time()?;
        let Step { fault, target, length, .. } = step;
        let seconds = started.elapsed().as_secs_f32();
        eprintln!("{seconds:6.1} s  fault {number}: {fault:?}, {target:?}, {length} µs");
        match target {
            Target::Seat(seat) => troupe.strike(seat, fault, length).await?,
            Target::Partition(partition) => {
                let from = now();
                let striking = tokio::task::spawn_blocking(move || {
                    strike_redis(&mut server, step, partition);
                    server
                });
                while !striking.is_finished() {
                    troupe.pass(10 * MILLISECOND).await?;
                }
                server = striking.await?;
                history.write(&Entry::Blow(Blow { fault, victim: None, span: from..now() }));
            }
        }
    }
    while !troupe.is_well() || history.stored() < options.jobs.into() {
        troupe.pass(SECOND / 2).await?;
        in_time()?;
    }

    troupe.stop_producing()?;
    eprintln!("{:6.1} s  the workers finish", started.elapsed().as_secs_f32());
    remains::drain_outbox(&database, &history).await?;
    finish(&store.client()?, &server, &history, started + limit).await?;
    troupe.check_alive()
}

async fn finish(valir: &Valir, server: &Server, history: &History, limit: Instant) -> Result<()> {
    valir.unschedule(SCHEDULE).await?;
    remains::drain(valir, limit).await?;
    remains::take_stock(valir, history).await?;
    remains::find_leaks(server, history).await
}

fn start(servers: Servers) -> Server {
    let setup = match servers {
        Servers::Single => Setup::new(Topology::Single),
        Servers::Sentinel => Setup::new(Topology::Sentinel).replicated(),
        Servers::Cluster => Setup::new(Topology::Cluster).replicated(),
    };
    setup.with(DURABLE).start()
}

fn roles(options: &Options, seed: u64) -> Vec<Role> {
    let planned = u64::from(options.faults.max(5)) * PACE;
    let jobs_a_second = (u64::from(options.jobs) * SECOND / planned / PRODUCERS as u64).max(100);
    let producer = Role::Producer { seed, jobs_a_second };
    [[Role::Worker; WORKERS].as_slice(), &[producer; PRODUCERS]].concat()
}

/// Returns once the deployment is whole again.
fn strike_redis(server: &mut Server, Step { fault, length, .. }: Step, partition: u8) {
    let mut metas: Vec<String> = server.call(&["KEYS", "valir:*}:meta"]);
    metas.sort();
    let key = &metas[usize::from(partition) % metas.len()];
    let length = Duration::from_micros(length);
    match fault {
        Fault::Restart => {
            server.kill();
            thread::sleep(length);
            server.restart();
        }
        Fault::FreezeRedis => {
            server.freeze();
            thread::sleep(length);
            server.thaw();
        }
        Fault::HandOver | Fault::Demote => drop(server.fail_over(key)),
        Fault::KillPrimary => {
            let primary = server.primary_of(key);
            server.nodes[primary].kill();
            server.primary_of(key);
            server.nodes[primary].restart();
        }
        Fault::MoveSlot => server.move_slot(key),
        _ => unreachable!("{fault:?} is not for Redis"),
    }
    server.wait_for_replicas();
}
