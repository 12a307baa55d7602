//! The actors' processes, each behind a proxy of its own, and the faults that strike one of them.

use std::{fs, path::Path, process::Command, time::Duration};

use anyhow::Result;
use valir_tests::{Network, Process, Proxy, Reply, Server, Signal};

use crate::{
    actor::{Part, Role, Store},
    history::{ActorId, Blow, Entry, History, MILLISECOND, Micros, now, sleep},
    plan::Fault,
};

const LATENCY: Duration = Duration::from_millis(30);

/// No fault excuses these in an actor's output.
const ALARMS: [&str; 3] = ["panicked", "Redis failed the call", "something else deleted"];

pub struct Troupe {
    seats: Vec<Seat>,
    next_id: ActorId,
    history: History,
}

struct Seat {
    part: Part,
    proxy: Proxy,
    process: Process,
    /// With the time at which it is to be lifted as the end of its span.
    suffering: Option<Blow>,
}

impl Troupe {
    pub fn start(server: &Server, store: &Store, roles: &[Role], folder: &Path) -> Result<Self> {
        let mut troupe = Self { seats: Vec::new(), next_id: 1, history: History::open(folder) };
        for &role in roles {
            let proxy = Proxy::to(server);
            let store = Store { url: proxy.url(), ..*store };
            let part = Part { id: troupe.next_id, role, store, folder: folder.into() };
            troupe.seats.push(Seat { process: launch(&part)?, part, proxy, suffering: None });
            troupe.next_id += 1;
        }
        Ok(troupe)
    }

    /// An actor suffers one fault at a time, so this waits for the one before to be lifted.
    pub async fn strike(&mut self, seat: usize, fault: Fault, length: Micros) -> Result<()> {
        while self.seats[seat].suffering.is_some() {
            self.pass(10 * MILLISECOND).await?;
        }
        let seat = &mut self.seats[seat];
        seat.check_alive()?;
        let from = now();
        match fault {
            Fault::Kill => seat.process.kill(),
            Fault::Stop => seat.process.signal(Signal::SIGTERM),
            Fault::Freeze => seat.process.freeze(),
            Fault::Cut => seat.proxy.cut(),
            Fault::LoseReply => seat.proxy.lose(Reply::To(seat.main_script()), Network::Healthy),
            Fault::Delay => seat.proxy.delay(LATENCY),
            Fault::Refuse => seat.proxy.set(Network::Refusing),
            Fault::Blackhole => seat.proxy.set(Network::Blackhole),
            _ => unreachable!("{fault:?} is not for an actor"),
        }
        seat.suffering =
            Some(Blow { fault, victim: Some(seat.part.id), span: from..from + length });
        Ok(())
    }

    /// Lets `time` pass, and lifts the faults that end meanwhile.
    pub async fn pass(&mut self, time: Micros) -> Result<()> {
        let end = now() + time;
        loop {
            for seat in 0..self.seats.len() {
                self.lift_if_over(seat).await?;
            }
            if now() >= end {
                return Ok(());
            }
            sleep(10 * MILLISECOND).await;
        }
    }

    pub fn is_well(&self) -> bool {
        self.seats.iter().all(|seat| seat.suffering.is_none())
    }

    /// Kills the producers.
    pub fn stop_producing(&mut self) -> Result<()> {
        let is_producer = |seat: &mut Seat| matches!(seat.part.role, Role::Producer { .. });
        for mut seat in self.seats.extract_if(.., is_producer) {
            seat.check_alive()?;
            seat.retire(&self.history);
        }
        Ok(())
    }

    pub fn check_alive(&mut self) -> Result<()> {
        self.seats.iter_mut().try_for_each(Seat::check_alive)
    }

    async fn lift_if_over(&mut self, seat: usize) -> Result<()> {
        let seat = &mut self.seats[seat];
        let Some(blow) = seat.suffering.take_if(|blow| blow.span.end <= now()) else {
            return Ok(());
        };
        match blow.fault {
            Fault::Kill | Fault::Stop => {
                seat.process.exited().await;
                seat.retire(&self.history);
                seat.part.id = self.next_id;
                self.next_id += 1;
                seat.process = launch(&seat.part)?;
            }
            Fault::Freeze => seat.process.thaw(),
            Fault::Delay => seat.proxy.delay(Duration::ZERO),
            _ => seat.proxy.set(Network::Healthy),
        }
        self.history.write(&Entry::Blow(Blow { span: blow.span.start..now(), ..blow }));
        Ok(())
    }
}

impl Drop for Troupe {
    fn drop(&mut self) {
        for seat in &mut self.seats {
            seat.retire(&self.history);
            if let Some(blow) = seat.suffering.take() {
                self.history.write(&Entry::Blow(Blow { span: blow.span.start..now(), ..blow }));
            }
        }
    }
}

impl Seat {
    fn main_script(&self) -> &'static str {
        match self.part.role {
            Role::Worker => "_exchange",
            Role::Producer { .. } => "_enqueue",
        }
    }

    fn check_alive(&mut self) -> Result<()> {
        let Some(status) = self.process.status() else { return Ok(()) };
        let output = self.process.output();
        let last_words = output.lines().last().unwrap_or_default();
        anyhow::bail!("actor {} ended by itself, with {status}: {last_words}", self.part.id)
    }

    /// Kills it, and puts its output beside the history.
    fn retire(&mut self, history: &History) {
        self.process.kill();
        let (id, output) = (self.part.id, self.process.output());
        let is_alarm = |line: &&str| ALARMS.iter().any(|alarm| line.contains(alarm));
        if let Some(line) = output.lines().find(is_alarm) {
            history.wrong(format!("actor {id} said: {line}"));
        }
        let _only_people_read_it = fs::write(self.part.folder.join(format!("{id}.log")), output);
    }
}

fn launch(part: &Part) -> Result<Process> {
    let mut command = Command::new(std::env::current_exe()?);
    Ok(Process::start(command.arg("--act").arg(serde_json::to_string(part)?)))
}
