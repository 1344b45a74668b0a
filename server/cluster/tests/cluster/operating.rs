//! What an operator does, and what the storms cannot judge.

use std::path::Path;
use std::time::Duration;

use nostos_engine::disk::Disk;
use nostos_engine::{Index, Mapping, Operation};
use nostos_oracle::disk::Fault;
use serde_json::json;
use tokio::time::Instant;

use crate::faults::Moment;
use crate::history::Deed;
use crate::node::DATA;
use crate::seeds::{chosen, pass, tally};
use crate::verdict::documents;
use crate::workload::{INDEX, index, source};
use crate::world::{MS, World, mapping};

impl World {
    /// Writes new documents, which has to succeed.
    fn fill(&mut self, number: usize, count: usize) {
        let (client, writes) = (self.workload.client.clone(), self.workload.fresh(count, true));
        assert_eq!(self.ask(number, async |it| client.write(it, writes).await), Some(true));
    }

    fn lose_for_good(&mut self, number: usize) {
        self.crash(number, Fault::PowerLoss);
        (self.nodes[number].is_employed, self.nodes[number].is_leaving) = (false, true);
    }
}

#[test]
fn requests_outlast_the_death_of_a_leader() {
    pass(chosen(0..6), |seed| {
        let mut world = World::new(seed).with_cluster(3, json!({"number_of_shards": 3}));
        world.settle();
        world.fill(0, 10);
        let status = world.ask(0, async |it| it.status().await).unwrap();
        let index = status.meta.index(INDEX).unwrap();
        let groups = [status.meta_group(), status.column(index, &index.columns[0])];
        let leader = groups[seed as usize % 2].leader.unwrap().id.node;
        let victim = world.those(|it| it.cluster().is_some_and(|it| it.node() == leader))[0];
        let pause = world.rng.u32(..250);
        world.wait(pause * MS);
        world.crash(victim, Fault::PowerLoss);

        let (client, writes) = (world.workload.client.clone(), world.workload.fresh(12, false));
        let searcher = client.clone();
        let mut searched =
            world.nodes[(victim + 1) % 3].spawn(async |it| searcher.search(it).await);
        let taken = world.ask((victim + 2) % 3, async |cluster| {
            let start = Instant::now();
            assert!(client.write(cluster, writes).await);
            start.elapsed()
        });
        tally("milliseconds until a write is answered", taken.unwrap().as_millis());
        assert!(taken.unwrap() < Duration::from_secs(3), "the write takes {taken:?}");
        assert!(world.watch(3000 * MS, |_| searched.try_recv().ok()).unwrap().is_some());
        world.heal();
        world.judge();
    });
}

#[test]
fn a_cluster_that_has_lost_its_majority_goes_on_after_a_recovery() {
    pass(chosen(0..8), |seed| {
        let (size, replicas) = if seed % 4 == 3 { (5, 3) } else { (3, 1) };
        let settings = json!({"number_of_replicas": replicas, "split_size": "100b"});
        let mut world = World::new(seed).with_cluster(size, settings);
        world.settle();
        world.fill(0, 10);
        let refusal = world.ask(0, async |it| it.recover().await).unwrap().unwrap_err();
        assert!(refusal.reason.contains("nothing to recover"), "{refusal}");
        // All nodes have the writes by now, so none may be lost.
        world.wait(500 * MS);
        let moment = if seed % 2 == 0 { Moment::Split } else { Moment::Any };
        let survivor = world.provoke(moment).unwrap_or(seed as usize % size);
        let lost = size / 2 + 1;
        (1..=lost).for_each(|offset| world.lose_for_good((survivor + offset) % size));
        world.wait(2000 * MS);

        let recovery = world.ask(survivor, async |it| it.recover().await).unwrap().unwrap();
        assert_eq!((recovery.removed.len(), recovery.lost.len()), (lost, 0));
        world.settle();
        world.fill(survivor, 1);
        (0..2).for_each(|_| _ = world.add_node());
        assert!(world.judge().len() > 10);
    });
}

#[test]
fn a_lone_node_keeps_its_index_wherever_its_adoption_is_cut_short() {
    pass(chosen(0..16), |seed| {
        let mut world = World::new(seed);
        let (folder, options) = (Path::new(DATA).join(INDEX), world.nodes[0].options());
        options.disk.create_folder(DATA.as_ref()).unwrap();
        let index = Index::create(&folder, mapping(json!({})), options).unwrap();
        // The second half is in the log alone.
        for (number, (id, write)) in world.workload.fresh(10, true).into_iter().enumerate() {
            let mut history = world.workload.client.0.borrow_mut();
            let (start, source) = (history.stamp(), source(write.value.unwrap()));
            let outcome = index.write(&[Operation::put(&id, &source)]).unwrap().remove(0).unwrap();
            history.add(&id, start, Deed::Wrote(write, outcome));
            if number == 4 {
                index.flush().unwrap();
            }
        }
        drop(index);
        world.nodes[0].disk.fail_after(seed * 11 % 160, Fault::Kill);
        world.add_node();
        world.wait(1000 * MS);
        world.heal();
        world.wait(2000 * MS);
        assert_eq!(world.nodes[0].list(DATA.as_ref()).len(), 1, "the folder has moved");
        (0..2).for_each(|_| _ = world.add_node());
        assert_eq!(world.judge().len(), 10 + 3);
    });
}

#[test]
fn a_backup_of_several_columns_is_one_ordinary_index() {
    pass(chosen(0..3), |seed| {
        let settings = json!({"number_of_shards": 3, "split_size": "100b"});
        let mut world = World::new(seed).with_cluster(5, settings);
        world.workload.is_running = true;
        world.fill(1, 30);
        world.wait(2000 * MS);
        let mut expected = world.judge();
        let splitter = world.provoke(Moment::Split).unwrap_or(0);
        let back_up = async |cluster: std::sync::Arc<nostos_cluster::Cluster>| {
            cluster.back_up(&*index(&cluster).await?, "/backups/one".as_ref()).await
        };
        world.nodes[splitter].disk.create_folder("/backups".as_ref()).unwrap();
        world.ask(splitter, back_up).unwrap().unwrap();

        let copied = documents(&world.nodes[splitter], "/backups/one".as_ref());
        let all = world.judge();
        assert!(copied.iter().all(|(id, found)| all[id] == *found));
        expected.retain(|id, _| !copied.contains_key(id));
        assert!(expected.is_empty(), "the backup lacks {expected:?}");
        let node = &world.nodes[splitter];
        assert_eq!(node.list("/backups".as_ref()).len(), 1);
        let index = Index::open("/backups/one", node.options()).unwrap();
        let outcome = index.write(&[Operation::put("new", "{}")]).unwrap().remove(0).unwrap();
        assert!(copied.values().all(|found| found.seq_no < outcome.seq_no));
    });
}

#[test]
fn a_first_node_with_a_wiped_disk_founds_no_second_cluster() {
    pass(chosen(0..8), |seed| {
        let mut world = World::new(seed).with_cluster(3, json!({"number_of_shards": 2}));
        world.settle();
        world.fill(0, 10);
        world.wipe(0);
        world.nodes[0].join.clear();
        world.wait(seed as u32 % 4 * 300 * MS);
        world.start(0);
        assert_eq!(world.judge().len(), 10 + 3);
    });
}

#[test]
fn a_transfer_that_is_cut_off_resumes_within_its_file() {
    pass(chosen(0..1), |seed| {
        let mut world = World::new(seed).with_cluster(1, json!({}));
        let noise: String = (0..6 << 20).map(|_| world.rng.alphanumeric()).collect();
        world.ask(0, async move |cluster| {
            let mapping = Mapping::parse(&json!({"mappings": {"dynamic": false}})).unwrap();
            cluster.create_index("large", &mapping).await.unwrap();
            let (large, source) = (cluster.meta().indexes["large"].clone(), json!({"a": noise}));
            cluster.write(&large, &[Operation::put("a", &source.to_string())], true).await.unwrap();
        });
        world.do_chore(nostos_cluster::Chore::Flush).unwrap();
        let node = &world.nodes[0];
        let size = node.replica_folders().into_iter().flat_map(|folder| {
            let segments = node.list(&folder).into_iter().filter(|name| name.ends_with(".seg"));
            segments.map(move |name| node.disk.read(&folder.join(name)).unwrap().len() as u64)
        });
        let size: u64 = size.sum();
        let fetched = |it: &World| it.nodes[1].cluster().map_or(0, |it| it.transferred_bytes());
        world.add_node();
        world.watch(5000 * MS, |it| (fetched(it) > size / 2).then_some(())).unwrap();
        world.sim.partition("n0", "n1");
        world.wait(5000 * MS);
        assert!(fetched(&world) < size);
        world.heal();
        world.judge();
        assert!((size..size + (1 << 20)).contains(&fetched(&world)));
    });
}
