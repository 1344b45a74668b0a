//! Echoes over loopback, between two runtimes of two workers each, beside a bare TCP echo.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nostos_wire::{
    BoxFuture, Bytes, ClusterKey, Handler, Lane, Listener, Network, Peers, Request, Tcp, serve,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

const SPAN: Duration = Duration::from_secs(1);
const SMALL_BYTES: usize = 100;

struct Echo;

impl Handler for Echo {
    fn handle(self: Arc<Self>, _: u64, payload: Bytes) -> BoxFuture<'static, Bytes> {
        Box::pin(async { payload })
    }
}

fn main() {
    let runtime = || Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let (near, far) = (runtime(), runtime());
    bare(&near, &far);
    for (name, key) in [("plain", None), ("keyed", ClusterKey::from_secret(&[1; 16]).ok())] {
        let listener = far.block_on(Tcp.bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        far.spawn(serve(listener, key.clone(), Arc::new(Echo)));
        let peers = Peers::new(Tcp, key);
        for (callers, bytes) in [(1, SMALL_BYTES), (64, SMALL_BYTES), (4, 4 << 20)] {
            let mut tasks = JoinSet::new();
            for _ in 0..callers {
                tasks.spawn_on(call(peers.clone(), address.clone(), bytes), near.handle());
            }
            report(name, callers, bytes, near.block_on(tasks.join_all()).concat());
        }
    }
}

async fn call(peers: Peers, address: String, bytes: usize) -> Vec<Duration> {
    let request = Request { lane: Lane::Query, group: 0, payload: vec![1; bytes].into() };
    let (start, mut times) = (Instant::now(), Vec::new());
    while start.elapsed() < SPAN {
        let sent = Instant::now();
        peers.call(&address, request.clone(), 10 * SPAN).await.unwrap();
        times.push(sent.elapsed());
    }
    times
}

fn bare(near: &Runtime, far: &Runtime) {
    let listener = far.block_on(Tcp.bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    far.spawn(async move {
        let (mut from, mut to) = Listener::accept(&listener).await?.0.into_split();
        tokio::io::copy(&mut from, &mut to).await
    });
    let calls = near.spawn(async move {
        let mut stream = Tcp.connect(&address).await.unwrap();
        let (start, mut times, mut reply) = (Instant::now(), Vec::new(), [0; 2 * SMALL_BYTES]);
        while start.elapsed() < SPAN {
            let sent = Instant::now();
            stream.write_all(&[1; SMALL_BYTES]).await.unwrap();
            assert_eq!(stream.read(&mut reply).await.unwrap(), SMALL_BYTES);
            times.push(sent.elapsed());
        }
        times
    });
    report("bare", 1, SMALL_BYTES, near.block_on(calls).unwrap());
}

fn report(name: &str, callers: usize, bytes: usize, mut times: Vec<Duration>) {
    times.sort_unstable();
    let [median, tail] = [50, 99].map(|percent| times[times.len() * percent / 100]);
    let rate = times.len() as f64 / SPAN.as_secs_f64();
    println!("{name}, {callers} x {bytes} bytes: {rate:.0}/s, p50 {median:.1?}, p99 {tail:.1?}");
}
