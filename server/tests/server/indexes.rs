use crate::daemon::{BOOKS, Daemon, build};

#[test]
fn an_index_built_while_the_daemon_runs_is_served() {
    let (mut daemon, data) = Daemon::with_books();
    assert_eq!(
        daemon.json(404, "GET /new/_search", "")["error"]["type"],
        "index_not_found_exception"
    );
    build(&data.path().join("new"), r#"{"id": 7}"#);
    assert_eq!(daemon.ids("GET /new/_search", ""), "7");
    assert!(daemon.terminate().success());
}

#[test]
fn no_name_is_hidden_or_leaves_the_folder() {
    let root = tempfile::tempdir().unwrap();
    for folder in ["outside", "data/.hidden", "data/group/inner"] {
        build(&root.path().join(folder), BOOKS);
    }
    let daemon = Daemon::start(&root.path().join("data"));
    let absolute = root.path().join("outside").to_str().unwrap().replace('/', "%2F");
    for name in
        ["..%2Foutside", ".hidden", "group%2Finner", "%2E%2E", "a%00", &absolute, &"x".repeat(300)]
    {
        daemon.json(404, &format!("GET /{name}/_search"), "");
    }
}

#[test]
fn a_damaged_index_fails_alone() {
    let data = tempfile::tempdir().unwrap();
    for (name, file) in [("one", "manifest"), ("two", "000001.seg")] {
        build(&data.path().join(name), BOOKS);
        let path = data.path().join(name).join(file);
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[20] ^= 1;
        std::fs::write(path, bytes).unwrap();
    }
    build(&data.path().join("books"), BOOKS);
    let daemon = Daemon::start(data.path());
    for name in ["one", "two"] {
        let reply = daemon.json(500, &format!("GET /{name}/_search?q=whale"), "");
        assert_eq!(reply["error"]["type"], "corrupt_index_exception");
    }
    assert_eq!(daemon.ids("GET /books/_search?q=squid", ""), "b");
}
