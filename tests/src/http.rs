//! As much HTTP as the tests need.

use std::{fmt::Write as _, io, net::SocketAddr};

use axum::Router;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

/// On a free loopback port.
pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Serves `app` until the test ends.
pub async fn host(app: Router) -> SocketAddr {
    let (listener, address) = listen().await;
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

/// The status and the body.
pub async fn get(address: SocketAddr, path: &str, headers: &[&str]) -> io::Result<(u16, String)> {
    let mut request = format!("GET {path} HTTP/1.0\r\n");
    for header in headers.iter().chain(&[""]) {
        write!(request, "{header}\r\n").unwrap();
    }
    let (mut stream, mut response) = (TcpStream::connect(address).await?, String::new());
    stream.write_all(request.as_bytes()).await?;
    stream.read_to_string(&mut response).await?;
    let (head, body) = response.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((head[9..12].parse().unwrap(), body.into()))
}
