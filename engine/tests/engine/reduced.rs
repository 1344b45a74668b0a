//! A field with a projection answers as one that was given the projected vectors.

use std::sync::Arc;

use fastrand::Rng;
use nostos_engine::disk::{Disk, SystemDisk};
use nostos_engine::replica::{Download, Replica};
use nostos_engine::{Index, IndexOptions, Knn, Mapping, Operation, Projection, Query, Snapshot};
use nostos_oracle::Oracle;
use serde_json::{Value, json};

fn mapping(dims: usize) -> Mapping {
    let field = json!({"type": "dense_vector", "dims": dims});
    Mapping::parse(&json!({"mappings": {"properties": {"v": field}}})).unwrap()
}

/// It adds the first two of five elements, takes the next two as they are, and drops the last.
fn reduced() -> Mapping {
    let matrix = [[1., 0., 0.], [1., 0., 0.], [0., 1., 0.], [0., 0., 1.], [0.; 3]];
    let projection = Projection::new("sum", 3, matrix.as_flattened(), &[]).unwrap();
    assert!(mapping(4).with_projection("v", projection.clone()).is_err());
    mapping(5).with_projection("v", projection).unwrap()
}

fn vectors(rng: &mut Rng) -> (Vec<f32>, Vec<f32>) {
    let long = Vec::from_iter((0..5).map(|_| rng.f32() - 0.5));
    (vec![long[0] + long[1], long[2], long[3]], long)
}

fn check(oracle: &Oracle, snapshot: &Snapshot, rng: &mut Rng) {
    snapshot.verify().unwrap();
    let options = nostos_engine::SearchOptions::top(7);
    for _ in 0..20 {
        let (short, long) = vectors(rng);
        let [short, long] = [short, long].map(|vector| Knn::new("v", vector, 7));
        let found = snapshot.nearest_batch(&[&short, &long], &options).unwrap();
        assert_eq!(found, vec![snapshot.nearest(&long, &options).unwrap(); 2]);
        oracle.check(snapshot, &Query::from(short), &[7]);
    }
    assert_eq!(
        snapshot.nearest(&Knn::new("v", vec![0., 0., 0., 0., 1.], 7), &options).unwrap(),
        []
    );
}

#[test]
fn through_the_log_merges_and_a_replicas_download() {
    let (scratch, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let [folder, download, copy] =
        ["index", "download", "copy"].map(|name| scratch.path().join(name));
    let (index, mut oracle) = (
        Index::create(&folder, reduced(), IndexOptions::default()).unwrap(),
        Oracle::new(mapping(3)),
    );
    let put = |id: &str, source: Value| index.write(&[Operation::put(id, &source.to_string())]);
    for number in 0..60 {
        let (id, (short, long)) = ((number % 50).to_string(), vectors(&mut rng));
        oracle.put(&id, &json!({"v": short}).to_string());
        put(&id, json!({"v": if number % 3 == 0 { short } else { long }})).unwrap()[0]
            .as_ref()
            .unwrap();
        (number == 30).then(|| index.flush().unwrap());
    }
    let refusal = put("odd", json!({"v": [1, 2]})).unwrap().remove(0).unwrap_err().to_string();
    assert!(refusal.contains("5, or 3 reduced"), "{refusal}");
    put("unseen", json!({"v": [0, 0, 0, 0, 2]})).unwrap()[0].as_ref().unwrap();
    let logged = Snapshot::open(&folder).unwrap();
    check(&oracle, &logged, &mut rng);
    let unseen = logged.source(logged.find("unseen").unwrap().unwrap()).unwrap();
    assert_eq!(unseen.as_deref(), Some(r#"{"v":[0,0,0,0,2]}"#));
    index.compact(1, |_| true).unwrap();
    index.close().unwrap();

    Replica::adopt(&folder, IndexOptions::default(), |_| json!(1)).unwrap();
    let offer = Replica::open(&folder, IndexOptions::default()).unwrap().offer().unwrap();
    let disk: Arc<dyn Disk> = Arc::new(SystemDisk::default());
    let mut download = Download::new(disk, &download, &offer.listing, None).unwrap();
    while let Some((file, offset)) = download.next() {
        download.write(&offer.read(file, offset, 4096).unwrap()).unwrap();
    }
    let sent = serde_json::from_value(serde_json::to_value(reduced()).unwrap()).unwrap();
    Download::combine(vec![download], sent, &copy).unwrap();
    check(&oracle, &Snapshot::open(&copy).unwrap(), &mut rng);
}
