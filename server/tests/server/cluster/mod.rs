//! Several daemons on loopback. The faults of networks and disks are in the cluster's simulation.

mod answers;
mod healing;
mod membership;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::daemon::{Client, Daemon};

struct Cluster {
    /// They end before their folders do.
    nodes: Vec<Option<Daemon>>,
    /// Where each has last listened for its peers.
    peers: Vec<String>,
    flags: Vec<String>,
    folder: TempDir,
}

impl Cluster {
    fn new(flags: &[&str]) -> Self {
        let (flags, folder) =
            (flags.iter().map(|&it| it.into()).collect(), tempfile::tempdir().unwrap());
        Self { nodes: Vec::new(), peers: Vec::new(), flags, folder }
    }

    fn of(nodes: usize, flags: &[&str]) -> Self {
        let mut cluster = Self::new(flags);
        (0..nodes).for_each(|_| cluster.add());
        cluster.await_green();
        cluster
    }

    fn data(&self, node: usize) -> PathBuf {
        self.folder.path().join(node.to_string())
    }

    fn add(&mut self) {
        self.nodes.push(None);
        self.peers.push("127.0.0.1:0".into());
        self.start(self.nodes.len() - 1);
    }

    /// Starts a node where it was. Each but the first joins the first that runs.
    fn start(&mut self, node: usize) {
        let mut flags = vec!["--peer-listen", &self.peers[node]];
        let seed = self.nodes.iter().position(Option::is_some).filter(|_| node > 0);
        flags.extend(seed.iter().flat_map(|&seed| ["--join", &self.peers[seed]]));
        flags.extend(self.flags.iter().map(String::as_str));
        let daemon = Daemon::start_with(&self.data(node), &flags);
        self.peers[node] = daemon.peer();
        self.nodes[node] = Some(daemon);
    }

    fn kill(&mut self, node: usize) {
        self.nodes[node] = None;
    }

    fn running(&self) -> impl Iterator<Item = &Client> {
        self.nodes.iter().flatten().map(|daemon| &daemon.client)
    }

    #[track_caller]
    fn await_green(&self) {
        let count = self.running().count();
        let line = format!(
            "GET /_cluster/health?wait_for_status=green&wait_for_nodes={count}&timeout=55s"
        );
        self.running().for_each(|node| drop(node.json(200, &line, "")));
    }

    /// The rows of `_cat/shards`.
    fn shards(&self) -> Vec<Value> {
        let rows = self.running().next().unwrap().json(200, "GET /_cat/shards?format=json", "");
        rows.as_array().unwrap().clone()
    }

    #[track_caller]
    fn expect_count(&self, count: usize) {
        for node in self.running() {
            assert_eq!(
                node.json(200, "GET /shop/_count", "")["count"],
                count,
                "on {}",
                node.address
            );
        }
    }
}

impl std::ops::Index<usize> for Cluster {
    type Output = Client;

    fn index(&self, node: usize) -> &Client {
        self.nodes[node].as_ref().expect("the node runs")
    }
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(1);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Puts the products of these numbers in `shop`, and refreshes.
#[track_caller]
fn load(node: &Client, numbers: std::ops::Range<u64>) {
    const WORDS: [&str; 9] =
        ["red", "wine", "glass", "table", "cable", "oak", "lamp", "tall", "set"];
    let lines = numbers.map(|number| {
        let mut random = fastrand::Rng::with_seed(number);
        let words: Vec<_> = (0..random.usize(1..12)).map(|_| WORDS[random.usize(..9)]).collect();
        let product = json!({
            "text": words.join(" "),
            "tag": WORDS[random.usize(..9)],
            "price": f64::from(random.u16(..2000)) / 8.0,
            "vector": [random.f32() + 0.5, random.f32(), random.f32() - 0.5],
        });
        format!("{{\"index\":{{\"_id\":\"{number}\"}}}}\n{product}\n")
    });
    let reply = node.json(200, "POST /shop/_bulk?refresh", &lines.collect::<String>());
    assert_eq!(reply["errors"], false, "{:.500}", reply.to_string());
}

#[track_caller]
fn create_shop(node: &Client, settings: Value) {
    let vector = json!({ "type": "dense_vector", "dims": 3 });
    let body = json!({ "settings": settings, "mappings": { "properties": { "vector": vector } } });
    node.json(200, "PUT /shop", &body.to_string());
}
