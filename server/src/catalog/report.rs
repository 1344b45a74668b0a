//! How the nodes and the indexes are doing, in one form for a lone node and a cluster.

use nostos_cluster::{ColumnStatus, Health, IndexMeta, NodeId, Status};
use nostos_engine::IndexStats;
use serde::{Serialize, Serializer};

use super::Catalog;

pub(crate) const HEALTHS: [(&str, Health); 3] =
    [("green", Health::Green), ("yellow", Health::Yellow), ("red", Health::Red)];

/// A node in a cluster goes by its address among peers.
const LONE_NAME: &str = "nostosd";

pub(crate) fn health_name(health: Health) -> &'static str {
    HEALTHS[health as usize].0
}

fn by_name<S: Serializer>(health: &Health, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(health_name(*health))
}

#[derive(Serialize)]
pub(crate) struct Overview {
    /// The worst of the indexes, and of the state that the nodes share.
    #[serde(rename = "status", serialize_with = "by_name")]
    pub health: Health,
    pub nodes: Vec<NodeReport>,
    #[serde(rename = "indices")]
    pub reports: Vec<Report>,
}

#[derive(Serialize)]
pub(crate) struct NodeReport {
    pub name: String,
    pub id: String,
    pub http: String,
    /// Whether it has answered.
    pub up: bool,
    pub version: String,
    pub standing: String,
    /// Whether it leads the state that the nodes share.
    pub master: bool,
    /// The copies of shards that it runs, of all indexes.
    pub shards: u64,
}

/// The state of one index. Its figures count one copy of each shard.
#[derive(Default, Serialize)]
pub(crate) struct Report {
    pub name: String,
    #[serde(serialize_with = "by_name")]
    pub health: Health,
    pub problem: Option<String>,
    pub documents: u64,
    pub deleted: u64,
    pub segments: u64,
    pub bytes: u64,
    pub unflushed_bytes: u64,
    pub writes: u64,
    pub shards: Vec<Vec<CopyReport>>,
}

/// A copy of a shard, that is there or should be.
#[derive(Default, Serialize)]
pub(crate) struct CopyReport {
    pub node: String,
    pub primary: bool,
    pub state: &'static str,
    pub documents: u64,
    pub bytes: u64,
}

impl CopyReport {
    pub const STARTED: &str = "STARTED";
    pub const INITIALIZING: &str = "INITIALIZING";
    pub const RELOCATING: &str = "RELOCATING";
    pub const UNASSIGNED: &str = "UNASSIGNED";

    pub fn is_active(&self) -> bool {
        matches!(self.state, Self::STARTED | Self::RELOCATING)
    }
}

impl Overview {
    pub fn copies(&self) -> impl Iterator<Item = &CopyReport> {
        self.reports.iter().flat_map(Report::copies)
    }

    /// The copies that are being made, those that are about to go, and those that are missing.
    pub fn unsettled(&self) -> [usize; 3] {
        let states = [CopyReport::INITIALIZING, CopyReport::RELOCATING, CopyReport::UNASSIGNED];
        states.map(|state| self.copies().filter(|copy| copy.state == state).count())
    }
}

impl Report {
    pub fn copies(&self) -> impl Iterator<Item = &CopyReport> {
        self.shards.iter().flatten()
    }

    fn count(&mut self, documents: u64, stats: &IndexStats) {
        self.documents += documents;
        self.deleted += stats.deleted;
        self.segments += stats.segments as u64;
        self.bytes += stats.segment_bytes;
        self.unflushed_bytes += stats.unflushed_bytes;
        self.writes += stats.next_seq_no;
    }

    fn spread(status: &Status, index: &IndexMeta) -> Self {
        let mut report = Self { name: index.name.clone(), ..Self::default() };
        for (number, column) in index.columns.iter().enumerate() {
            let ColumnStatus { health, leader, replicas, active, problems, .. } =
                status.column(index, column);
            report.health = report.health.max(health);
            leader.iter().for_each(|leader| report.count(leader.documents, &leader.stats));
            let told = problems.first().map(|(node, it)| format!("{}: {it}", name(status, *node)));
            let leaderless = || leader.is_none().then(|| format!("shard {number} has no majority"));
            report.problem = report.problem.take().or(told).or_else(leaderless);
            let copy = |&node: &NodeId| {
                let replica = replicas.iter().find(|replica| replica.id.node == node);
                let state = match (active.contains(&node), column.wanted.contains(&node)) {
                    (true, true) => CopyReport::STARTED,
                    (true, false) => CopyReport::RELOCATING,
                    (false, true) if replica.is_some() && leader.is_some() => {
                        CopyReport::INITIALIZING
                    }
                    (false, _) => CopyReport::UNASSIGNED,
                };
                let (documents, bytes) =
                    replica.map_or((0, 0), |it| (it.documents, it.stats.segment_bytes));
                let primary = leader.is_some_and(|leader| leader.id.node == node);
                CopyReport { node: name(status, node), primary, state, documents, bytes }
            };
            let mut copies: Vec<_> = column.wanted.union(&active).map(copy).collect();
            copies.sort_by_key(|copy| (!copy.primary, copy.node.clone()));
            report.shards.push(copies);
        }
        report
    }
}

fn name(status: &Status, node: NodeId) -> String {
    status.meta.nodes.get(&node).map_or_else(|| node.to_string(), |it| it.contact.address.clone())
}

impl Catalog {
    /// This node's name. It does not block.
    pub fn node_name(&self) -> String {
        self.member.as_ref().map_or_else(|| LONE_NAME.into(), |it| it.cluster.contact().address)
    }

    /// The state of the nodes, and of the indexes of these names.
    pub fn overview(&self, names: impl IntoIterator<Item = String>) -> Overview {
        let Some(member) = &self.member else { return self.lone_overview(names) };
        let status = member.wait(member.cluster.status());
        let indexes = names.into_iter().filter_map(|name| status.meta.indexes.get(&name));
        let reports: Vec<_> = indexes.map(|index| Report::spread(&status, index)).collect();
        let shared = status.meta_group();
        let describe = |(&node, member): (_, &nostos_cluster::Member)| NodeReport {
            name: member.contact.address.clone(),
            id: NodeId::to_string(&node),
            http: member.http.clone(),
            up: status.nodes.contains_key(&node),
            version: status.nodes.get(&node).cloned().unwrap_or_default(),
            standing: member.standing.to_string(),
            master: shared.leader.is_some_and(|leader| leader.id.node == node),
            shards: status.columns_on(node) as u64,
        };
        let mut nodes: Vec<_> = status.meta.nodes.iter().map(describe).collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        let health = reports.iter().map(|report| report.health).fold(shared.health, Health::max);
        Overview { health, nodes, reports }
    }

    fn lone_overview(&self, names: impl IntoIterator<Item = String>) -> Overview {
        let reports: Vec<_> = names.into_iter().map(|name| self.lone_report(name)).collect();
        let node = NodeReport {
            name: LONE_NAME.into(),
            id: String::new(),
            http: String::new(),
            up: true,
            version: env!("CARGO_PKG_VERSION").into(),
            standing: nostos_cluster::Standing::Active.to_string(),
            master: true,
            shards: self.folder.open_count() as u64,
        };
        let health = reports.iter().map(|report| report.health).max().unwrap_or_default();
        Overview { health, nodes: vec![node], reports }
    }

    fn lone_report(&self, name: String) -> Report {
        let mut report = Report::default();
        let state = match self.folder.get(&name) {
            Ok(index) => {
                let stats = index.stats();
                report.count(index.snapshot().len(), &stats);
                report.health =
                    stats.background_error.as_ref().map_or(Health::Green, |_| Health::Yellow);
                report.problem = stats.background_error;
                CopyReport::STARTED
            }
            Err(error) => {
                (report.health, report.problem) = (Health::Red, Some(error.reason));
                CopyReport::UNASSIGNED
            }
        };
        let (node, documents, bytes) = (LONE_NAME.into(), report.documents, report.bytes);
        let shards = vec![vec![CopyReport { node, primary: true, state, documents, bytes }]];
        Report { name, shards, ..report }
    }
}
