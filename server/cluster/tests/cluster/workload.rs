//! The clients. Each request goes to a random node, and into the history.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use nostos_api::{Params, Result, Search};
use nostos_cluster::{Chore, Cluster, IndexMeta};
use nostos_engine::{Action, Operation, StoredDocument};
use serde_json::{Value, json};

use crate::history::{Condition, Deed, Event, Found, History, Write};
use crate::node::Node;
use crate::world::{MS, mapping};

pub const INDEX: &str = "docs";
/// An index that comes and goes.
const PASSING: &str = "passing";
/// The documents that clients fight over.
const HOT: u32 = 5;
/// How many writes, and how many reads, may be under way on one node.
const CLIENTS: usize = 2;

pub struct Workload {
    rng: Rng,
    pub client: Client,
    pub is_running: bool,
    values: u64,
}

#[derive(Clone, Default)]
pub struct Client(pub Rc<RefCell<History>>);

/// The source of the write with this value. Some have a field that the mapping lacks.
pub fn source(value: u64) -> String {
    let mut rng = Rng::with_seed(value);
    let words: Vec<_> = (0..rng.u32(1..8)).map(|_| format!("w{}", rng.u32(..6))).collect();
    let mut source = json!({"n": value, "text": words.join(" ")});
    if value % 32 == 31 {
        source[format!("f{}", value / 32)] = 1.into();
    }
    source.to_string()
}

pub fn found(document: StoredDocument) -> Found {
    let text = document.source.unwrap();
    let value = serde_json::from_str::<Value>(&text).unwrap()["n"].as_u64().unwrap();
    assert_eq!(text, source(value));
    Found { value, version: document.version, seq_no: document.seq_no }
}

/// A fault may make a request fail, but never look like the client's mistake.
fn excuse<T>(result: Result<T>) -> Option<T> {
    let is_excused = |status| status >= 500 || status == 429;
    result.inspect_err(|error| assert!(is_excused(error.status), "a request fails: {error}")).ok()
}

pub async fn index(cluster: &Cluster) -> Result<Arc<IndexMeta>> {
    cluster.fresh_meta().await?.index(INDEX).cloned()
}

/// The hits of a search.
pub async fn search(cluster: &Arc<Cluster>, query: Value) -> Result<Vec<Value>> {
    let body = json!({"query": query, "size": 500, "version": true, "seq_no_primary_term": true});
    let (params, body) = (Params::parse(""), body.to_string());
    let parse = |mapping: &_| Search::parse(mapping, &params, body.as_bytes());
    let reply = cluster.search(index(cluster).await?, parse).await?;
    let mut reply: Value = serde_json::from_slice(&reply.body).unwrap();
    Ok(serde_json::from_value(reply["hits"]["hits"].take()).unwrap())
}

impl Client {
    /// Tells whether each write was answered.
    pub async fn write(self, cluster: Arc<Cluster>, writes: Vec<(String, Write)>) -> bool {
        let Some(index) = excuse(index(&cluster).await) else { return false };
        let sources: Vec<_> = writes.iter().map(|(_, write)| write.value.map(source)).collect();
        let (mut operations, mut numbers) = (Vec::new(), Vec::new());
        for ((id, write), source) in writes.iter().zip(&sources) {
            let action = match (source, write.condition) {
                (None, _) => Action::Delete,
                (Some(source), Condition::Absent) => Action::Create(source),
                (Some(source), _) => Action::Put(source),
            };
            let if_seq_no =
                if let Condition::Is(found) = write.condition { Some(found.seq_no) } else { None };
            operations.push(Operation { id, action, if_seq_no });
            let start = self.0.borrow_mut().stamp();
            numbers.push(self.0.borrow_mut().add(id, start, Deed::Unanswered(*write)));
        }
        let written = cluster.write(&index, &operations, writes[0].1.refreshes).await;
        let (outcomes, mut answered) = (excuse(written).unwrap_or_default(), 0);
        for (((id, write), number), outcome) in writes.iter().zip(numbers).zip(outcomes) {
            let deed = match outcome {
                Err(error) if error.status == 409 => Some(Deed::Conflicted(*write)),
                outcome => excuse(outcome).map(|outcome| Deed::Wrote(*write, outcome)),
            };
            let (Some(deed), mut history) = (deed, self.0.borrow_mut()) else { continue };
            let (end, event) = (history.stamp(), &mut history.events.get_mut(id).unwrap()[number]);
            (event.deed, event.end) = (deed, end);
            answered += 1;
        }
        answered == writes.len()
    }

    pub async fn get(self, cluster: Arc<Cluster>, id: String) -> Option<Option<Found>> {
        let start = self.0.borrow_mut().stamp();
        let index = excuse(index(&cluster).await)?;
        let got = excuse(cluster.get(&index, &id).await)?.map(found);
        self.0.borrow_mut().add(&id, start, Deed::Got(got));
        Some(got)
    }

    /// Reads a record of the meta state, in which every answered change has to show, and may set it.
    async fn use_record(self, cluster: Arc<Cluster>, sets: bool) -> Result<()> {
        let answered = self.0.borrow().record_version;
        let version = cluster.fresh_meta().await?.records.get("r").map_or(0, |it| it.version);
        assert!(version >= answered, "a node serves from an old meta state");
        if sets && cluster.set_record("r", version, "0".into()).await? {
            let mut history = self.0.borrow_mut();
            history.record_version = history.record_version.max(version + 1);
        }
        Ok(())
    }

    pub async fn search(self, cluster: Arc<Cluster>) -> Option<BTreeMap<String, Found>> {
        let (start, mut all) = (self.0.borrow_mut().stamp(), BTreeMap::new());
        for hit in excuse(search(&cluster, json!({"match_all": {}})).await)? {
            let [value, version, seq_no] =
                [&hit["_source"]["n"], &hit["_version"], &hit["_seq_no"]]
                    .map(|number| number.as_u64().unwrap());
            let (id, found) = (hit["_id"].as_str().unwrap(), Found { value, version, seq_no });
            assert!(all.insert(id.to_owned(), found).is_none(), "a search finds {id} twice");
        }
        let mut history = self.0.borrow_mut();
        let end = history.stamp();
        history.searches.push((start, end, all.clone()));
        Some(all)
    }
}

impl Workload {
    pub fn new(rng: Rng) -> Self {
        Self { rng, client: Client::default(), is_running: false, values: 0 }
    }

    /// Puts of `count` new documents.
    pub fn fresh(&mut self, count: usize, refreshes: bool) -> Vec<(String, Write)> {
        let put = |_| {
            self.values += 1;
            let write = Write { value: Some(self.values), condition: Condition::None, refreshes };
            (format!("d{}", self.values), write)
        };
        (0..count).map(put).collect()
    }

    /// Writes of any kind to some of the hot documents.
    fn contested(&mut self) -> Vec<(String, Write)> {
        let (first, refreshes) = (self.rng.u32(..HOT), self.rng.u32(..4) == 0);
        let numbers = first..first + [1, 1, 3][self.rng.usize(..3)];
        let write = |number| {
            let (id, history) = (format!("hot{}", number % HOT), self.client.0.borrow());
            let last =
                history.events.get(&id).and_then(|all| all.iter().rev().find_map(Event::found));
            let matched = last.map_or(Condition::None, Condition::Is);
            self.values += 1;
            let (value, condition) = match self.rng.u32(..10) {
                0 => (None, Condition::None),
                1 => (None, matched),
                2 | 3 => (Some(self.values), Condition::Absent),
                4 | 5 => (Some(self.values), matched),
                _ => (Some(self.values), Condition::None),
            };
            (id, Write { value, condition, refreshes })
        };
        numbers.map(write).collect()
    }

    /// Now and then starts a request.
    pub fn step(&mut self, now: Duration, nodes: &[Node]) {
        self.client.0.borrow_mut().now.1 = now;
        if !self.is_running || self.rng.u32(..16) != 0 {
            return;
        }
        let running: Vec<_> = nodes.iter().filter(|node| node.cluster().is_some()).collect();
        let (Some(node), kind) = (self.rng.choice(running), self.rng.u32(..100)) else { return };
        let slot = node.process.as_ref().unwrap().clients[usize::from(kind >= 45)].clone();
        if Rc::strong_count(&slot) > CLIENTS + 1 {
            return;
        }
        let (client, writes) = (self.client.clone(), self.contested());
        // Some clients hang up.
        let patience = if self.rng.u32(..10) == 0 { self.rng.u32(..300) } else { u32::MAX } * MS;
        let request = async move |cluster: Arc<Cluster>| match kind {
            0 => drop(toggle_passing(&cluster).await),
            1 => drop(compact(&cluster).await),
            2..5 | 45..50 => drop(client.use_record(cluster, kind < 45).await),
            5..45 => drop(client.write(cluster, writes).await),
            50..85 => drop(client.get(cluster, writes[0].0.clone()).await),
            85..87 => drop(scroll(&cluster).await),
            _ => drop(client.search(cluster).await),
        };
        node.spawn(async move |cluster| {
            let _ = tokio::time::timeout(patience, request(cluster)).await;
            drop(slot);
        });
    }
}

async fn toggle_passing(cluster: &Arc<Cluster>) -> Result<()> {
    match cluster.fresh_meta().await?.index(PASSING) {
        Ok(index) => cluster.delete_index(index).await,
        Err(_) => cluster.create_index(PASSING, &mapping(json!({}))).await,
    }
}

/// A pinned index gives the same answer later, or none.
async fn scroll(cluster: &Arc<Cluster>) -> Result<()> {
    let (moment, mut pages) = (cluster.pin(index(cluster).await?).await?, Vec::new());
    for _ in 0..2 {
        let search = Search::parse(&moment.index().mapping, &Params::parse("size=500"), b"{}")?;
        let reply = cluster.search_at(&moment, search).await?;
        pages.push(serde_json::from_slice::<Value>(&reply.body).unwrap()["hits"].take());
        tokio::time::sleep(400 * MS).await;
    }
    assert_eq!(pages[0], pages[1], "a pinned index changes");
    Ok(())
}

async fn compact(cluster: &Arc<Cluster>) -> Result<()> {
    cluster.maintain(&*index(cluster).await?, Chore::Compact(1)).await
}
