//! A machine, and the process that runs on it.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::LocalBoxFuture;
use nostos_api::Result;
use nostos_cluster::{Cluster, Host, Settings, Work, Workers};
use nostos_engine::IndexOptions;
use nostos_engine::disk::Disk;
use nostos_engine::replica::MEMBER_FOLDER;
use nostos_oracle::disk::SimulatedDisk;
use nostos_wire::{BoxFuture, Network, Simulated};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

pub const DATA: &str = "/data";

type Job = Box<dyn FnOnce(Arc<Cluster>) -> LocalBoxFuture<'static, ()>>;

pub struct Node {
    pub name: String,
    pub port: u16,
    pub disk: SimulatedDisk,
    pub join: Vec<String>,
    /// Whether it is started again whenever it is down at the end of a fault.
    pub is_employed: bool,
    pub is_leaving: bool,
    pub process: Option<Process>,
    /// What `turmoil` runs when it next starts the host.
    pub program: Rc<Cell<Option<LocalBoxFuture<'static, ()>>>>,
}

pub struct Process {
    jobs: mpsc::UnboundedSender<Job>,
    pub cluster: Rc<OnceCell<Arc<Cluster>>>,
    pub exit: oneshot::Receiver<Exit>,
    pub threads: Arc<Threads>,
    /// Each request that is under way holds a clone: writes of the first, and reads of the second.
    pub clients: [Rc<()>; 2],
}

#[derive(PartialEq)]
pub enum Exit {
    Failed,
    Removed,
}

/// Does work at once or a little later, so that it overtakes other work as on real threads.
pub struct Threads(Mutex<(Rng, Option<Instant>)>);

impl Threads {
    /// Has no work done for a while.
    pub fn stall(&self, time: Duration) {
        self.0.lock().1 = Some(Instant::now() + time);
    }
}

impl Workers for Threads {
    fn block(&self, work: Work<()>) {
        let due = {
            let (rng, stalled) = &mut *self.0.lock();
            let start = stalled.filter(|end| *end > Instant::now());
            let millis = match rng.u32(..200) {
                0..3 => rng.u64(..300),
                3..50 => rng.u64(..10),
                _ => 0,
            };
            (millis > 0 || start.is_some())
                .then(|| start.unwrap_or_else(Instant::now) + Duration::from_millis(millis))
        };
        let Some(due) = due else { return work() };
        tokio::spawn(async move {
            sleep_until(due).await;
            work();
        });
    }

    fn search(
        &self,
        _: Duration,
        work: Work<Result<Vec<u8>>>,
    ) -> BoxFuture<'static, Result<Vec<u8>>> {
        Box::pin(async { work() })
    }
}

pub fn member_folder() -> PathBuf {
    Path::new(DATA).join(MEMBER_FOLDER)
}

impl Node {
    pub fn new(number: usize, seed: u64) -> Self {
        let (join, process, program) = Default::default();
        let (name, disk) = (format!("n{number}"), SimulatedDisk::new(seed));
        Self { name, port: 1, disk, join, is_employed: false, is_leaving: false, process, program }
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.name, self.port)
    }

    pub fn options(&self) -> IndexOptions {
        let mut options = IndexOptions::default();
        (options.disk, options.background) = (Arc::new(self.disk.clone()), false);
        options
    }

    /// The names in a folder, or none if it cannot be read.
    pub fn list(&self, folder: &Path) -> BTreeSet<String> {
        self.disk.list(folder).into_iter().flatten().collect()
    }

    pub fn replica_folders(&self) -> Vec<PathBuf> {
        let names = self.list(&member_folder()).into_iter();
        names.filter(|name| name.find('-') == Some(16)).map(|it| member_folder().join(it)).collect()
    }

    /// The cluster, once the process has started it.
    pub fn cluster(&self) -> Option<&Arc<Cluster>> {
        self.process.as_ref()?.cluster.get()
    }

    /// Makes the process, which does what `nostosd` does.
    pub fn load(&mut self, mut rng: Rng, replace_after: Duration) {
        let threads = Arc::new(Threads(Mutex::new((rng.fork(), None))));
        let host = Host { options: self.options(), workers: threads.clone(), seed: rng.u64(..) };
        let names = self.list(Path::new(DATA)).into_iter();
        let settings = Settings {
            data: DATA.into(),
            advertise: self.address(),
            http: String::new(),
            join: self.join.clone(),
            key: None,
            replace_after,
            indexes: names.filter(|name| name != MEMBER_FOLDER).collect(),
            records: Default::default(),
        };
        let ((jobs, mut queue), (exited, exit)) = (mpsc::unbounded_channel(), oneshot::channel());
        let (cell, bound) = (Rc::new(OnceCell::new()), format!("0.0.0.0:{}", self.port));
        let (cluster, clients) = (cell.clone(), Default::default());
        self.process = Some(Process { jobs, cluster, exit, threads, clients });
        let run = async move {
            let listener = Simulated.bind(&bound).await.unwrap();
            let cluster = match Cluster::start(host, settings, Simulated, listener).await {
                Ok(cluster) => cell.get_or_init(|| cluster),
                Err(error) => {
                    println!("a node fails to start: {error}");
                    return Exit::Failed;
                }
            };
            loop {
                tokio::select! {
                    biased;
                    () = cluster.removed() => return Exit::Removed,
                    Some(job) = queue.recv() => drop(tokio::task::spawn_local(job(cluster.clone()))),
                }
            }
        };
        self.program.set(Some(Box::pin(async {
            let _ = exited.send(run.await);
            std::future::pending().await
        })));
    }

    /// Has the process do something. The answer never comes if it ends first.
    pub fn spawn<T: 'static>(
        &self,
        job: impl AsyncFnOnce(Arc<Cluster>) -> T + 'static,
    ) -> oneshot::Receiver<T> {
        let (sender, receiver) = oneshot::channel();
        let job: Job = Box::new(|it| Box::pin(async { drop(sender.send(job(it).await)) }));
        if let Some(process) = &self.process {
            let _ = process.jobs.send(job);
        }
        receiver
    }
}
