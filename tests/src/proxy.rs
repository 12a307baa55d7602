//! A loopback proxy in front of Redis that fails as networks do.
//!
//! It runs on threads, so it keeps going while a test blocks its runtime.

use std::{
    collections::HashMap,
    io::{self, BufReader, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::Duration,
};

use crate::{Server, eventually, resp::read_message};

/// What the proxy does with connections.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Network {
    /// Passes everything on. Connections that a blackhole swallowed stay silent.
    #[default]
    Healthy,
    /// Closes every connection, and each new one as it arrives.
    Refusing,
    /// Keeps connections open, old and new, and passes nothing on.
    Blackhole,
}

/// A reply that Redis sends and the client never gets.
#[derive(Debug, Clone, Copy)]
pub enum Reply {
    /// The reply to the next command that holds this text and succeeds.
    To(&'static str),
    /// The next reply that holds this text.
    Holding(&'static str),
}

/// Closes its connections and its ports when dropped.
pub struct Proxy {
    url: String,
    state: Shared,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    network: Network,
    delay: Duration,
    /// The port that stands for each of Redis's.
    ports: HashMap<u16, u16>,
    connections: HashMap<usize, Connection>,
    joined: usize,
    /// The reply to lose, and the network after that.
    trap: Option<(Reply, Network)>,
    commands: u64,
    closed: bool,
}

struct Connection {
    ends: [TcpStream; 2],
    silent: bool,
    /// It has asked where other servers are.
    surveys: bool,
    /// Replies come in order, so the one to lose is known by its number.
    commands: u64,
    replies: u64,
    doomed: Option<u64>,
}

impl Proxy {
    /// A healthy one, in front of every node and sentinel. It follows them through restarts, and
    /// puts its own ports into their answers about each other.
    pub fn to(server: &Server) -> Self {
        let state = Shared::default();
        for node in server.nodes.iter().chain(&server.sentinels) {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
            let (state, upstream) = (state.clone(), node.port());
            state.lock().ports.insert(upstream, listener.local_addr().unwrap().port());
            thread::spawn(move || {
                for client in listener.incoming().flatten().take_while(|_| !state.lock().closed) {
                    let _closed_if_redis_is_down = state.join(client, upstream);
                }
            });
        }
        Self { url: server.url_with("redis", |node| state.lock().ports[&node.port()]), state }
    }

    /// For `Valir::connect`.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Closes every connection that is open now.
    pub fn cut(&self) {
        self.state.lock().connections.clear();
    }

    /// Holds until it is set again.
    pub fn set(&self, network: Network) {
        self.state.lock().set(network);
    }

    /// Holds each command and reply back for this long, until it is set again.
    pub fn delay(&self, delay: Duration) {
        self.state.lock().delay = delay;
    }

    /// Cuts the connection in place of passing `reply` on, and then sets the network to `then`.
    pub fn lose(&self, reply: Reply, then: Network) {
        self.state.lock().trap = Some((reply, then));
    }

    /// Returns once the reply given to [`lose`](Self::lose) has been lost.
    pub async fn has_lost(&self) {
        eventually("the reply is lost", async || self.state.lock().trap.is_none()).await;
    }

    /// How many commands it has passed to Redis.
    pub fn commands(&self) -> u64 {
        self.state.lock().commands
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set(Network::Refusing);
        let mut state = self.state.lock();
        state.closed = true;
        for port in state.ports.values() {
            let _wakes_the_listener = TcpStream::connect((Ipv4Addr::LOCALHOST, *port));
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn join(&self, client: TcpStream, upstream: u16) -> io::Result<()> {
        let mut state = self.lock();
        if state.network == Network::Refusing {
            return Ok(());
        }
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream))?;
        state.joined += 1;
        let id = state.joined;
        self.relay(id, client.try_clone()?, server.try_clone()?, State::passes_command);
        self.relay(id, server.try_clone()?, client.try_clone()?, State::passes_reply);
        let (ends, silent) = ([client, server], state.network == Network::Blackhole);
        let connection =
            Connection { ends, silent, surveys: false, commands: 0, replies: 0, doomed: None };
        state.connections.insert(id, connection);
        Ok(())
    }

    fn relay(
        &self,
        id: usize,
        from: TcpStream,
        mut to: TcpStream,
        passes: fn(&mut State, usize, &mut [u8]) -> bool,
    ) {
        let (state, mut from) = (self.clone(), BufReader::new(from));
        let _only_speed_depends_on_it = to.set_nodelay(true);
        thread::spawn(move || {
            while let Ok(mut message) = read_message(&mut from) {
                let delay = state.lock().delay;
                thread::sleep(delay);
                let passes = passes(&mut state.lock(), id, &mut message);
                if passes && to.write_all(&message).is_err() {
                    break;
                }
            }
            state.lock().connections.remove(&id);
        });
    }
}

impl State {
    fn set(&mut self, network: Network) {
        self.network = network;
        match network {
            Network::Healthy => {}
            Network::Refusing => self.connections.clear(),
            Network::Blackhole => self.connections.values_mut().for_each(|it| it.silent = true),
        }
    }

    fn passes_command(&mut self, id: usize, command: &mut [u8]) -> bool {
        let Some(connection) = self.connections.get_mut(&id).filter(|it| !it.silent) else {
            return false;
        };
        self.commands += 1;
        connection.commands += 1;
        connection.surveys |= holds(command, "\nCLUSTER\r") || holds(command, "\nSENTINEL\r");
        if matches!(self.trap, Some((Reply::To(text), _)) if holds(command, text)) {
            connection.doomed.get_or_insert(connection.commands);
        }
        true
    }

    fn passes_reply(&mut self, id: usize, reply: &mut [u8]) -> bool {
        let Some(connection) = self.connections.get_mut(&id).filter(|it| !it.silent) else {
            return false;
        };
        connection.replies += 1;
        if connection.surveys {
            redirect(reply, &self.ports);
        }
        let doomed = connection.doomed.take_if(|number| *number == connection.replies).is_some();
        let sprung = self.trap.take_if(|(trap, _)| match trap {
            // A command that was refused, as for a script that is not loaded, will come again.
            Reply::To(_) => doomed && !reply.starts_with(b"-"),
            Reply::Holding(text) => holds(reply, text),
        });
        let Some((_, then)) = sprung else { return true };
        self.connections.remove(&id);
        self.set(then);
        false
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        for end in &self.ends {
            let _may_be_closed_already = end.shutdown(Shutdown::Both);
        }
    }
}

/// Free ports have five digits, so no length changes.
fn redirect(reply: &mut [u8], ports: &HashMap<u16, u16>) {
    for field in reply.split_mut(|byte| matches!(byte, b'\r' | b'\n' | b':')) {
        let port = str::from_utf8(field).ok().and_then(|text| ports.get(&text.parse().ok()?));
        if let Some(port) = port {
            field.copy_from_slice(port.to_string().as_bytes());
        }
    }
}

fn holds(message: &[u8], text: &str) -> bool {
    message.windows(text.len()).any(|window| window == text.as_bytes())
}
