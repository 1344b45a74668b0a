//! Frames in any order, and then edits to their bytes, for each end of a peer connection.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nostos_wire::{BoxFuture, Bytes, Handler, Lane, Listener, Network, Peers, Request, serve};
use tokio::io::{AsyncWriteExt, DuplexStream, duplex};
use tokio::task::yield_now;

use crate::store;

const REQUEST: u8 = 1;
const REPLY: u8 = 2;
const PART: u8 = 3;

/// The first byte counts the frames, which take three bytes each. The rest are edits.
pub fn run(input: &[u8]) {
    exchange(input);
}

/// Neither end delivers bytes that were not sent. Returns how many messages each delivered.
fn exchange(input: &[u8]) -> [usize; 2] {
    let Some((&count, rest)) = input.split_first() else { return [0; 2] };
    let (frames, edits) = rest.split_at(rest.len().min(3 * usize::from(count)));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    [REQUEST, REPLY].map(|last_kind| {
        let mut bytes = b"\0NOSTOS\x01\x01\0".to_vec();
        for &[kind, id, length] in frames.as_chunks().0 {
            // Most frames are of a kind that lets the connection go on.
            let kind = [last_kind, PART, last_kind, kind / 4 % 8][usize::from(kind % 4)];
            bytes.extend(frame(kind, id % 4, length));
        }
        store::edit(&mut bytes, edits);
        let (ours, theirs) = duplex(1 << 20);
        let (pipe, seen) = (Pipe(Mutex::new(Some(ours))), Arc::new(Seen::default()));
        runtime.block_on(async {
            let end = match last_kind {
                REQUEST => tokio::spawn(serve(pipe, None, seen.clone())),
                _ => tokio::spawn(call(Peers::new(pipe, None), seen.clone())),
            };
            feed(theirs, &bytes).await;
            end.abort();
        });
        let seen = seen.0.lock().unwrap();
        for (id, payload) in seen.iter() {
            assert!(payload.iter().all(|&byte| u64::from(byte) == *id), "{id} got {payload:?}");
        }
        seen.len()
    })
}

/// A frame whose group, and each byte of whose payload, is its id.
fn frame(kind: u8, id: u8, length: u8) -> Vec<u8> {
    let payload = vec![id; length.into()];
    let mut bytes = vec![length, 0, 0, 0, 1, kind];
    bytes.extend(u64::from(id).to_le_bytes().repeat(2));
    bytes.extend([1000, crc32fast::hash(&payload)].map(u32::to_le_bytes).as_flattened());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    [bytes, payload].concat()
}

/// Writes in pieces that cut across frames, and lets the other end work after each.
async fn feed(mut stream: DuplexStream, bytes: &[u8]) {
    let (greeting, frames) = bytes.split_at(bytes.len().min(10));
    for piece in [greeting].into_iter().chain(frames.chunks(97)) {
        let _ = stream.write_all(piece).await;
        for _ in 0..4 {
            yield_now().await;
        }
    }
}

async fn call(peers: Peers, seen: Arc<Seen>) {
    let call = async |id| {
        let request = Request { lane: Lane::Query, group: id, payload: Bytes::new() };
        if let Ok(reply) = peers.call("", request, Duration::MAX).await {
            seen.0.lock().unwrap().push((id, reply));
        }
    };
    tokio::join!(biased; call(1), call(2), call(3));
}

/// The messages that were delivered, with their ids.
#[derive(Default)]
struct Seen(Mutex<Vec<(u64, Bytes)>>);

impl Handler for Seen {
    fn handle(self: Arc<Self>, group: u64, payload: Bytes) -> BoxFuture<'static, Bytes> {
        self.0.lock().unwrap().push((group, payload.clone()));
        Box::pin(async move { if group == 0 { pending().await } else { payload } })
    }
}

/// A network of one connection.
struct Pipe(Mutex<Option<DuplexStream>>);

impl Network for Pipe {
    type Stream = DuplexStream;
    type Listener = Self;

    async fn connect(&self, _: &str) -> io::Result<DuplexStream> {
        self.0.lock().unwrap().take().ok_or(io::ErrorKind::ConnectionRefused.into())
    }

    async fn bind(&self, _: &str) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl Listener for Pipe {
    type Stream = DuplexStream;

    async fn accept(&self) -> io::Result<(DuplexStream, SocketAddr)> {
        let Ok(stream) = self.connect("").await else { return pending().await };
        Ok((stream, ([127, 0, 0, 1], 0).into()))
    }
}

#[test]
fn interleaved_messages_reach_both_ends() {
    assert_eq!(exchange(&[3, 1, 1, 200, 0, 2, 5, 0, 1, 9]), [2, 2]);
}

#[test]
fn any_frames_and_edits_are_survived() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let count = rng.u8(..20);
        let mut input = vec![count; 1 + 3 * usize::from(count) + 4 * rng.usize(..3)];
        rng.fill(&mut input[1..]);
        run(&input);
    }
}
