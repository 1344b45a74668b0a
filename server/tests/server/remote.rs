//! `idxtool`'s commands, given a URL.

use std::path::Path;

use idxtool::{Location, Options};
use serde_json::Value;

use crate::daemon::{BOOKS, Daemon};

fn export(location: &Location) -> Vec<String> {
    let mut bytes = Vec::new();
    let collect = |lines: &[u8]| {
        bytes.extend(lines);
        Ok(())
    };
    location.export(collect).unwrap();
    let mut lines: Vec<_> = String::from_utf8(bytes).unwrap().lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn a_url_does_what_a_folder_does() {
    let ((daemon, data), scratch) = (Daemon::with_books(), tempfile::tempdir().unwrap());
    let input = |name: &str, lines: &str| {
        std::fs::write(scratch.path().join(name), lines).unwrap();
        [scratch.path().join(name)]
    };
    let first = input("first", BOOKS);
    let more =
        "{\"id\": \"a\"}\n{\"_id\": \"x\", \"id\": {}}\n{\"_id\": \"é/\\\"\", \"text\": \"sea\"}\n";
    let more = input("more", more);
    let url = format!("http://{}/shelf/", daemon.address);
    let [by_url, by_folder] = [Path::new(&url), &scratch.path().join("shelf")].map(|place| {
        let (location, observer) = (Location::parse(place).unwrap(), Options::default().observer);
        assert!(location.search("").is_err());
        let built = location.build(&first, Options::default()).unwrap();
        assert!(location.build(&more, Options::default()).is_err());
        let added = location.add(&more, Options::default()).unwrap();
        assert_eq!((added.documents, added.repeated, added.rejected), (1, 1, 1));
        assert_eq!(location.delete(&["b".into(), "z".into()], observer).unwrap(), [true, false]);
        location.compact(observer).unwrap();
        assert_eq!(location.verify().unwrap(), 3);
        let found = location.search(r#"{"query": {"match": {"text": "sea"}}}"#).unwrap();
        let hits = serde_json::from_slice::<Value>(&found).unwrap()["hits"].take();
        assert_eq!(hits["total"]["value"], 2);
        (built, hits, location.inspect(Some("text:sea")).unwrap(), export(&location))
    });
    assert_eq!(by_url, by_folder);

    let served = Location::parse(&data.path().join("shelf")).unwrap();
    assert_eq!(export(&served), by_url.3);
    assert!(served.add(&more, Options::default()).unwrap_err().to_string().contains("URL"));
}

#[test]
fn an_export_that_meets_damage_fails() {
    let (daemon, data) = Daemon::with_books();
    let mut random = fastrand::Rng::with_seed(1);
    let line =
        |_| format!("{{\"n\": [{}]}}\n", [(); 30].map(|()| random.u64(..).to_string()).join(","));
    crate::daemon::build(&data.path().join("big"), &(0..2000).map(line).collect::<String>());
    let path = data.path().join("big/000001.seg");
    let mut bytes = std::fs::read(&path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(path, bytes).unwrap();
    let location = Location::parse(format!("http://{}/big", daemon.address).as_ref()).unwrap();
    assert!(location.export(|_| Ok(())).is_err());
    assert!(location.verify().unwrap_err().to_string().contains("000001.seg"));
}
