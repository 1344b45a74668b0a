//! Every degree of parallelism and every way of reading gives the same answer.

use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;

use nostos_engine::disk::{BudgetedDisk, IoMode};
use nostos_engine::{
    Aggregation, AggregationKind, Answer, DocRef, Error, Executor, Index, IndexOptions, Input,
    InstructionSet, Mapping, Operation, Pattern, Profile, Query, Result, SearchOptions, Selection,
    Snapshot, Sort, SortBy, checkpoint,
};
use nostos_oracle::random;
use nostos_oracle::values::random as values;
use serde_json::json;

use crate::built::{Built, documents};

pub fn on<T: Send + 'static>(
    executor: &Executor,
    timeout: Option<Duration>,
    job: impl FnOnce() -> T + Send + 'static,
) -> T {
    let (sender, receiver) = channel();
    let _job = executor.submit(timeout, move || sender.send(job()).unwrap()).unwrap();
    receiver.recv().unwrap()
}

/// The modes that this system allows.
pub fn disks(memory_bytes: u64) -> impl Iterator<Item = BudgetedDisk> {
    let modes = [IoMode::Mmap, IoMode::Auto, IoMode::Uring, IoMode::Pread];
    modes.into_iter().filter_map(move |mode| BudgetedDisk::new(mode, memory_bytes).ok())
}

/// An answer, with its first ids and sources.
type Fetched = (Answer, Vec<(String, Option<String>)>);

fn fetched(snapshot: &Snapshot, query: &Query, options: &SearchOptions) -> Result<Fetched> {
    let answer = snapshot.search(query, options)?;
    let docs = answer.hits.iter().take(10).map(|hit| hit.doc);
    snapshot.prefetch(docs.clone(), true)?;
    let documents =
        docs.map(|doc| Ok((snapshot.id(doc)?, snapshot.source(doc)?))).collect::<Result<_>>()?;
    Ok((answer, documents))
}

/// Several chunks with long lists, and small segments that replace some of their documents.
fn fragmented() -> Built {
    let built = Built::new(random::mapping(), &documents(30, 16_000, 500), usize::MAX);
    let mut options = IndexOptions::default();
    options.background = false;
    let index = Index::open(&built.folder, options).unwrap();
    for batch in documents(31, 3000, 30).chunks(1000) {
        index
            .write(&batch.iter().map(|(id, source)| Operation::put(id, source)).collect::<Vec<_>>())
            .unwrap();
        index.flush().unwrap();
    }
    built
}

#[test]
fn degrees_and_ways_of_reading_agree_within_the_memory() {
    const MEMORY_BYTES: u64 = 1 << 20;
    let (built, executor, mut rng) =
        (fragmented(), Executor::new(4).unwrap(), fastrand::Rng::with_seed(30));
    let plain = Snapshot::open(&built.folder).unwrap();
    let cases = (0..120).map(|case| {
        let mut options = SearchOptions::top([10, 0, 1, 500][case % 4]);
        (options.count_up_to, options.exhaustive) =
            ([None, Some(u64::MAX), Some(900)][case % 3], case % 7 == 0);
        let query = random::query(&mut rng, 2);
        (fetched(&plain, &query, &options).unwrap(), query, options)
    });
    let cases: Arc<[_]> = cases.collect();
    for (number, disk) in disks(MEMORY_BYTES).enumerate() {
        let snapshot = Arc::new(Snapshot::open_on(&disk, &built.folder).unwrap());
        let run = |threads| {
            let (snapshot, cases) = (snapshot.clone(), cases.clone());
            let mut totals = Profile::default();
            for case in 0..cases.len() {
                let (snapshot, (expected, query, mut options)) =
                    (snapshot.clone(), cases[case].clone());
                options.threads = threads;
                let (found, profile) = on(&executor, None, move || {
                    Profile::of(|| fetched(&snapshot, &query, &options).unwrap())
                });
                assert_eq!(found, expected, "{:?} with {options:?}", cases[case].1);
                (totals.threads, totals.reads) =
                    (totals.threads.max(profile.threads), totals.reads + profile.reads);
            }
            totals
        };
        // Two at a time, so that one's pages are evicted while the other runs.
        let (alone, shared) = std::thread::scope(|scope| {
            let alone = scope.spawn(|| [run(Some(1)), run(None)]);
            let shared = [run(Some(2)), run(Some(4))];
            (alone.join().unwrap(), shared)
        });
        assert_eq!((alone[0].threads, alone[0].reads > 0), (1, number > 0));
        assert!(shared[0].threads <= 2 && shared[0].threads.max(shared[1].threads) > 1);
        on(&executor, None, move || drop(snapshot.search(&Query::All, &SearchOptions::top(1))));
        assert!(disk.used_bytes() <= 2 * MEMORY_BYTES, "{} bytes are in use", disk.used_bytes());
    }
}

/// Documents with values and a few rare words. A static rank cuts them into many short chunks.
fn with_values(rng: &mut fastrand::Rng) -> Built {
    let mut body = values::mapping().to_json();
    body["settings"]["static_rank"] = json!({"field": "tier", "weight": 0.05});
    body["mappings"]["properties"]["tier"] = json!({"type": "float"});
    body["mappings"]["properties"]["code"] = json!({"type": "text"});
    let mut document = |id: usize| {
        let own =
            json!({"tier": 1 << (id % 10), "code": format!("r{:x}", rng.u64(..))}).to_string();
        let rest = values::document(rng);
        let source =
            if rest == "{}" { own } else { format!("{},{}", &own[..own.len() - 1], &rest[1..]) };
        (format!("doc-{id}"), source)
    };
    let built = Built::new(
        Mapping::parse(&body).unwrap(),
        &Vec::from_iter((0..25_000).map(&mut document)),
        usize::MAX,
    );
    let mut options = IndexOptions::default();
    options.background = false;
    let (index, later) =
        (Index::open(&built.folder, options).unwrap(), Vec::from_iter((0..900).map(document)));
    index
        .write(&Vec::from_iter(later.iter().map(|(id, source)| Operation::put(id, source))))
        .unwrap();
    index.close().unwrap();
    built
}

#[test]
fn sorts_aggregations_and_patterns_agree_on_every_degree_and_way_of_reading() {
    let (mut rng, executor) = (fastrand::Rng::with_seed(34), Executor::new(3).unwrap());
    let built = with_values(&mut rng);
    let cases = (0..40).map(|case| {
        let pattern = Pattern::prefix(&format!("r{:x}", rng.u8(..) >> (case % 8)));
        let pattern = Query::Pattern { field: "code".to_owned(), pattern };
        let query = if case % 4 == 0 { pattern } else { values::query(&mut rng) };
        (
            query,
            values::selection(&mut rng),
            values::aggregation(&mut rng, 1),
            [10, 300, 1][case % 3],
        )
    });
    let cases: Arc<[_]> = cases.collect();
    let answers = |snapshot: &Arc<Snapshot>, threads| {
        let (snapshot, cases) = (snapshot.clone(), cases.clone());
        let answer = move |(query, selection, aggregation, limit): &(Query, Selection, _, _)| {
            let mut options = SearchOptions::top(*limit).counted();
            options.threads = threads;
            let (all, set) = (std::slice::from_ref(aggregation), InstructionSet::selected());
            let aggregated = snapshot.aggregate(query, selection.min_score, all, set);
            // Scores that were not asked for are NaN, which only their text finds equal.
            format!("{:?} {aggregated:?}", snapshot.select(query, selection, &options).unwrap())
        };
        on(&executor, None, move || Profile::of(|| Vec::from_iter(cases.iter().map(answer))))
    };
    let (expected, _) = answers(&Snapshot::open(&built.folder).unwrap().into(), Some(1));
    for (number, disk) in disks(0).enumerate() {
        let snapshot = Arc::new(Snapshot::open_on(&disk, &built.folder).unwrap());
        for threads in [Some(1), Some(3), None] {
            let (found, profile) = answers(&snapshot, threads);
            (0..cases.len()).for_each(|at| assert_eq!(found[at], expected[at], "{:?}", cases[at]));
            assert_eq!(profile.reads > 0, number > 0);
            assert!(threads != Some(3) || profile.threads > 1);
        }
    }

    // From an empty cache, each kind reads in a few long runs.
    let batches = |work: &dyn Fn(&Snapshot)| {
        let disk = BudgetedDisk::new(IoMode::Pread, 64 << 20).unwrap();
        let snapshot = Snapshot::open_on(&disk, &built.folder).unwrap();
        let (_, profile) = Profile::of(|| work(&snapshot));
        assert!(profile.batches * 2 * 4096 < profile.bytes, "{profile:?}");
    };
    let pattern = Query::Pattern { field: "code".to_owned(), pattern: Pattern::prefix("r") };
    batches(&|snapshot| drop(snapshot.search(&pattern, &SearchOptions::top(0).counted()).unwrap()));
    let by_id = Selection::sorted(vec![
        Sort::new(SortBy::Field("stock".to_owned())),
        Sort::new(SortBy::Id),
    ]);
    batches(&|snapshot| {
        drop(snapshot.select(&Query::All, &by_id, &SearchOptions::top(300)).unwrap())
    });
    let stats = ["stock", "price"].map(|field| Aggregation {
        kind: AggregationKind::Stats(Input { field: field.to_owned(), missing: None }),
        children: Vec::new(),
    });
    batches(&|snapshot| {
        drop(snapshot.aggregate(&Query::All, None, &stats, InstructionSet::selected()).unwrap())
    });
}

#[test]
fn a_scan_leaves_what_is_used_often_in_the_cache() {
    let documents = documents(32, 6000, 300);
    let built = Built::new(random::mapping(), &documents, usize::MAX);
    let snapshot =
        Snapshot::open_on(&BudgetedDisk::new(IoMode::Pread, 1 << 20).unwrap(), &built.folder)
            .unwrap();
    let docs: Vec<_> =
        documents.iter().map(|(id, _)| built.snapshot.find(id).unwrap().unwrap()).collect();
    let search = || {
        Profile::of(|| {
            fetched(&snapshot, &Query::term("text", "w2"), &SearchOptions::top(10)).unwrap()
        })
        .1
        .reads
    };
    let scan = |docs: &[DocRef]| docs.iter().for_each(|&doc| drop(snapshot.source(doc).unwrap()));
    assert!(search() > 0);
    docs[..1000].chunks(10).for_each(|docs| _ = (scan(docs), search()));
    assert!(Profile::of(|| scan(&docs[1000..])).1.bytes > 2 << 20);
    assert_eq!(search(), 0);
}

#[test]
fn damage_is_found_on_every_way_of_reading() {
    let built = Built::new(random::mapping(), &documents(33, 3000, 30), usize::MAX);
    let (path, copy) = (built.folder.join("000001.seg"), built.folder.join("copy"));
    let mut bytes = std::fs::read(&path).unwrap();
    // The first pages hold sources.
    bytes[5000] ^= 1;
    std::fs::write(&copy, bytes).and_then(|()| std::fs::rename(&copy, &path)).unwrap();
    for disk in disks(0) {
        let snapshot = Snapshot::open_on(&disk, &built.folder).unwrap();
        let hits = snapshot.search(&Query::All, &SearchOptions::top(3000)).unwrap().hits;
        let outcome = hits.iter().try_for_each(|hit| snapshot.source(hit.doc).map(drop));
        assert!(matches!(outcome, Err(Error::Damaged { path: named, .. }) if named == path));
    }
}

#[test]
fn a_search_ends_when_its_time_is_up_or_its_job_is_dropped() {
    let (built, executor) = (Built::of_texts(&[("a", "cat".into())]), Executor::new(1).unwrap());
    let snapshot = Arc::new(Snapshot::open(&built.folder).unwrap());
    let search = move || snapshot.search(&Query::term("text", "cat"), &SearchOptions::top(1));
    assert!(on(&executor, Some(Duration::from_secs(600)), search.clone()).is_ok());
    assert!(matches!(on(&executor, Some(Duration::ZERO), search.clone()), Err(Error::TimedOut)));

    let (sender, receiver) = channel();
    let job = executor
        .submit(None, move || while sender.send(search()).is_ok() && checkpoint().is_ok() {})
        .unwrap();
    assert!(receiver.recv().unwrap().is_ok());
    drop(job);
    assert!(receiver.iter().all(|outcome| matches!(outcome, Ok(_) | Err(Error::Cancelled))));
}

#[test]
fn a_full_queue_refuses_jobs_and_a_panic_costs_no_worker() {
    let (executor, (release, released), (start, started)) =
        (Executor::new(1).unwrap(), channel::<()>(), channel());
    let blocker = executor.submit(None, move || {
        start.send(()).unwrap();
        released.recv().unwrap_err();
        std::panic::resume_unwind(Box::new(()));
    });
    started.recv().unwrap();
    let jobs: Vec<_> = (0..1000).map(|_| executor.submit(None, || ())).collect();
    assert!(jobs[..512].iter().all(Result::is_ok) && matches!(jobs[512], Err(Error::Busy(_))));
    drop((release, blocker, jobs));
    while executor.waiting() > 0 {
        std::thread::yield_now();
    }
    assert_eq!(on(&executor, None, || 7), 7);
}
