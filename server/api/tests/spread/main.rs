//! An index that is cut into columns answers as one snapshot of all its documents does.

mod across;
mod grid;
mod random;
mod rounds;

use fastrand::Rng;
use serde_json::json;

use grid::Grid;

/// `NOSTOS_SEEDS` makes the run longer.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("NOSTOS_SEEDS").map_or(20, |count| count.parse().unwrap())
}

/// Documents that were put, replaced and deleted, over several refreshes.
fn random_grid(rng: &mut Rng, columns: usize) -> Grid {
    let grid = Grid::new(&random::index(rng), columns);
    let (ids, used) = ([3, 40, 300, 300][rng.usize(..4)], rng.usize(1..=columns).max(columns - 1));
    let homes: Vec<_> = (0..ids).map(|_| rng.usize(..used)).collect();
    for _ in 0..rng.usize(1..5) {
        for _ in 0..ids / 2 + 1 {
            let id = rng.usize(..ids);
            // The columns' documents differ in length, so that their bounds drift.
            let source = (rng.u8(..6) > 0).then(|| random::document(rng, homes[id]));
            grid.write(homes[id], &id.to_string(), source.as_ref());
        }
        grid.refresh();
    }
    grid
}

#[test]
fn every_reply_is_the_single_snapshots() {
    let (mut asked, mut answered) = (0, 0);
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let grid = random_grid(&mut rng, 1 + seed as usize % 5);
        for _ in 0..150 {
            asked += 1;
            answered += usize::from(grid.check(&random::request(&mut rng)).is_answered);
        }
        for _ in 0..20 {
            let mut body = json!({"query": random::query(&mut rng, 2)});
            if rng.bool() {
                body["min_score"] = json!(rng.f32() * 3.0);
            }
            grid.check_count(&body);
        }
    }
    assert!(answered * 10 > asked * 8, "only {answered} of {asked} requests are valid");
}

#[test]
fn a_fusion_is_the_single_snapshots() {
    let (mut asked, mut answered) = (0, 0);
    for seed in seeds().take(10) {
        let mut rng = Rng::with_seed(seed);
        let grid = random_grid(&mut rng, 1 + seed as usize % 4);
        for _ in 0..25 {
            let body = json!({
                "retriever": random::fusion(&mut rng, 1), "from": rng.u8(..3), "explain": rng.bool(),
                "highlight": {"fields": {"body": {}}}, "aggs": {"tags": {"terms": {"field": "tag"}}},
            });
            asked += 1;
            answered += usize::from(grid.check(&body).is_answered);
        }
    }
    assert!(answered * 10 > asked * 8, "only {answered} of {asked} requests are valid");
}

#[test]
fn a_columns_bounds_hold_under_the_average_length_of_the_index() {
    let (mut rng, grid) = (Rng::with_seed(1), Grid::new(&json!({}), 2));
    for id in 0..3000 {
        // By themselves the short texts are best. Beside far longer ones, the frequent words are.
        let words = if id % 97 == 0 { rng.usize(40..80) } else { rng.usize(1..4) };
        let text: Vec<_> =
            (0..words).map(|_| ["a", "b", "z", "z", "z", "z"][rng.usize(..6)]).collect();
        grid.write(0, &id.to_string(), Some(&json!({"text": text.join(" ")})));
    }
    let best = || {
        grid.refresh();
        ["a", "b", "a b", "+a +b", "\"a b\""].map(|words| {
            let query = json!({"query_string": {"query": words, "default_field": "text"}});
            let body = json!({"query": query, "size": 3, "track_total_hits": false});
            grid.check(&body).reply["hits"]["hits"][0]["_id"].clone()
        })
    };
    let alone = best();
    (0..200)
        .for_each(|id| grid.write(1, &format!("x{id}"), Some(&json!({"text": "z ".repeat(2000)}))));
    assert!(alone.iter().zip(best()).all(|(alone, beside)| *alone != beside));
}

#[test]
fn pages_after_one_another_are_the_single_snapshots() {
    for seed in seeds().take(10) {
        let mut rng = Rng::with_seed(seed);
        let grid = random_grid(&mut rng, 3);
        let sort = json!([random::sort_key(&mut rng), "_doc"]);
        let mut body = json!({"query": random::query(&mut rng, 1), "sort": sort, "size": 17});
        while let Some(last) = grid.check(&body).reply["hits"]["hits"].get(16) {
            body["search_after"] = last["sort"].clone();
        }
    }
}

#[test]
fn the_columns_exports_are_the_single_snapshots() {
    let grid = random_grid(&mut Rng::with_seed(1), 3);
    (0..9000).for_each(|id| grid.write(0, &format!("x{id}"), Some(&json!({"count": id}))));
    grid.refresh();
    assert!(grid.check_export() > 9000);
}
