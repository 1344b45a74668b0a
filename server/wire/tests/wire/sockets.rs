//! Calls over loopback.

use std::sync::Arc;
use std::time::Duration;

use nostos_wire::{
    Bytes, ClusterKey, Fault, MAX_MESSAGE_BYTES, Peers, ShortSecret, Tcp, WireError, wire_len,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::fixture::{ECHO, HANG, KEY, LONG, Node, OVERSIZE, PANIC, request};

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_calls_of_any_size_get_their_own_replies_and_are_counted() {
    const FRAME: usize = 256 << 10;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise = vec![0; 8 << 20];
    rng.fill(&mut noise);
    let noise = Bytes::from(noise);
    for key in [None, Some(KEY.clone())] {
        let (node, peers) = (Node::start(key.clone()).await, Peers::new(Tcp, key));
        let mut sizes = vec![0, 1, FRAME - 1, FRAME, FRAME + 1, 2 * FRAME, 7 << 20];
        sizes.extend((0..500).map(|_| rng.usize(..20_000)));
        let mut calls = JoinSet::new();
        for (at, size) in sizes.iter().enumerate() {
            let (peers, address) = (peers.clone(), node.address.clone());
            let payload = noise.slice(at..at + size);
            calls.spawn(async move {
                let reply = peers.call(&address, request(ECHO, payload.clone()), Duration::MAX);
                assert!(reply.await.unwrap() == payload);
            });
        }
        calls.join_all().await;
        let bytes = sizes.iter().map(|&size| wire_len(size) as u64).sum();
        let frames = sizes.len() as u64 + 1 + 1 + 27;
        let traffic = peers.traffic();
        assert_eq!((traffic.bytes_sent, traffic.frames_sent), (bytes, frames));
        assert_eq!((traffic.bytes_received, traffic.frames_received), (bytes, frames));
    }
}

#[tokio::test]
async fn a_missing_or_wrong_key_is_named_and_delivers_nothing() {
    let other = ClusterKey::from_secret(b"0123456789abcdeg").unwrap();
    for (here, there, cause) in [
        (None, Some(KEY.clone()), Fault::NoKeyHere),
        (Some(KEY.clone()), None, Fault::NoKeyThere),
        (Some(other), Some(KEY.clone()), Fault::WrongKey),
    ] {
        let Node { address, probe, .. } = Node::start(there).await;
        let error =
            Peers::new(Tcp, here).call(&address, request(ECHO, ""), LONG).await.unwrap_err();
        assert!(error.to_string().contains("cluster key") && !error.may_be_delivered());
        assert_eq!(error, WireError::Refused { address, cause });
        assert_eq!(probe.started(), 0);
    }
}

#[tokio::test]
async fn a_secret_is_trimmed_and_then_measured() {
    assert_eq!(ClusterKey::from_secret(b" 0123456789abcde\r\n").unwrap_err(), ShortSecret(15));
    let key = ClusterKey::from_secret(b"\t0123456789abcdef\r\n").unwrap();
    let node = Node::start(Some(KEY.clone())).await;
    let reply = Peers::new(Tcp, Some(key)).call(&node.address, request(ECHO, "a"), LONG).await;
    assert_eq!(reply.unwrap(), "a");
}

#[tokio::test]
async fn with_a_key_no_payload_is_in_the_clear() {
    for key in [None, Some(KEY.clone())] {
        let node = Node::start(key.clone()).await;
        let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = relay.local_addr().unwrap().to_string();
        let relaying = tokio::spawn(async move {
            let (mut from, mut back) = relay.accept().await.unwrap().0.into_split();
            let (mut replies, mut to) =
                TcpStream::connect(node.address).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut replies, &mut back).await });
            let (mut seen, mut passed) = (Vec::new(), 0);
            while let Ok(1..) = from.read_buf(&mut seen).await {
                to.write_all(&seen[passed..]).await.unwrap();
                passed = seen.len();
            }
            seen
        });
        let peers = Peers::new(Tcp, key.clone());
        peers.call(&address, request(ECHO, "a private word"), LONG).await.unwrap();
        drop(peers);
        let seen = relaying.await.unwrap();
        assert_eq!(String::from_utf8_lossy(&seen).contains("a private word"), key.is_none());
    }
}

#[tokio::test]
async fn dropping_the_server_fails_its_calls_and_drops_its_handlers() {
    let (Node { address, probe, task }, peers) = (Node::start(None).await, Peers::new(Tcp, None));
    let stop = async {
        probe.until_running(1).await;
        task.abort();
    };
    let (outcome, ()) = tokio::join!(peers.call(&address, request(HANG, ""), LONG), stop);
    assert!(matches!(outcome, Err(WireError::Broken { cause: Fault::Closed | Fault::Io(_), .. })));
    probe.until_running(0).await;
    assert_eq!(Arc::strong_count(&probe), 1);
}

#[tokio::test]
async fn a_panic_or_an_oversized_message_fails_only_its_own_call() {
    let (Node { address, probe, .. }, peers) = (Node::start(None).await, Peers::new(Tcp, None));
    let others = async {
        probe.until_running(1).await;
        for group in [PANIC, OVERSIZE] {
            let outcome = peers.call(&address, request(group, ""), LONG).await;
            assert_eq!(outcome, Err(WireError::Failed { address: address.clone() }));
        }
        let bytes = MAX_MESSAGE_BYTES + 1;
        let outcome = peers.call(&address, request(ECHO, vec![0; bytes]), LONG).await;
        assert_eq!(outcome, Err(WireError::TooLarge { bytes }));
        peers.call(&address, request(ECHO, "a"), LONG).await
    };
    tokio::select! {
        outcome = peers.call(&address, request(HANG, ""), LONG) => panic!("{outcome:?}"),
        reply = others => assert_eq!(reply.unwrap(), "a"),
    }
}
