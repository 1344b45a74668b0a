//! A handler whose groups behave in different ways, and what the tests do with it.

use std::future::pending;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use nostos_wire::{
    BoxFuture, Bytes, ClusterKey, Handler, Lane, MAX_MESSAGE_BYTES, Network, Request, Tcp, serve,
};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

pub const ECHO: u64 = 0;
pub const HANG: u64 = 1;
pub const PANIC: u64 = 2;
pub const OVERSIZE: u64 = 3;
/// A group from here on echoes after that many milliseconds.
pub const SLOW: u64 = 10;
pub const LONG: Duration = Duration::from_secs(60);

pub static KEY: LazyLock<ClusterKey> =
    LazyLock::new(|| ClusterKey::from_secret(b"0123456789abcdef").unwrap());

#[derive(Default)]
pub struct Probe {
    started: AtomicUsize,
    running: AtomicUsize,
}

impl Probe {
    pub fn started(&self) -> usize {
        self.started.load(SeqCst)
    }

    pub fn running(&self) -> usize {
        self.running.load(SeqCst)
    }

    pub async fn until_running(&self, count: usize) {
        let wait = async {
            while self.running() != count {
                sleep(Duration::from_millis(1)).await;
            }
        };
        timeout(LONG / 2, wait).await.expect("the handlers start or stop");
    }
}

struct Running(Arc<Probe>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
    }
}

impl Handler for Probe {
    fn handle(self: Arc<Self>, group: u64, payload: Bytes) -> BoxFuture<'static, Bytes> {
        self.started.fetch_add(1, SeqCst);
        self.running.fetch_add(1, SeqCst);
        let running = Running(self);
        Box::pin(async move {
            let _running = running;
            match group {
                HANG => pending().await,
                PANIC => panic!("as asked"),
                OVERSIZE => return vec![0; MAX_MESSAGE_BYTES + 1].into(),
                SLOW.. => sleep(Duration::from_millis(group)).await,
                _ => {}
            }
            payload
        })
    }
}

pub fn request(group: u64, payload: impl Into<Bytes>) -> Request {
    Request { lane: Lane::Query, group, payload: payload.into() }
}

/// A server on loopback.
pub struct Node {
    pub address: String,
    pub probe: Arc<Probe>,
    pub task: JoinHandle<()>,
}

impl Node {
    pub async fn start(key: Option<ClusterKey>) -> Self {
        let listener = Tcp.bind("127.0.0.1:0").await.unwrap();
        let (address, probe) =
            (listener.local_addr().unwrap().to_string(), Arc::<Probe>::default());
        Self { address, task: tokio::spawn(serve(listener, key, probe.clone())), probe }
    }
}
