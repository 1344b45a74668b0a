//! Partitions, restarts and time, under `turmoil`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use nostos_wire::{
    BoxFuture, Bytes, ClusterKey, Fault, Handler, Lane, Network, Peers, Request, Simulated,
    WireError, serve,
};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use turmoil::Sim;

use crate::fixture::{ECHO, HANG, KEY, LONG, Probe, request};

const SERVER: &str = "server:1";
const MS: Duration = Duration::from_millis(1);

fn simulation(seed: u64, key: Option<ClusterKey>, handler: Arc<dyn Handler>) -> Sim<'static> {
    let mut sim = turmoil::Builder::new()
        .rng_seed(seed)
        .simulation_duration(10 * LONG)
        .max_message_latency(5 * MS)
        .build();
    sim.host("server", move || {
        let (key, handler) = (key.clone(), handler.clone());
        async move {
            serve(Simulated.bind("0.0.0.0:1").await?, key, handler).await;
            Ok(())
        }
    });
    sim
}

/// Runs a caller that has a connection to a server already.
fn run(caller: impl AsyncFnOnce(Peers, Arc<Probe>) + 'static) {
    let probe = Arc::<Probe>::default();
    let mut sim = simulation(1, None, probe.clone());
    sim.client("caller", async move {
        let peers = Peers::new(Simulated, None);
        peers.call(SERVER, request(ECHO, ""), LONG).await?;
        caller(peers, probe).await;
        Ok(())
    });
    sim.run().unwrap();
}

#[test]
fn a_handler_is_dropped_when_its_call_times_out_or_is_dropped() {
    run(async |peers, probe| {
        let outcome = peers.call(SERVER, request(HANG, ""), 100 * MS).await;
        assert_eq!(outcome, Err(WireError::TimedOut { address: SERVER.into() }));
        timeout(100 * MS, peers.call(SERVER, request(HANG, ""), LONG)).await.unwrap_err();
        assert_eq!((probe.started(), probe.running()), (3, 1));
        sleep(20 * MS).await;
        assert_eq!(probe.running(), 0);
    });
}

#[test]
fn a_slow_handler_is_not_taken_for_silence() {
    run(async |peers, _| {
        assert_eq!(peers.call(SERVER, request(10_000, "a"), LONG).await.unwrap(), "a");
    });
}

#[test]
fn a_silent_connection_is_ended_at_both_ends_and_replaced() {
    for (from, to) in [("caller", "server"), ("server", "caller")] {
        run(async move |peers, probe| {
            let (start, call) = (Instant::now(), peers.call(SERVER, request(HANG, ""), LONG));
            let cut = async {
                probe.until_running(1).await;
                turmoil::partition_oneway(from, to);
            };
            let (outcome, ()) = tokio::join!(biased; call, cut);
            assert!(matches!(outcome, Err(WireError::Broken { .. })), "{outcome:?}");
            probe.until_running(0).await;
            assert!(start.elapsed() < 4000 * MS);
            turmoil::repair_oneway(from, to);
            peers.call(SERVER, request(ECHO, ""), 100 * MS).await.unwrap();
        });
    }
}

#[test]
fn calls_beyond_the_limit_wait_and_leave_other_lanes_free() {
    run(async |peers, probe| {
        let flood = join_all((0..4100).map(|_| peers.call(SERVER, request(1000, ""), LONG)));
        let others = async {
            sleep(500 * MS).await;
            assert_eq!(probe.running(), 4096);
            let outcome = peers.call(SERVER, request(ECHO, ""), 50 * MS).await;
            assert!(matches!(outcome, Err(WireError::Unreachable { cause: Fault::Late, .. })));
            let heartbeat = Request { lane: Lane::Control, ..request(ECHO, "") };
            peers.call(SERVER, heartbeat, 100 * MS).await.unwrap();
        };
        assert!(tokio::join!(biased; flood, others).0.iter().all(Result::is_ok));
        assert_eq!(peers.traffic().frames_sent, 4102);
    });
}

#[test]
fn a_small_call_overtakes_a_large_one_whose_cancelling_delivers_nothing() {
    run(async |peers, probe| {
        tokio::select! {
            biased;
            _ = peers.call(SERVER, request(ECHO, vec![0; 200 << 20]), LONG) => panic!("it was first"),
            reply = peers.call(SERVER, request(ECHO, "a"), LONG) => assert_eq!(reply.unwrap(), "a"),
        }
        assert_eq!(peers.call(SERVER, request(500, "b"), LONG).await.unwrap(), "b");
        assert_eq!(probe.started(), 3);
    });
}

#[test]
fn an_unused_connection_is_closed() {
    run(async |peers, _| {
        sleep(290_000 * MS).await;
        assert_eq!(turmoil::established_tcp_stream_count_on("server"), 1);
        sleep(20_000 * MS).await;
        assert_eq!(turmoil::established_tcp_stream_count_on("server"), 0);
        peers.call(SERVER, request(ECHO, ""), 100 * MS).await.unwrap();
    });
}

/// Notes the group of each request, and echoes it soon.
#[derive(Default)]
struct Ledger(Mutex<Vec<u64>>);

impl Handler for Ledger {
    fn handle(self: Arc<Self>, group: u64, payload: Bytes) -> BoxFuture<'static, Bytes> {
        self.0.lock().push(group);
        Box::pin(async move {
            sleep((group % 40) as u32 * MS).await;
            payload
        })
    }
}

/// A call's group, when it ended, and its error.
type Event = (u64, Duration, Option<WireError>);

async fn keep_calling(peers: &Peers, seed: u64, caller: u64, events: &Mutex<Vec<Event>>) {
    let (mut rng, mut group) = (fastrand::Rng::with_seed(seed << 8 | caller), caller << 32);
    while turmoil::elapsed() < 10_000 * MS {
        group += 1;
        let size = if rng.u8(..50) == 0 { 600_000 } else { rng.usize(..100) };
        let payload = Bytes::from(vec![group as u8; size]);
        let outcome =
            peers.call(SERVER, request(group, payload.clone()), rng.u32(..200) * MS).await;
        assert!(outcome.iter().all(|reply| *reply == payload));
        events.lock().push((group, turmoil::elapsed(), outcome.err()));
    }
    peers.call(SERVER, request(caller << 32, ""), 100 * MS).await.expect("the faults are over");
}

/// Calls through five seconds of faults, and checks what the errors claim.
fn storm(seed: u64) -> Vec<Event> {
    let (key, ledger) = (seed.is_multiple_of(2).then(|| KEY.clone()), Arc::<Ledger>::default());
    let mut sim = simulation(seed, key.clone(), ledger.clone());
    let events = Arc::<Mutex<Vec<Event>>>::default();
    let noted = events.clone();
    sim.client("caller", async move {
        let peers = Peers::new(Simulated, key);
        join_all((0..4).map(|caller| keep_calling(&peers, seed, caller, &noted))).await;
        Ok(())
    });
    let mut rng = fastrand::Rng::with_seed(seed);
    while sim.elapsed() < 5000 * MS {
        match rng.u32(..1500) {
            0 => sim.partition("caller", "server"),
            1 => sim.crash("server"),
            2..5 => sim.bounce("server"),
            5..9 => sim.repair("caller", "server"),
            _ => {}
        }
        sim.step().unwrap();
    }
    sim.repair("caller", "server");
    sim.bounce("server");
    sim.run().unwrap();

    let (events, mut handled) = (events.lock().clone(), ledger.0.lock().clone());
    handled.sort_unstable();
    assert!(handled.is_sorted_by(|a, b| a < b), "seed {seed}: a request was handled twice");
    for (group, _, error) in &events {
        let was_handled = handled.binary_search(group).is_ok();
        let is_right = match error {
            None => was_handled,
            Some(error) => error.may_be_delivered() || !was_handled,
        };
        assert!(is_right, "seed {seed}: {group} ended with {error:?}");
    }
    events
}

#[test]
fn under_faults_errors_tell_the_truth_and_a_seed_repeats() {
    let runs: Vec<_> = (0..12).map(storm).collect();
    assert!(runs[0] == storm(0) && runs[1] == storm(1));
    let errors: Vec<_> = runs.iter().flatten().filter_map(|event| event.2.as_ref()).collect();
    assert!(errors.iter().any(|error| matches!(error, WireError::Broken { .. })));
    assert!(errors.iter().any(|error| matches!(error, WireError::TimedOut { .. })));
    assert!(errors.iter().any(|error| matches!(error, WireError::Unreachable { .. })));
}
