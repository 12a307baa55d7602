//! The Redis backend: each transition is one script of `valir-lua`.

#[cfg(feature = "cache")]
mod cache;
mod census;
mod commit;
mod connection;
mod dialer;
mod durability;
mod enqueue;
mod events;
mod exchange;
mod fault;
mod fitness;
mod format;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod groups;
mod inspect;
mod lane;
mod library;
mod limiter;
mod link;
mod listener;
mod lock;
mod operate;
mod options;
mod orders;
mod outbox;
mod overtaken;
mod partitions;
mod request;
mod rules;
mod schedules;
mod server;
mod slot;
mod spread;
#[cfg(feature = "tls")]
mod tls;
mod topology;
mod url;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use redis::Value;
use tokio::sync::{Notify, mpsc};

pub use self::options::RedisOptions;
use self::{
    commit::GroupCommit,
    connection::Sharing,
    lane::Lanes,
    library::Script,
    link::{Deadline, Link},
    listener::Listener,
    partitions::Partitions,
    request::{Request, reply},
    server::Server,
};
use super::{
    AfterCancel, Backend, Checkpoint, Claimed, Ending, Exchanged, Flow, Found, LeaseId, Patience,
    Renewal, Roster, Settings, Settlement, Steps, Subscribers, Sweep, Term, Topic, Want, Watch,
};
use crate::model::{
    Admission, Body, Definition, Error, JobId, Key, Record, Submission, WorkerInfo, micros,
};

/// The first partition, and the way to the others.
#[derive(Clone)]
pub(crate) struct Redis(Arc<Client>, Arc<Partitions>);

/// One set of connections to one partition of a namespace.
struct Client {
    server: Arc<Server>,
    settings: Settings,
    /// Starts every key, and holds the hash tag.
    prefix: String,
    partition: u8,
    link: Arc<Link>,
    /// Exclusive connections that are not in use.
    idle_links: Mutex<Vec<Link>>,
    lanes: Lanes,
    commit: GroupCommit<Submission>,
    schedule_commit: GroupCommit<Definition>,
    listener: Arc<Listener>,
    /// The newest version of the topics that Redis has reported. An older one means lost writes.
    newest_topics: std::sync::atomic::AtomicU64,
}

impl Redis {
    /// Connects on first use.
    pub fn new(url: &str, options: &RedisOptions, settings: Settings) -> Result<Self, Error> {
        let prefix = format::prefix(&settings.namespace);
        let server = Arc::new(Server::new(url, options, &prefix)?);
        let listener = Arc::new(Listener::new(server.clone(), format!("{prefix}hints")));
        Ok(Self::over(server, settings, listener))
    }

    fn over(server: Arc<Server>, settings: Settings, listener: Arc<Listener>) -> Self {
        let link = Arc::new(Link::new(server.clone(), Sharing::Shared));
        let partitions = Arc::new(Partitions::new(settings.partitions));
        Self(Arc::new(Client::new(server, settings, 0, link, listener)), partitions)
    }

    /// Fails if the server cannot be reached or is unsuitable. It calls a script, so that the
    /// library is loaded and a connection is open before the first enqueue.
    pub async fn check(&self) -> Result<(), Error> {
        let mut request = self.0.script(&library::ENDING);
        request.id(JobId::new());
        self.0.send_alone(&request, self.0.deadline(Patience::Brief)).await.map(drop)
    }
}

impl Client {
    fn new(
        server: Arc<Server>,
        settings: Settings,
        partition: u8,
        link: Arc<Link>,
        listener: Arc<Listener>,
    ) -> Self {
        Self {
            prefix: partitions::prefix(&settings.namespace, partition),
            idle_links: Mutex::default(),
            lanes: Lanes::new(settings.retry_for),
            commit: GroupCommit::default(),
            schedule_commit: GroupCommit::default(),
            newest_topics: 0.into(),
            server,
            settings,
            partition,
            link,
            listener,
        }
    }

    /// Another partition, over the same shared connections.
    fn sibling(&self, partition: u8) -> Self {
        let Self { server, settings, link, listener, .. } = self;
        Self::new(server.clone(), settings.clone(), partition, link.clone(), listener.clone())
    }

    fn script(&self, script: &'static Script) -> Request {
        Request::script(script, &self.prefix)
    }

    fn deadline(&self, patience: Patience) -> Deadline {
        match patience {
            Patience::Brief => Deadline::after(self.settings.retry_for),
            Patience::Endless => Deadline::NEVER,
        }
    }

    /// Sends a request that is harmless to repeat.
    async fn read(&self, request: Request) -> Result<Value, Error> {
        self.link.send(&request, self.deadline(Patience::Brief)).await
    }

    /// Calls a script that must take effect once.
    async fn write(
        &self,
        script: &'static Script,
        deadline: Deadline,
        arguments: impl FnOnce(&mut Request),
    ) -> Result<Value, Error> {
        self.send_once(self.script(script), deadline, arguments).await
    }

    /// Puts `request` on a lane, adds the arguments that follow the lane's, and sends it.
    async fn send_once(
        &self,
        mut request: Request,
        deadline: Deadline,
        arguments: impl FnOnce(&mut Request),
    ) -> Result<Value, Error> {
        let lane = self.lanes.take(&mut request);
        arguments(&mut request);
        let reply = self.link.send(&request, deadline).await?;
        self.lanes.give_back(lane);
        Ok(reply)
    }

    /// Sends on a connection that nothing else uses meanwhile. If the future is dropped, so is
    /// the connection.
    async fn send_alone(&self, request: &Request, deadline: Deadline) -> Result<Value, Error> {
        let idle = self.idle_links.lock().pop();
        let link = idle.unwrap_or_else(|| Link::new(self.server.clone(), Sharing::Exclusive));
        let reply = link.send(request, deadline).await;
        self.idle_links.lock().push(link);
        reply
    }

    fn result_ttl(&self) -> u64 {
        micros(self.settings.keep_results).div_ceil(1000)
    }
}

#[async_trait]
impl Backend for Redis {
    async fn submit(&self, jobs: Vec<Submission>) -> Result<Vec<Admission>, Error> {
        self.place(jobs).await
    }

    async fn exchange(
        &self,
        settlements: &[Settlement],
        want: Option<&Want>,
        patience: Patience,
    ) -> Result<Exchanged, Error> {
        self.exchange_anywhere(settlements, want, patience).await
    }

    async fn claim_when_ready(
        &self,
        want: &Want,
        at_most: Option<Duration>,
        interrupt: &Notify,
    ) -> Result<Claimed, Error> {
        self.claim_anywhere(want, at_most, interrupt).await
    }

    async fn renew(&self, leases: &[LeaseId], term: Term) -> Result<Renewal, Error> {
        self.partition(leases.first().map_or(0, LeaseId::partition)).renew(leases, term).await
    }

    async fn checkpoint(
        &self,
        lease: &LeaseId,
        id: JobId,
        what: Checkpoint,
    ) -> Result<bool, Error> {
        let deadline = self.0.deadline(Patience::Brief);
        let held = self.partition_of(id).write(&library::CHECKPOINT, deadline, |request| {
            request.arg(format::handle(lease)).id(id);
            match what {
                Checkpoint::Notes(notes) => request.arg("notes").arg(notes.stored()),
                Checkpoint::Alone => request.arg("alone"),
                Checkpoint::Started(at) => request.arg("started").arg(micros(at.elapsed())),
            };
        });
        reply(held.await?)
    }

    async fn look_up(&self, id: JobId) -> Result<Option<Found>, Error> {
        self.partition_of(id).look_up(id).await
    }

    async fn ending(&self, id: JobId) -> Result<Ending, Error> {
        self.partition_of(id).ending(id).await
    }

    async fn set_flow(&self, queue: &str, flow: Flow) -> Result<(), Error> {
        let done = self.0.write(&library::FLOW, self.0.deadline(Patience::Brief), |request| {
            request.arg(queue).arg(if flow == Flow::Paused { "pause" } else { "resume" });
        });
        done.await?;
        self.share_if_partitioned().await.map(drop)
    }

    async fn purge_some(&self, queue: &str) -> Result<(u64, bool), Error> {
        self.purge_each(queue).await
    }

    async fn dead(
        &self,
        queue: &str,
        cursor: Option<u64>,
    ) -> Result<(Vec<Record>, Option<u64>), Error> {
        self.dead_of_each(queue, cursor).await
    }

    async fn take_pending(&self, key: &Key, after: AfterCancel) -> Result<Vec<Body>, Error> {
        self.0.take_pending(key, after).await
    }

    async fn sweep_pending(
        &self,
        sweep: Sweep<'_>,
        cursor: u64,
    ) -> Result<(Vec<JobId>, Option<u64>), Error> {
        self.0.sweep_pending(sweep, cursor).await
    }

    async fn topic(&self, topic: &str, wanted: Option<&Subscribers>) -> Result<Subscribers, Error> {
        self.0.topic(topic, wanted).await
    }

    async fn broadcast(&self, event: Body) -> Result<(), Error> {
        self.0.broadcast(&event).await
    }

    async fn hear_broadcasts(&self) -> Result<mpsc::Receiver<Body>, Error> {
        self.0.hear_broadcasts().await
    }

    async fn declare(
        &self,
        worker: &WorkerInfo,
        steps: &Steps,
        ttl: Duration,
    ) -> Result<Roster, Error> {
        let mut request = self.0.script(&library::DECLARE);
        request
            .arg(&worker.id)
            .arg(serde_json::to_vec(worker).unwrap_or_default())
            .arg(format::write_list(&steps.iter().collect::<Vec<_>>()))
            .arg(micros(ttl));
        let (version, declared): (u64, Vec<Value>) = reply(self.0.read(request).await?)?;
        if !ttl.is_zero() {
            self.note_roster(version).await?;
        }
        let declared = declared.into_iter().filter_map(|steps| request::bytes(steps).ok());
        Ok(Roster {
            version,
            steps: declared
                .flat_map(|steps| format::read_list(&steps).unwrap_or_default())
                .collect(),
        })
    }

    fn watch(&self, topic: Topic) -> Watch {
        self.0.listener.watch(topic)
    }

    fn detached(self: Arc<Self>) -> Arc<dyn Backend> {
        let Client { server, settings, listener, .. } = &*self.0;
        Arc::new(Self::over(server.clone(), settings.clone(), listener.clone()))
    }

    #[cfg(feature = "cache")]
    fn cache(&self, name: &str) -> Arc<dyn super::cache::CacheStore> {
        Arc::new(cache::RedisCache::new(self.clone(), name))
    }

    fn is_durable(&self) -> bool {
        true
    }
}
