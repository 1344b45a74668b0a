//! What has to hold once the faults are over.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use futures_util::future::join_all;
use nostos_cluster::{Chore, Meta};
use nostos_engine::{Bool, Query, Snapshot, StoredDocument};
use nostos_oracle::Oracle;
use serde_json::json;

use crate::history::Found;
use crate::node::{Node, member_folder};
use crate::workload::{INDEX, found, search, source};
use crate::world::World;

pub type Documents = BTreeMap<String, Found>;

/// The documents of the index or replica in `folder`, whose files have to be sound.
pub fn documents(node: &Node, folder: &Path) -> Documents {
    let (snapshot, mut all) = (Snapshot::open_on(&node.disk, folder).unwrap(), Documents::new());
    snapshot.verify().unwrap();
    let visited = snapshot.for_each_document(|doc, id, source| {
        let (seq_no, version) = (snapshot.seq_no(doc)?, snapshot.version(doc)?);
        let stored = StoredDocument { seq_no, version, source: source.map(str::to_owned) };
        assert!(all.insert(id.to_owned(), found(stored)).is_none(), "{id} is there twice");
        Ok::<(), nostos_engine::Error>(())
    });
    visited.map(|()| all).unwrap()
}

impl World {
    /// Checks all, and returns the documents.
    pub fn judge(&mut self) -> Documents {
        self.workload.is_running = false;
        self.settle();
        self.insist(|world| {
            let mut slots =
                world.nodes.iter().flat_map(|it| &it.process).flat_map(|it| &it.clients);
            let is_idle = slots.all(|slot| Rc::strong_count(slot) == 1);
            is_idle.then_some(()).ok_or("a request never ends".into())
        });
        for number in self.serving() {
            let (client, writes) = (self.workload.client.clone(), self.workload.fresh(1, true));
            let written = self.ask(number, async |cluster| client.write(cluster, writes).await);
            assert_eq!(written, Some(true), "progress: n{number} takes no write");
        }
        let stored = self.insist(|world| {
            world.check_health()?;
            world.do_chore(Chore::Flush)?;
            world.check_folders()?;
            world.read_replicas()
        });
        let got = self.get_all();
        self.workload.client.0.borrow().check().unwrap_or_else(|fault| panic!("{fault}"));
        assert_eq!(stored, got, "the replicas' files differ from what gets find");
        self.serving().into_iter().for_each(|number| self.check_searches(number, &got));
        got
    }

    /// The meta state of some node.
    pub fn meta(&self) -> std::sync::Arc<Meta> {
        self.nodes[self.serving()[0]].cluster().unwrap().meta()
    }

    /// The manifest and the segments of every replica are sound.
    pub fn check_files(&self) -> Result<(), String> {
        for node in self.nodes.iter().filter(|node| node.is_employed) {
            for folder in node.replica_folders() {
                let verified = Snapshot::open_on(&node.disk, &folder).and_then(|it| it.verify());
                verified.map_err(|error| format!("{} keeps its damage: {error}", node.name))?;
            }
        }
        Ok(())
    }

    /// Each node has its identity and one folder for each group that it should have, and no more.
    fn check_folders(&self) -> Result<(), String> {
        let meta = self.meta();
        for node in self.serving().into_iter().map(|number| &self.nodes[number]) {
            let id = node.cluster().unwrap().node();
            let columns = meta.indexes.values().flat_map(|index| &index.columns);
            let groups =
                columns.filter(|it| it.wanted.contains(&id)).map(|it| it.group.to_string());
            let mut expected: Vec<_> = groups.chain(["0".repeat(16), "node".into()]).collect();
            expected.sort();
            let names = node.list(&member_folder());
            if !names.iter().map(|name| name.split('-').next().unwrap()).eq(&expected) {
                return Err(format!("{} has {names:?}, and should have {expected:?}", node.name));
            }
        }
        Ok(())
    }

    /// The documents in the files, on which the replicas of each column have to agree.
    fn read_replicas(&self) -> Result<Documents, String> {
        let mut all = Documents::new();
        for column in &self.meta().index(INDEX).unwrap().columns {
            let mut copies = Vec::new();
            for node in self.serving().into_iter().map(|number| &self.nodes[number]) {
                let names = node.list(&member_folder()).into_iter();
                let names = names.filter(|name| name.starts_with(&column.group.to_string()));
                copies.extend(names.map(|name| documents(node, &member_folder().join(name))));
            }
            copies.dedup();
            if copies.len() != 1 {
                return Err(format!("the replicas of {} differ: {copies:?}", column.group));
            }
            for (id, found) in copies.remove(0) {
                assert!(all.insert(id, found).is_none(), "two columns have {found:?}");
            }
        }
        Ok(all)
    }

    /// Gets every document that was ever written, which ends each one's history.
    fn get_all(&mut self) -> Documents {
        let (client, asked) = (self.workload.client.clone(), self.pick(self.serving()).unwrap());
        let ids: BTreeSet<_> = client.0.borrow().events.keys().cloned().collect();
        let got = self.ask(asked, async move |cluster| {
            let get = |id: &String| client.clone().get(cluster.clone(), id.clone());
            let got = join_all(ids.iter().map(get)).await;
            let got = got.into_iter().map(|got| got.expect("progress: a get fails"));
            ids.into_iter().zip(got).filter_map(|(id, got)| Some((id, got?))).collect()
        });
        got.unwrap()
    }

    /// A node finds the documents, and ranks them as the oracle does, bit for bit.
    fn check_searches(&mut self, number: usize, documents: &Documents) {
        let client = self.workload.client.clone();
        let all = self.ask(number, async |cluster| client.search(cluster).await).unwrap();
        assert_eq!(all.as_ref(), Some(documents), "n{number} finds other documents");

        let mut oracle = Oracle::new((*self.meta().index(INDEX).unwrap().mapping).clone());
        documents.iter().for_each(|(id, found)| oracle.put(id, &source(found.value)));
        let words = [0, 3].map(|first| format!("w{}", first + self.rng.u32(..3)));
        let should = words.iter().map(|word| Query::term("text", word)).collect();
        let expected = oracle.search(&Query::Bool(Bool { should, ..Bool::default() }));
        let query = json!({"match": {"text": words.join(" ")}});
        let hits = self.ask(number, async |it| search(&it, query).await).unwrap().unwrap();
        let hits = hits.iter().map(|hit| {
            (hit["_id"].as_str().unwrap(), hit["_score"].to_string().parse::<f32>().unwrap())
        });
        assert_eq!(hits.collect::<Vec<_>>(), expected, "n{number} ranks {words:?} otherwise");
    }
}
