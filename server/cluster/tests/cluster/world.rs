//! The machines, the network between them, and the clock, as the test drives them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use nostos_cluster::{Chore, Cluster, Health, NodeId, Standing};
use nostos_engine::Mapping;
use nostos_engine::disk::Disk;
use nostos_oracle::disk::Fault;
use serde_json::{Value, json};
use tokio::sync::oneshot::error::TryRecvError;
use turmoil::Sim;

use crate::node::{Exit, Node};
use crate::workload::{INDEX, Workload};

pub const MS: Duration = Duration::from_millis(1);
const TICK: Duration = Duration::from_millis(5);
const MACHINES: usize = 7;
/// How long a cluster without faults may take to mend itself.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct World {
    pub sim: Sim<'static>,
    pub rng: Rng,
    pub nodes: Vec<Node>,
    pub workload: Workload,
    pub replace_after: Duration,
    /// The nodes that the operator wants removed.
    pub leaving: BTreeSet<NodeId>,
    /// Whether some file may have damage that no one has found.
    pub has_damage: bool,
}

pub fn mapping(settings: Value) -> Mapping {
    let properties = json!({"text": {"type": "text"}, "n": {"type": "long"}});
    Mapping::parse(&json!({"settings": settings, "mappings": {"properties": properties}})).unwrap()
}

impl World {
    /// Machines that are all off.
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut sim = turmoil::Builder::new()
            .rng_seed(seed)
            .simulation_duration(Duration::MAX)
            .tick_duration(TICK)
            .max_message_latency([1, 10, 40][rng.usize(..3)] * MS)
            .enable_random_order()
            .tcp_capacity(1024)
            // A connection that fails never gives its port back.
            .ephemeral_ports(1000..=u16::MAX)
            .build();
        let nodes: Vec<_> = (0..MACHINES).map(|number| Node::new(number, rng.u64(..))).collect();
        for node in &nodes {
            let program = node.program.clone();
            sim.host(&*node.name, move || {
                let program = program.take();
                async {
                    program.expect("a machine is started with a program").await;
                    Ok(())
                }
            });
            sim.crash(&*node.name);
        }
        let replace_after = [3500, 5000, 600_000][rng.usize(..3)] * MS;
        let (workload, leaving) = (Workload::new(rng.fork()), BTreeSet::new());
        Self { sim, rng, nodes, workload, replace_after, leaving, has_damage: false }
    }

    /// A cluster of `size` nodes, with an index that has these settings.
    pub fn with_cluster(mut self, size: usize, settings: Value) -> Self {
        (0..size).for_each(|_| _ = self.add_node());
        self.settle();
        let create =
            async move |it: Arc<Cluster>| it.create_index(INDEX, &mapping(settings)).await.unwrap();
        self.ask(size - 1, create).unwrap();
        self
    }

    pub fn say(&self, what: impl std::fmt::Display) {
        println!("{:.3?} {what}", self.sim.elapsed());
    }

    /// The numbers of the nodes that `likes` likes.
    pub fn those(&self, likes: impl Fn(&Node) -> bool) -> Vec<usize> {
        (0..MACHINES).filter(|&number| likes(&self.nodes[number])).collect()
    }

    /// The nodes that run, and are not being removed.
    pub fn serving(&self) -> Vec<usize> {
        self.those(|node| node.cluster().is_some() && !node.is_leaving)
    }

    pub fn pick(&mut self, numbers: Vec<usize>) -> Option<usize> {
        self.rng.choice(numbers)
    }

    /// The addresses for `--join`.
    pub fn seeds(&self, joiner: usize) -> Vec<String> {
        let others = self.those(|node| node.is_employed).into_iter().filter(|&it| it != joiner);
        others.map(|number| self.nodes[number].address()).collect()
    }

    /// Starts a machine that has never run, if one is left. The first founds the cluster.
    pub fn add_node(&mut self) -> Option<usize> {
        let number = *self.those(|node| !node.is_employed && !node.is_leaving).first()?;
        (self.nodes[number].join, self.nodes[number].is_employed) = (self.seeds(number), true);
        self.start(number);
        Some(number)
    }

    /// Starts to remove a node. [`Self::settle`] asks again, and waits for the end.
    pub fn remove_node(&mut self, number: usize) {
        let id = self.nodes[number].cluster().unwrap().node();
        self.say(format_args!("n{number} is to be removed"));
        self.nodes[number].is_leaving = true;
        self.leaving.insert(id);
        if let Some(asked) = self.pick(self.serving()) {
            self.nodes[asked].spawn(async move |it| it.start_removal(id).await);
        }
    }

    pub fn start(&mut self, number: usize) {
        self.say(format_args!("n{number} starts at {}", self.nodes[number].address()));
        self.nodes[number].load(self.rng.fork(), self.replace_after);
        self.sim.bounce(&*self.nodes[number].name);
    }

    /// Ends a process at once, by [`Fault::Kill`] or [`Fault::PowerLoss`].
    pub fn crash(&mut self, number: usize, how: Fault) {
        self.say(format_args!("n{number} ends: {how:?}"));
        if how == Fault::PowerLoss {
            // The others are not told that their connections have ended.
            self.others(number).for_each(|(name, other)| self.sim.partition(name, other));
        }
        let node = &mut self.nodes[number];
        // What the process does as it is dropped must not reach the disk.
        node.disk.fail_after(0, how);
        node.disk.sync("/".as_ref()).unwrap_err();
        node.process = None;
        self.sim.crash(&*node.name);
        node.disk.fail_after(u64::MAX / 2, how);
        node.disk.clear_fault();
    }

    /// A machine's name with that of each other.
    pub fn others(&self, number: usize) -> impl Iterator<Item = (&str, &str)> {
        let name = &*self.nodes[number].name;
        self.nodes.iter().map(move |other| (name, &*other.name)).filter(|(a, b)| a != b)
    }

    /// Ends all faults, and starts the nodes that are down.
    pub fn heal(&mut self) {
        self.say("all is well");
        for number in 0..MACHINES {
            self.others(number).for_each(|(name, other)| self.sim.release(name, other));
            self.nodes[number].disk.fail_after(u64::MAX / 2, Fault::Eio);
            if let Some(how @ (Fault::Kill | Fault::PowerLoss)) = self.nodes[number].disk.fault() {
                self.crash(number, how);
            }
            self.nodes[number].disk.clear_fault();
        }
        self.start_all();
    }

    fn start_all(&mut self) {
        for number in self.those(|node| node.is_employed && node.process.is_none()) {
            self.start(number);
        }
    }

    pub fn step(&mut self) {
        self.workload.step(self.sim.elapsed(), &self.nodes);
        self.sim.step().unwrap();
        for number in 0..MACHINES {
            let node = &mut self.nodes[number];
            let Some(process) = &mut node.process else { continue };
            if let Some(how @ (Fault::Kill | Fault::PowerLoss)) = node.disk.fault() {
                self.crash(number, how);
            } else if let Ok(exit) = process.exit.try_recv() {
                assert!(exit != Exit::Removed || node.is_leaving, "n{number} was removed");
                node.is_employed = exit != Exit::Removed;
                self.crash(number, Fault::Kill);
            }
        }
    }

    pub fn wait(&mut self, time: Duration) {
        self.watch(time, |_| None::<()>);
    }

    /// Runs until `look` finds something, for at most `time`.
    pub fn watch<T>(
        &mut self,
        time: Duration,
        mut look: impl FnMut(&Self) -> Option<T>,
    ) -> Option<T> {
        let end = self.sim.elapsed() + time;
        while self.sim.elapsed() < end {
            self.step();
            if let Some(found) = look(self) {
                return Some(found);
            }
        }
        None
    }

    /// Runs until a node has done `job`, or has ended.
    pub fn ask<T: 'static>(
        &mut self,
        number: usize,
        job: impl AsyncFnOnce(Arc<Cluster>) -> T + 'static,
    ) -> Option<T> {
        let mut answer = self.nodes[number].spawn(job);
        let answered = self.watch(PATIENCE, |_| match answer.try_recv() {
            Err(TryRecvError::Empty) => None,
            answer => Some(answer.ok()),
        });
        answered.unwrap_or_else(|| panic!("progress: a request to n{number} never ends"))
    }

    /// Runs until `check` has no complaint.
    pub fn insist<T>(&mut self, mut check: impl FnMut(&mut Self) -> Result<T, String>) -> T {
        let end = self.sim.elapsed() + PATIENCE;
        loop {
            match check(self) {
                Ok(found) => return found,
                Err(complaint) => assert!(self.sim.elapsed() < end, "progress: {complaint}"),
            }
            self.wait(200 * MS);
            self.start_all();
        }
    }

    /// Runs until the cluster is green, with no damage and no removal left.
    pub fn settle(&mut self) {
        self.insist(|world| {
            world.check_health()?;
            if world.has_damage {
                world.do_chore(Chore::Verify)?;
                world.check_files()?;
                world.has_damage = false;
                return world.check_health();
            }
            Ok(())
        });
        self.say("the cluster is green");
    }

    pub fn do_chore(&mut self, chore: Chore) -> Result<(), String> {
        let asked = self.pick(self.serving()).ok_or("no node serves")?;
        let done = self.ask(asked, async move |cluster| {
            for index in cluster.fresh_meta().await?.indexes.values() {
                cluster.maintain(index, chore).await?;
            }
            Ok::<_, nostos_api::Error>(())
        });
        done.ok_or("the node has ended")?.map_err(|error| format!("{chore:?} fails: {error}"))
    }

    pub fn check_health(&mut self) -> Result<(), String> {
        let asked = self.pick(self.serving()).ok_or("no node serves")?;
        let status = self.ask(asked, async |it| it.status().await).ok_or("the node has ended")?;
        let meta = &status.meta;
        if let Some(&id) = self.leaving.iter().find(|id| !meta.removed.contains(id)) {
            if meta.nodes.get(&id).is_none_or(|member| member.standing != Standing::Leaving) {
                self.ask(asked, async move |it| it.start_removal(id).await);
            }
            return Err(format!("{id} is not removed: {}", describe(&status)));
        }
        for node in self.nodes.iter().filter(|node| node.is_employed) {
            let id = node.cluster().ok_or(format!("{} has not started", node.name))?.node();
            let is_active = meta.nodes.get(&id).is_some_and(|it| it.standing == Standing::Active);
            if !is_active || !status.nodes.contains_key(&id) {
                return Err(format!("{} ({id}) does not serve: {}", node.name, describe(&status)));
            }
        }
        match status.health(meta.indexes.values()) {
            Health::Green => Ok(()),
            health => Err(format!("the cluster is {health:?}: {}", describe(&status))),
        }
    }
}

/// The nodes, and the groups that are not green.
fn describe(status: &nostos_cluster::Status) -> String {
    let meta = &status.meta;
    let nodes = meta.nodes.iter().map(|(id, member)| {
        let (address, answers) = (&member.contact.address, status.nodes.contains_key(id));
        format!("\n{id} at {address} is {}, and answers: {answers}", member.standing)
    });
    let columns = meta.indexes.values().flat_map(|index| {
        index.columns.iter().map(move |it| (it.group, &it.wanted, status.column(index, it)))
    });
    let groups =
        columns.chain([(nostos_cluster::GroupId::META, &meta.voters, status.meta_group())]);
    let groups = groups.filter(|(.., it)| it.health != Health::Green).map(|(group, wanted, it)| {
        let replicas: String = it.replicas.iter().map(|it| format!("\n  {it:x?}")).collect();
        format!("\n{group} is {:?}, wants {wanted:x?}, has {:x?}{replicas}", it.health, it.problems)
    });
    nodes.chain(groups).collect()
}
