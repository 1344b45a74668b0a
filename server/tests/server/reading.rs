//! The ways of reading an index beyond memory, where the system allows the daemon less.
#![cfg(target_os = "linux")]

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::daemon::{Daemon, build};

const PROGRAM: &str = env!("CARGO_BIN_EXE_nostosd");
/// The same on every architecture.
const IO_URING_SETUP: i64 = 425;
const EPERM: u32 = 1;
const NOBODY: u32 = 65_534;
const SMALL_MEMORY: &str = "--memory=64KB";

/// An index that is many times [`SMALL_MEMORY`], and the hits that it gives when it is mapped.
fn indexed() -> (TempDir, Value) {
    let (scratch, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let line = |id| {
        let words: Vec<_> = (0..40).map(|_| format!("w{}", rng.u32(..500))).collect();
        format!("{}\n", json!({"id": id, "text": words.join(" ")}))
    };
    build(&scratch.path().join("data/words"), &(0..3000).map(line).collect::<String>());
    let (hits, reads) = search(&Daemon::start(&scratch.path().join("data")));
    assert_eq!(reads, 0);
    (scratch, hits)
}

fn search(daemon: &Daemon) -> (Value, u64) {
    let mut reply = daemon.json(200, "GET /words/_search?q=w1+w2+w3&profile=true", "");
    (reply["hits"].take(), reply["profile"]["io"]["reads"].as_u64().unwrap())
}

/// Runs `start` on a thread that, like the processes that it starts, is refused io_uring, as under
/// Docker's default profile.
fn without_io_uring<T: Send>(start: impl FnOnce() -> T + Send) -> T {
    let (rules, arch) = ([(IO_URING_SETUP, Vec::new())].into(), std::env::consts::ARCH);
    let refusal = SeccompAction::Errno(EPERM);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, arch.try_into().unwrap());
    let filter: BpfProgram = filter.unwrap().try_into().unwrap();
    let filtered = || {
        seccompiler::apply_filter(&filter).unwrap();
        start()
    };
    std::thread::scope(|scope| scope.spawn(filtered).join().unwrap())
}

#[test]
fn where_io_uring_is_forbidden_auto_uses_pread_and_says_so_once() {
    let (scratch, expected) = indexed();
    let data = scratch.path().join("data");
    let forced = || {
        Command::new(PROGRAM)
            .args(["--io=uring", "--listen=127.0.0.1:0", "--data"])
            .arg(&data)
            .output()
    };
    let forced = without_io_uring(forced).unwrap();
    let message = String::from_utf8_lossy(&forced.stderr);
    assert!(!forced.status.success() && message.contains("io_uring is not available"), "{message}");

    let daemon = without_io_uring(|| Daemon::start_with(&data, &[SMALL_MEMORY]));
    for _ in 0..3 {
        let (hits, reads) = search(&daemon);
        assert!(hits == expected && reads > 0);
    }
    let log = daemon.log.lock().unwrap();
    assert_eq!(log.iter().filter(|line| line.contains("read with pread")).count(), 1, "{log:?}");
}

#[test]
fn an_ordinary_user_who_may_lock_no_memory_reads_and_writes_beyond_memory() {
    let (scratch, expected) = indexed();
    let (mut command, mut program) = (Command::new("sh"), Path::new(PROGRAM).to_owned());
    if rustix::process::geteuid().is_root() {
        // The folder of the build may be closed to others.
        program = scratch.path().join("nostosd");
        assert!(Command::new("cp").arg(PROGRAM).arg(&program).status().unwrap().success());
        let chown =
            Command::new("chown").args(["-R", &NOBODY.to_string()]).arg(scratch.path()).status();
        assert!(chown.unwrap().success());
        command.uid(NOBODY).gid(NOBODY);
    }
    command.args(["-c", r#"ulimit -l 0 && exec "$@""#, "sh"]).arg(program);
    let daemon = Daemon::launch(&mut command, &scratch.path().join("data"), &[SMALL_MEMORY]);
    let (hits, reads) = search(&daemon);
    assert!(hits == expected && reads > 0);
    daemon.json(200, "PUT /words/_doc/7?refresh=true", r#"{"text": "unheard"}"#);
    daemon.json(200, "POST /words/_forcemerge?max_num_segments=1", "");
    assert_eq!(daemon.ids("GET /words/_search?q=unheard", ""), "7");
}
