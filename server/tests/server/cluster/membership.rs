//! Joining, leaving, and going on without a majority.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{Cluster, create_shop, eventually, load};
use crate::daemon::{BOOKS, build};

/// What a daemon that refuses to start says.
fn refusal(data: &Path, flags: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nostosd"));
    let output = command.args(["--listen", "127.0.0.1:0", "--data"]).arg(data).args(flags).output();
    let output = output.unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_start_that_would_mix_or_expose_data_is_refused() {
    let mut cluster = Cluster::of(1, &[]);
    let (other, key) = (cluster.data(1), cluster.data(2));
    let join = ["--peer-listen", "127.0.0.1:0", "--join", &cluster.peers[0]];
    std::fs::write(&key, "a key that the cluster has not").unwrap();
    let keyed = [&join[..], &["--cluster-key-file", key.to_str().unwrap()]].concat();
    assert!(refusal(&other, &keyed).contains("the other end has none"));
    assert!(!other.join("_cluster").exists());
    assert!(refusal(&other, &["--peer-listen", "0.0.0.0:0"]).contains("--cluster-key-file"));
    build(&other.join("books"), BOOKS);
    assert!(refusal(&other, &join).contains("[books]"));
    cluster.kill(0);
    assert!(refusal(&cluster.data(0), &[]).contains("--peer-listen"));
    let inside = idxtool::Location::parse(&cluster.data(0).join("books"));
    assert!(inside.err().unwrap().to_string().contains("belongs to a cluster"));
}

#[test]
fn a_node_is_drained_before_it_is_removed() {
    let mut cluster = Cluster::of(3, &[]);
    create_shop(&cluster[0], json!({ "number_of_shards": 3, "number_of_replicas": 0 }));
    load(&cluster[0], 0..90);
    for (leaving, asked) in [(0, 1), (1, 1)] {
        let line = format!("POST /_cluster/remove/{}?timeout=55s", cluster.peers[leaving]);
        assert_eq!(cluster[asked].json(200, &line, "")["removed"], true);
        assert!(cluster.nodes[leaving].take().unwrap().wait().success());
        cluster.await_green();
        cluster.expect_count(90);
    }
    let last = cluster[2].text(400, &format!("POST /_cluster/remove/{}", cluster.peers[2]), "");
    assert!(last.contains("no other node"));
    cluster[2].json(404, "POST /_cluster/remove/nobody", "");
}

#[test]
fn a_minority_refuses_until_it_is_told_to_recover() {
    let mut cluster = Cluster::of(3, &[]);
    create_shop(&cluster[0], json!({ "number_of_shards": 2 }));
    load(&cluster[0], 0..40);
    // A majority has acknowledged them, which the survivor need not be part of.
    let documents = |copy: &Value| copy["docs"].as_str().unwrap().parse::<u64>().unwrap();
    eventually("all copies have them", || {
        cluster.shards().iter().map(documents).sum::<u64>() == 120
    });
    cluster[2].json(400, "POST /_cluster/recover?accept_data_loss", "");
    (0..2).for_each(|node| cluster.kill(node));
    cluster[2].json(503, "PUT /shop/_doc/1", "{}");
    assert_eq!(cluster[2].json(200, "GET /_cluster/health", "")["status"], "red");
    cluster[2].json(400, "POST /_cluster/recover", "");
    let done = cluster[2].json(200, "POST /_cluster/recover?accept_data_loss", "");
    assert_eq!((&done["recovered_groups"], &done["lost_indices"]), (&json!(3), &json!([])));
    load(&cluster[2], 40..50);
    cluster.add();
    cluster.await_green();
    cluster.expect_count(50);
}
