//! The network of a `turmoil` simulation.

use std::io;
use std::net::SocketAddr;

use turmoil::net::{TcpListener, TcpStream};

use crate::network::{Listener, Network};

/// The simulated TCP of `turmoil`, whose hosts bind `0.0.0.0:port` and are reached as `name:port`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Simulated;

impl Network for Simulated {
    type Stream = TcpStream;
    type Listener = TcpListener;

    async fn connect(&self, address: &str) -> io::Result<TcpStream> {
        TcpStream::connect(address).await
    }

    async fn bind(&self, address: &str) -> io::Result<TcpListener> {
        TcpListener::bind(address.parse::<SocketAddr>().map_err(io::Error::other)?).await
    }
}

impl Listener for TcpListener {
    type Stream = TcpStream;

    async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        TcpListener::accept(self).await
    }
}
