//! Each end against bytes that are written by hand, from `format-spec/wire.md`.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use nostos_wire::{Bytes, Fault, Listener, Network, Peers, Tcp, WireError, serve};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep};

use crate::fixture::{ECHO, HANG, KEY, LONG, Node, Probe, request};

const GREETING: &[u8] = b"\0NOSTOS\x01\x01\0";
pub const REQUEST: u8 = 1;
const REPLY: u8 = 2;
const PART: u8 = 3;
const CANCEL: u8 = 4;
const BUSY: u8 = 5;

pub fn frame(kind: u8, id: u64, group: u64, remaining_ms: u32, payload: &[u8]) -> Vec<u8> {
    let mut bytes = (payload.len() as u32).to_le_bytes().to_vec();
    bytes.extend([1, kind]);
    bytes.extend([id, group].map(u64::to_le_bytes).as_flattened());
    bytes.extend([remaining_ms, crc32fast::hash(payload)].map(u32::to_le_bytes).as_flattened());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    [&bytes, payload].concat()
}

/// The bytes of each block of the worked example.
fn example() -> Vec<Vec<u8>> {
    let page = include_str!("../../../../format-spec/wire.md");
    let blocks = page.split_once("## Worked example").unwrap().1.split("```").skip(1).step_by(2);
    let bytes = |block: &str| {
        let words =
            block.lines().flat_map(|line| line.split('#').next().unwrap().split_whitespace());
        words.map(|word| u8::from_str_radix(word, 16).unwrap()).collect()
    };
    blocks.map(bytes).collect()
}

/// Sends bytes to a server, and returns all that it says before it closes.
async fn tell(node: &Node, bytes: &[u8]) -> Vec<u8> {
    let mut stream = TcpStream::connect(&node.address).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    let mut answer = Vec::new();
    while let Ok(1..) = stream.read_buf(&mut answer).await {}
    answer
}

/// Makes a call to a server that answers its greeting and its request with these bytes.
async fn call_scripted(greeting: &[u8], reply: &[u8]) -> Result<Bytes, WireError> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, peers) = (listener.local_addr().unwrap().to_string(), Peers::new(Tcp, None));
    let script = async {
        let mut stream = listener.accept().await.unwrap().0;
        stream.read_exact(&mut [0; 10]).await.unwrap();
        stream.write_all(greeting).await.unwrap();
        if stream.read_exact(&mut [0; 34]).await.is_ok() {
            stream.write_all(reply).await.unwrap();
        }
        stream
    };
    tokio::join!(peers.call(&address, request(ECHO, ""), LONG), script).0
}

#[tokio::test]
async fn http_and_other_versions_are_refused_by_name() {
    let node = Node::start(None).await;
    let answer = tell(&node, b"GET /_cluster/health HTTP/1.1\r\nHost: a\r\n\r\n").await;
    let answer = String::from_utf8(answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 400 ") && answer.contains("peer port"), "{answer}");
    assert_eq!(tell(&node, b"\0NOSTOS\x02\x01\0").await, b"\0NOSTOS\x01\0\0");

    for (greeting, expected, words) in [
        (&b"\0NOSTOS\x02\x01\0"[..], Fault::Version(2), "version 2"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", Fault::Http, "speaks HTTP"),
        (b"220 mail is ready\r\n", Fault::Foreign, "does not speak"),
    ] {
        let error = call_scripted(greeting, b"").await.unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert!(matches!(error, WireError::Refused { cause, .. } if cause == expected));
    }
}

#[tokio::test]
async fn a_server_with_a_key_takes_no_frame_in_the_clear() {
    let node = Node::start(Some(KEY.clone())).await;
    for greeting in [GREETING, b"\0NOSTOS\x01\x01\x01"] {
        tell(&node, &[greeting, &frame(REQUEST, 1, ECHO, 1000, b"a")].concat()).await;
    }
    assert_eq!(node.probe.started(), 0);
}

#[tokio::test]
async fn damage_to_any_byte_is_never_delivered() {
    let node = Node::start(None).await;
    let (asked, answered) = (frame(REQUEST, 1, ECHO, 1000, b"ab"), frame(REPLY, 1, 0, 0, b"ab"));
    assert_eq!(call_scripted(GREETING, &answered).await.unwrap(), "ab");
    for at in 0..asked.len() {
        let (mut asked, mut answered) = (asked.clone(), answered.clone());
        asked[at] ^= 1 << (at % 8);
        answered[at] ^= 1 << (at % 8);
        tell(&node, &[GREETING, &asked].concat()).await;
        assert_eq!(node.probe.started(), 0);
        let outcome = call_scripted(GREETING, &answered).await;
        assert!(matches!(outcome, Err(WireError::Broken { cause: Fault::Damaged(_), .. })));
    }
}

#[tokio::test]
async fn a_frame_against_the_rules_ends_the_connection() {
    let header_of_long = frame(REPLY, 1, 0, 0, &vec![0; (256 << 10) + 1])[..34].to_vec();
    for bytes in [header_of_long, frame(7, 1, 0, 0, b""), frame(REQUEST, 1, 0, 0, b"")] {
        let outcome = call_scripted(GREETING, &bytes).await;
        assert!(matches!(outcome, Err(WireError::Broken { cause: Fault::Damaged(_), .. })));
    }
    let node = Node::start(None).await;
    let mut bytes = GREETING.to_vec();
    (0..9000).for_each(|id| bytes.extend(frame(PART, id, 0, 0, b"")));
    bytes.extend(frame(REQUEST, 0, ECHO, 1000, b""));
    let mut stream = TcpStream::connect(&node.address).await.unwrap();
    let _ = stream.write_all(&bytes).await;
    let _ = stream.read_to_end(&mut Vec::new()).await;
    assert_eq!(node.probe.started(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_worked_example_is_what_both_ends_write() {
    let [greeting, asked, answered] = &example()[..] else { panic!("three blocks") };
    let (ours, mut server) = Pipe::new();
    let call = async {
        let peers = Peers::new(ours, None);
        peers.call("", request(7, "ping"), Duration::from_millis(1500)).await
    };
    let script = async {
        for (expected, answer) in [(greeting, greeting), (asked, answered)] {
            expect(&mut server, expected).await;
            server.write_all(answer).await.unwrap();
        }
    };
    assert_eq!(tokio::join!(call, script).0.unwrap(), "ping");

    let (ours, mut caller) = Pipe::new();
    tokio::spawn(serve(ours, None, Arc::<Probe>::default()));
    for (said, expected) in [(greeting, greeting), (asked, answered)] {
        caller.write_all(said).await.unwrap();
        expect(&mut caller, expected).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_keeps_the_deadline_by_itself() {
    let ((ours, mut caller), probe) = (Pipe::new(), Arc::<Probe>::default());
    tokio::spawn(serve(ours, None, probe.clone()));
    caller.write_all(&[GREETING, &frame(REQUEST, 1, HANG, 200, b"")].concat()).await.unwrap();
    sleep(Duration::from_millis(195)).await;
    assert_eq!(probe.running(), 1);
    sleep(Duration::from_millis(10)).await;
    assert_eq!(probe.running(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_full_lane_refuses_requests_until_some_end() {
    let ((ours, mut caller), probe) = (Pipe::new(), Arc::<Probe>::default());
    tokio::spawn(serve(ours, None, probe.clone()));
    let mut bytes = GREETING.to_vec();
    (0..=65_536).for_each(|id| bytes.extend(frame(REQUEST, id, HANG, 60_000, b"")));
    caller.write_all(&bytes).await.unwrap();
    expect(&mut caller, &[GREETING, &frame(BUSY, 65_536, 0, 0, b"")].concat()).await;
    probe.until_running(65_536).await;
    let bytes = [frame(CANCEL, 0, 0, 0, b""), frame(REQUEST, 70_000, ECHO, 1000, b"")];
    caller.write_all(&bytes.concat()).await.unwrap();
    expect(&mut caller, &frame(REPLY, 70_000, 0, 0, b"")).await;
}

#[tokio::test(start_paused = true)]
async fn a_stalled_handshake_times_out_at_both_ends() {
    let (ours, _server) = Pipe::new();
    let outcome = Peers::new(ours, None).call("", request(ECHO, ""), LONG).await;
    assert!(matches!(outcome, Err(WireError::Unreachable { cause: Fault::Silent, .. })));

    let ((ours, mut caller), start) = (Pipe::new(), Instant::now());
    tokio::spawn(serve(ours, None, Arc::<Probe>::default()));
    caller.write_all(&GREETING[..4]).await.unwrap();
    assert_eq!(caller.read(&mut [0]).await.unwrap(), 0);
    assert_eq!(start.elapsed().as_secs(), 3);
}

async fn expect(stream: &mut DuplexStream, expected: &[u8]) {
    let mut found = vec![0; expected.len()];
    stream.read_exact(&mut found).await.unwrap();
    assert_eq!(found, expected);
}

/// A network of one connection in memory, with which the clock can be paused.
struct Pipe(Mutex<Option<DuplexStream>>);

impl Pipe {
    fn new() -> (Self, DuplexStream) {
        let (ours, theirs) = duplex(1 << 16);
        (Self(Mutex::new(Some(ours))), theirs)
    }

    async fn take(&self) -> DuplexStream {
        let Some(stream) = self.0.lock().take() else { return pending().await };
        stream
    }
}

impl Network for Pipe {
    type Stream = DuplexStream;
    type Listener = Self;

    async fn connect(&self, _: &str) -> io::Result<DuplexStream> {
        Ok(self.take().await)
    }

    async fn bind(&self, _: &str) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl Listener for Pipe {
    type Stream = DuplexStream;

    async fn accept(&self) -> io::Result<(DuplexStream, SocketAddr)> {
        Ok((self.take().await, ([127, 0, 0, 1], 0).into()))
    }
}
