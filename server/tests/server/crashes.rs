//! Kills the daemon under write load, and looks for every acknowledged write.
//!
//! `NOSTOS_KILLS` sets the number of kills. A kill leaves the page cache intact, so loss of power
//! is left to the engine's tests.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::daemon::{Client, Daemon};

/// Writers of single documents and of batches, each with ids of its own.
const BATCH_SIZES: [usize; 6] = [1, 1, 1, 1, 20, 400];
const IDS: usize = 2000;

/// An id's state: the number that its document is made from, unless it is deleted.
type Write = (String, Option<u64>);

struct Writer {
    name: usize,
    random: fastrand::Rng,
    acknowledged: BTreeMap<String, Option<u64>>,
    /// The request that got no answer. Each of its writes may have happened.
    unanswered: Vec<Write>,
    count: usize,
}

fn document(number: u64) -> Value {
    json!({"number": number, "text": format!("all w{} ", number % 1000).repeat(1 + number as usize % 40)})
}

impl Writer {
    fn write_until_killed(&mut self, client: &Client) {
        loop {
            let mut pick = |_| {
                let id = format!("{}-{}", self.name, self.random.usize(..IDS));
                (id, (self.random.u8(..5) > 0).then(|| self.random.u64(..1 << 50)))
            };
            self.unanswered = (0..BATCH_SIZES[self.name]).map(&mut pick).collect();
            let (line, body) = request(&self.unanswered);
            let Ok((status, reply)) = client.try_send(&line, &body) else { return };
            assert!(status < 500 && !reply.contains(r#""error":"#), "{reply:.500}");
            self.count += self.unanswered.len();
            self.acknowledged.extend(self.unanswered.drain(..));
        }
    }

    /// Checks this writer's documents, and takes them out of `found`.
    fn check(&mut self, found: &mut BTreeMap<String, u64>) {
        for id in (0..IDS).map(|number| format!("{}-{number}", self.name)) {
            let state = found.remove(&id);
            let expected = self.acknowledged.insert(id.clone(), state).flatten();
            assert!(
                state == expected || self.unanswered.contains(&(id.clone(), state)),
                "{id} is {state:?}, but {expected:?} was acknowledged"
            );
        }
    }
}

fn request(writes: &[Write]) -> (String, String) {
    let item = |(id, state): &Write| match state {
        Some(number) => format!("{}\n{}\n", json!({"index": {"_id": id}}), document(*number)),
        None => format!("{}\n", json!({"delete": {"_id": id}})),
    };
    match writes {
        [(id, Some(number))] => (format!("PUT /load/_doc/{id}"), document(*number).to_string()),
        [(id, None)] => (format!("DELETE /load/_doc/{id}"), String::new()),
        _ => ("POST /load/_bulk".into(), writes.iter().map(item).collect()),
    }
}

/// Every document's number by its id, once the documents are found to be whole and searchable.
fn read_all(client: &Client) -> BTreeMap<String, u64> {
    let searchable = client.json(200, "GET /load/_count?q=all", "")["count"].take();
    let read = |line: &str| {
        let mut source: Value = serde_json::from_str(line).unwrap();
        let id = source.as_object_mut().unwrap().remove("_id").unwrap();
        let number = source["number"].as_u64().unwrap();
        assert_eq!(source, document(number));
        (id.as_str().unwrap().to_owned(), number)
    };
    let found: BTreeMap<_, _> =
        client.text(200, "GET /load/_export", "").lines().map(read).collect();
    assert_eq!(searchable, found.len());
    found
}

#[test]
fn every_acknowledged_write_outlasts_kill_9() {
    let kills = std::env::var("NOSTOS_KILLS").map_or(4, |count| count.parse().unwrap());
    let (data, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(9));
    let mut writers: [_; BATCH_SIZES.len()] = std::array::from_fn(|name| {
        let (acknowledged, unanswered, count) = Default::default();
        Writer { name, random: random.fork(), acknowledged, unanswered, count }
    });
    let mut daemon = Daemon::start(data.path());
    daemon.json(200, "PUT /load", r#"{"settings": {"refresh_interval": "50ms"}}"#);
    for _ in 0..kills {
        let address = daemon.address.clone();
        thread::scope(|scope| {
            for writer in &mut writers {
                scope.spawn(|| writer.write_until_killed(&Client::new(&address)));
            }
            // Flushes and merges come often, so that kills land in them too.
            scope.spawn(|| {
                let (client, chores) = (Client::new(&address), ["_flush", "_flush", "_forcemerge"]);
                for chore in chores.iter().cycle() {
                    thread::sleep(Duration::from_millis(40));
                    let Ok((status, reply)) = client.try_send(&format!("POST /load/{chore}"), "")
                    else {
                        break;
                    };
                    assert_eq!(status, 200, "{reply}");
                }
            });
            thread::sleep(Duration::from_millis(random.u64(20..500)));
            drop(daemon);
        });
        daemon = Daemon::start(data.path());
        let mut found = read_all(&daemon);
        writers.iter_mut().for_each(|writer| writer.check(&mut found));
        assert_eq!(found, BTreeMap::new());
    }
    daemon.json(200, "POST /load/_verify", "");
    let count: usize = writers.iter().map(|writer| writer.count).sum();
    assert!(count > 0);
    println!("{kills} kills, {count} acknowledged writes");
}
