//! Calls of any number and body from a peer, to a cluster of one node that has an index.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use nostos_cluster::{Cluster, Host, Settings, Work, Workers};
use nostos_engine::{Index, IndexOptions, Mapping, Operation};
use nostos_oracle::disk::SimulatedDisk;
use nostos_wire::{BoxFuture, Handler, Listener, Network};
use tokio::io::DuplexStream;
use tokio::time::{sleep, timeout};

/// In a body, this byte stands for the node's id, which no fuzzer would guess.
const NODE: u8 = 0xfe;
/// Longer than any call waits for a leader or for another node.
const PATIENCE: Duration = Duration::from_mins(2);

/// Each call is its number, a byte with the length of its body and in the top bit its group, and
/// its body. Returns how many of the calls succeeded.
pub fn run(mut input: &[u8]) -> usize {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
        let (cluster, mut successes) = (start().await, 0);
        let (node, column) = (cluster.node().0, cluster.meta().indexes["a"].columns[0].group.0);
        let node_varint = postcard::to_allocvec(&node).unwrap();
        while let [number, shape, rest @ ..] = input {
            let body;
            (body, input) = rest.split_at(rest.len().min(usize::from(shape & 0x7f)));
            let mut payload = vec![*number];
            payload.extend([cluster.id(), 1, node].map(u64::to_le_bytes).as_flattened());
            payload.extend(
                body.split(|&byte| byte == NODE).collect::<Vec<_>>().join(&node_varint[..]),
            );
            let group = if shape & 0x80 == 0 { 0 } else { column };
            let reply = timeout(PATIENCE, cluster.clone().handle(group, payload.into())).await;
            successes += usize::from(reply.expect("the call ends")[0] == 0);
        }
        // The upkeep and Raft act on what they were told.
        sleep(Duration::from_secs(2)).await;
        let _ = cluster.stop().await;
        successes
    })
}

async fn start() -> Arc<Cluster> {
    let mut options = IndexOptions::default();
    (options.disk, options.background) = (Arc::new(SimulatedDisk::new(0)), false);
    let index = Index::create("/a", Mapping::default(), options.clone()).unwrap();
    index.write(&[Operation::put("a", r#"{"text": "the long way home"}"#)]).unwrap();
    index.close().unwrap();
    let settings = Settings {
        data: "/".into(),
        advertise: "here".into(),
        http: String::new(),
        join: Vec::new(),
        key: None,
        replace_after: PATIENCE,
        indexes: vec!["a".into()],
        records: Default::default(),
    };
    let host = Host { options, workers: Arc::new(Alone), seed: 1 };
    Cluster::start(host, settings, Alone, Alone).await.unwrap()
}

/// One thread, and a network on which there is no one.
struct Alone;

impl Workers for Alone {
    fn block(&self, work: Work<()>) {
        work();
    }

    fn search(
        &self,
        _: Duration,
        work: Work<nostos_api::Result<Vec<u8>>>,
    ) -> BoxFuture<'static, nostos_api::Result<Vec<u8>>> {
        Box::pin(async { work() })
    }
}

impl Network for Alone {
    type Stream = DuplexStream;
    type Listener = Self;

    async fn connect(&self, _: &str) -> io::Result<DuplexStream> {
        Err(io::ErrorKind::ConnectionRefused.into())
    }

    async fn bind(&self, _: &str) -> io::Result<Self> {
        Ok(Self)
    }
}

impl Listener for Alone {
    type Stream = DuplexStream;

    async fn accept(&self) -> io::Result<(DuplexStream, SocketAddr)> {
        pending().await
    }
}

/// Well-formed calls, written from `format-spec/cluster.md`, each with whether it is for the column.
#[cfg(test)]
const CALLS: [(u8, bool, &[u8]); 17] = [
    (0, false, b"\x01\x01\x03b:1"),
    (1, false, &[1, 0]),
    (2, false, b"\x01\x03b:1\x00\x00"),
    (3, false, b"\x01\x01\x01\x06\x01r\x00\x010"),
    (4, false, &[1]),
    (5, false, &[]),
    (16, true, &[NODE, 0, 9, 1, 0, 1, 0, 0, 0, 0, 0]),
    (17, true, &[NODE, 0, 0, 9, 1, 0, 0, 9, 9, 0]),
    (20, true, &[1, 1]),
    (22, true, &[]),
    (23, true, &[1]),
    (24, false, &[1, 7, 0]),
    (32, true, b"\x01\x01\x01\x01\x01\x07\x01\x00\x01b\x02{}"),
    (33, true, b"\x01a"),
    (34, true, &[1]),
    (35, true, &[1, 1, 1]),
    (36, true, b"\x01\x01a\x02\x00\x09\x00\x01\x00"),
];

#[cfg(test)]
fn input((number, is_for_column, body): (u8, bool, &[u8])) -> Vec<u8> {
    [&[number, body.len() as u8 | u8::from(is_for_column) << 7], body].concat()
}

#[test]
fn calls_that_follow_the_specification_succeed() {
    CALLS.into_iter().for_each(|call| assert_eq!(run(&input(call)), 1, "{call:?}"));
}

#[test]
fn edited_calls_are_survived() {
    // tokio catches the panics of the node's tasks, which run on this thread.
    static HAS_PANICKED: std::sync::Once = std::sync::Once::new();
    let (hook, thread) = (std::panic::take_hook(), std::thread::current().id());
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().id() == thread {
            HAS_PANICKED.call_once(|| {});
        }
        hook(panic);
    }));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut calls = Vec::new();
        for _ in 0..4 {
            let (mut number, is_for_column, body) = rng.choice(CALLS).unwrap();
            let mut body = body.to_vec();
            for _ in 0..rng.usize(..3) {
                let (at, small) = (rng.usize(..=body.len()), [rng.u8(..10)]);
                let huge = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1];
                let new = [&small[..], &small, &huge, &[NODE], &[]][rng.usize(..5)];
                body.splice(at..body.len().min(at + 1), new.iter().copied());
            }
            if rng.u8(..8) == 0 {
                number = rng.u8(..40);
            }
            calls.extend(input((number, is_for_column, &body)));
        }
        run(&calls);
        assert!(!HAS_PANICKED.is_completed(), "{calls:?}");
    }
}
