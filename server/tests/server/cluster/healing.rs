//! Nodes that die, lose their disks or find damage.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::{Cluster, create_shop, eventually, load};

fn transferred(cluster: &Cluster, node: usize) -> u64 {
    let page = cluster[node].text(200, "GET /metrics", "");
    let line = page.lines().find_map(|line| line.strip_prefix("nostos_transferred_bytes_total "));
    line.unwrap().parse().unwrap()
}

#[test]
fn a_node_that_was_away_catches_up_from_the_log_before_it_answers() {
    let mut cluster = Cluster::of(3, &["--replace-after", "600"]);
    create_shop(&cluster[0], json!({}));
    load(&cluster[0], 0..50);
    for (away, left) in (0..3).zip((47..50).rev()) {
        cluster.kill(away);
        let other = &cluster[(away + 1) % 3];
        other.json(200, &format!("DELETE /shop/_doc/{away}?refresh"), "");
        other.json(200, "POST /shop/_forcemerge", "");
        cluster.start(away);
        cluster[away].json(404, &format!("GET /shop/_doc/{away}"), "");
        cluster.expect_count(left);
        cluster.await_green();
        // Later, the leader may be a node that has restarted and dropped its old log.
        assert!(away > 0 || transferred(&cluster, away) == 0);
    }
}

#[test]
fn a_node_that_stays_away_is_replaced_and_a_wiped_one_is_new() {
    let mut cluster = Cluster::of(4, &["--replace-after", "2"]);
    create_shop(&cluster[0], json!({ "number_of_shards": 4 }));
    load(&cluster[1], 0..100);
    cluster.kill(0);
    load(&cluster[2], 100..120);
    cluster.await_green();
    let shards = cluster.shards();
    assert!(shards.len() == 12 && shards.iter().all(|copy| copy["node"] != cluster.peers[0]));
    cluster[1].json(200, "POST /shop/_flush", "");
    // The first node has no --join, and has to be found by the others.
    fs::remove_dir_all(cluster.data(0)).unwrap();
    cluster.start(0);
    cluster.await_green();
    assert!(transferred(&cluster, 0) > 0);
    cluster.expect_count(120);
}

#[test]
fn all_nodes_restart_at_new_addresses() {
    let mut cluster = Cluster::of(3, &[]);
    create_shop(&cluster[0], json!({ "number_of_shards": 2 }));
    load(&cluster[1], 0..30);
    (0..3).for_each(|node| cluster.kill(node));
    cluster.peers.fill("127.0.0.1:0".into());
    (0..3).for_each(|node| cluster.start(node));
    cluster.await_green();
    cluster.expect_count(30);
}

/// The largest of a node's files whose names end so, which is the shard's.
fn largest(cluster: &Cluster, node: usize, end: &str) -> PathBuf {
    let paths = |folder| fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
    let replicas = paths(cluster.data(node).join("_cluster"));
    let shards =
        replicas.filter(|it| !it.file_name().unwrap().to_str().unwrap().starts_with("000000"));
    let files = shards.flat_map(paths).filter(|path| path.to_str().unwrap().ends_with(end));
    files.max_by_key(|path| path.metadata().unwrap().len()).unwrap()
}

#[test]
fn a_damaged_replica_is_rebuilt_from_a_sibling() {
    let mut cluster = Cluster::of(3, &[]);
    create_shop(&cluster[0], json!({}));
    load(&cluster[0], 0..500);
    let search = |cluster: &Cluster, node: usize| {
        cluster[node].json(200, "GET /shop/_search?q=red&size=500&filter_path=hits", "")
    };
    let expected = search(&cluster, 0);
    for (node, end) in [".seg", "manifest", "vote"].into_iter().enumerate() {
        cluster[node].json(200, "POST /shop/_flush", "");
        cluster.kill(node);
        let path = largest(&cluster, node, end);
        let mut bytes = fs::read(&path).unwrap();
        let middle = bytes.len() / 3;
        bytes[middle] ^= 1;
        fs::write(&path, bytes).unwrap();
        cluster.start(node);
        assert!(search(&cluster, node) == expected);
        eventually("the replica is rebuilt", || {
            let is_sound = cluster[node].try_send("POST /shop/_verify", "").unwrap().0 == 200;
            is_sound && transferred(&cluster, node) > 0
        });
        cluster.await_green();
    }
    cluster.expect_count(500);
}
