//! Damage is reported, and never served.

use std::fs;

use nostos_engine::{
    Error, Index, IndexOptions, Operation, Query, Result, SearchOptions, Snapshot,
};
use nostos_oracle::random;

use crate::built::{Built, documents};

fn answers(snapshot: &Snapshot, query: &Query) -> Result<Vec<(String, Option<String>, f32)>> {
    let hits = snapshot.search(query, &SearchOptions::top(5).counted())?.hits;
    hits.iter()
        .map(|hit| Ok((snapshot.id(hit.doc)?, snapshot.source(hit.doc)?, hit.score)))
        .collect()
}

#[test]
fn a_flipped_bit_or_a_cut_anywhere_is_an_error_that_names_the_file() {
    let built = Built::new(random::mapping(), &documents(3, 1500, 30), usize::MAX);
    let (mut rng, copy) = (fastrand::Rng::with_seed(3), tempfile::tempdir().unwrap());
    let queries: Vec<_> = (0..10).map(|_| random::query(&mut rng, 2)).collect();
    let expected: Vec<_> =
        queries.iter().map(|query| answers(&built.snapshot, query).unwrap()).collect();
    let names = ["manifest", "000001.seg", "000001.log"];
    for name in names {
        names.iter().for_each(|name| {
            _ = fs::copy(built.folder.join(name), copy.path().join(name)).unwrap()
        });
        let (path, clean) = (copy.path().join(name), fs::read(built.folder.join(name)).unwrap());
        let names_the_file =
            |error| matches!(error, Error::Damaged { path: named, .. } if named == path);
        for round in 0..400 {
            let mut bytes = clean.clone();
            // The last bytes are the checksums, the trailer and the directory.
            let at = if round < 300 {
                rng.usize(..bytes.len())
            } else {
                bytes.len() - 1 - 3 * (round - 300) % bytes.len()
            };
            if round % 10 == 0 {
                bytes.truncate(at)
            } else {
                bytes[at] ^= 1 << rng.u8(..8)
            }
            fs::write(&path, bytes).unwrap();
            let outcome = Snapshot::open(copy.path()).and_then(|snapshot| {
                for (query, expected) in queries.iter().zip(&expected) {
                    assert!(
                        answers(&snapshot, query)
                            .map_or_else(names_the_file, |found| found == *expected)
                    );
                }
                snapshot.verify()
            });
            assert!(outcome.is_err_and(names_the_file), "byte {at} of {name}");
        }
    }
}

#[test]
fn a_damaged_segment_does_not_keep_the_others_from_merging() {
    let built = Built::new(random::mapping(), &documents(4, 1500, 30), usize::MAX);
    let (path, copy) = (built.folder.join("000001.seg"), built.folder.join("copy"));
    let mut bytes = fs::read(&path).unwrap();
    // The first pages hold sources, which only the merge reads.
    bytes[5000] ^= 1;
    fs::write(&copy, bytes).and_then(|()| fs::rename(&copy, &path)).unwrap();
    let mut options = IndexOptions::default();
    options.background = false;
    let index = Index::open(&built.folder, options).unwrap();
    for id in 0..9 {
        index.write(&[Operation::put(&id.to_string(), "{}")]).and_then(|_| index.flush()).unwrap();
    }
    assert!(matches!(index.maintain(), Err(Error::Damaged { path: named, .. }) if named == path));
    index.maintain().unwrap();
    assert_eq!(index.stats().segments, 2);
    assert!(index.stats().background_error.unwrap().contains("000001.seg"));

    let ids = documents(4, 1500, 30);
    index.write(&Vec::from_iter(ids.iter().map(|(id, _)| Operation::delete(id)))).unwrap();
    index.maintain().and_then(|()| index.verify()).unwrap();
    assert_eq!((index.stats().background_error, index.snapshot().len()), (None, 9));
}

#[test]
fn a_missing_or_foreign_segment_is_damage() {
    let [first, second] =
        [1, 2].map(|seed| Built::new(random::mapping(), &documents(seed, 10, 5), usize::MAX));
    fs::rename(second.folder.join("000001.seg"), first.folder.join("000001.seg")).unwrap();
    for folder in [&first.folder, &second.folder] {
        assert!(
            matches!(Snapshot::open(folder), Err(Error::Damaged { path, .. }) if path.ends_with("000001.seg"))
        );
    }
}

#[test]
fn a_later_format_is_refused_by_its_number() {
    let built = Built::of_texts(&[]);
    let mut bytes = fs::read(built.folder.join("manifest")).unwrap();
    bytes.truncate(bytes.len() - 4);
    bytes[8] = 7;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    fs::write(built.folder.join("manifest"), bytes).unwrap();
    let message = Snapshot::open(&built.folder).err().unwrap().to_string();
    assert!(message.ends_with("has format version 7; this release reads version 1"), "{message}");
}
