//! A loopback proxy that makes Redis seem a millisecond away.
//!
//! It runs on threads, because tokio's timer would round each delay up by as much again.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

const ROUND_TRIP: Duration = Duration::from_millis(1);

/// Starts a proxy to `server` that lasts as long as the process, and returns its address.
pub fn start(server: SocketAddr) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for client in listener.incoming() {
            if let Err(error) = client.and_then(|client| link(client, server)) {
                eprintln!("the proxy dropped a connection: {error}");
            }
        }
    });
    Ok(address)
}

fn link(client: TcpStream, server: SocketAddr) -> io::Result<()> {
    let server = TcpStream::connect(server)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    // A sleep always overshoots a little, so one direction takes the whole delay.
    relay(client.try_clone()?, server.try_clone()?, ROUND_TRIP);
    relay(server, client, Duration::ZERO);
    Ok(())
}

/// Keeps reading while earlier bytes wait, so that the delay adds latency and costs no bandwidth.
fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    let (sender, in_flight) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 256 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (due, bytes) in in_flight {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if to.write_all(&bytes).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
