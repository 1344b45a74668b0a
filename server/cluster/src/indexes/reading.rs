//! The way of a search: each column is opened on one replica, which answers all its rounds.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use nostos_api::{Error, Reply, Result, Search, Spread, Step};
use nostos_engine::{Mapping, Snapshot};
use nostos_wire::Lane;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use crate::calls::{Call, Context, LONG, Retry};
use crate::failure::{Answer, Failure};
use crate::{Cluster, Column, GroupId, IndexMeta, NodeId};

/// How long a replica holds a snapshot between two rounds, unless the search has lost one before.
const ROUND_HOLD: Duration = Duration::from_secs(3);
/// How long it holds one for a [`Moment`], which asks again after a third of that.
const MOMENT_HOLD: Duration = Duration::from_secs(30);

/// An index as it was at one time, for as long as this is kept and its replicas' nodes run.
pub struct Moment {
    index: Arc<IndexMeta>,
    pins: Vec<Pin>,
}

#[derive(Clone)]
enum Pin {
    Here(Arc<Snapshot>),
    There(NodeId, u64),
}

/// What a snapshot is asked.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Question {
    index: String,
    topic: Topic,
    timeout: Duration,
    hold: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
enum Topic {
    Nothing,
    Search(Bytes),
    Inspect(Option<String>),
}

/// Pins the snapshot that a search has to see now, with that version of the mapping, and asks it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Open(u64, Question);

/// Asks a pinned snapshot.
#[derive(Serialize, Deserialize)]
pub(crate) struct Again(u64, Question);

impl Call for Open {
    /// The pin, the group's leader, and the answer.
    type Reply = (u64, Option<NodeId>, Bytes);

    fn lane(&self) -> Lane {
        Lane::Query
    }

    fn patience(&self) -> Duration {
        LONG
    }

    async fn answer(self, context: Context) -> Answer<Self::Reply> {
        let (cluster, group, hold) = (&context.cluster, context.group()?, self.1.hold);
        let snapshot = group.snapshot(cluster, self.0).await?;
        let answer = cluster.ask_here(group.id, snapshot.clone(), self.1).await?;
        let pin = cluster.pins.put(&snapshot, hold.min(LONG), || cluster.next_number());
        Ok((pin, group.leader(), answer.into()))
    }
}

impl Call for Again {
    type Reply = Bytes;

    fn lane(&self) -> Lane {
        Lane::Query
    }

    fn patience(&self) -> Duration {
        LONG
    }

    async fn answer(self, Context { cluster, group, .. }: Context) -> Answer<Bytes> {
        let lost = || Failure::Lost("a node has restarted, or has let go of the snapshot".into());
        let snapshot = cluster.pins.get(self.0, self.1.hold.min(LONG)).ok_or_else(lost)?;
        Ok(cluster.ask_here(group, snapshot, self.1).await?.into())
    }
}

/// What the attempts at one request share.
struct Reading<'a> {
    cluster: &'a Arc<Cluster>,
    index: Arc<IndexMeta>,
    hold: Duration,
    /// The replicas that have found themselves damaged.
    damaged: Mutex<BTreeSet<(GroupId, NodeId)>>,
}

impl Moment {
    /// The index, with its mapping and columns of that time.
    pub fn index(&self) -> &Arc<IndexMeta> {
        &self.index
    }
}

impl Cluster {
    /// Searches an index as it is now. If a replica fails, the search begins again with what
    /// `parse` makes of the latest mapping.
    pub async fn search(
        self: &Arc<Self>,
        index: Arc<IndexMeta>,
        parse: impl Fn(&Mapping) -> Result<Search>,
    ) -> Result<Reply> {
        let first = parse(&index.mapping)?;
        let (patience, mut first) = (first.patience(), Some(first));
        let (mut reading, mut retry) = (Reading::new(self, index, ROUND_HOLD), Retry::new());
        let attempts = async {
            loop {
                let search = first.take().map_or_else(|| parse(&reading.index.mapping), Ok)?;
                let mut pins = vec![None; reading.index.columns.len()];
                match reading.search(&mut pins, search).await {
                    Ok(reply) => return Ok(reply),
                    Err(failure) => reading.recover(failure, &mut retry).await?,
                }
            }
        };
        timeout(patience, attempts).await.map_err(|_| nostos_engine::Error::TimedOut)?
    }

    /// Holds an index as it is now.
    pub async fn pin(self: &Arc<Self>, index: Arc<IndexMeta>) -> Result<Arc<Moment>> {
        let (mut reading, mut retry) = (Reading::new(self, index, MOMENT_HOLD), Retry::new());
        let pins = loop {
            let mut pins = vec![None; reading.index.columns.len()];
            let topics = pins.iter().map(|_| Some(Topic::Nothing)).collect();
            match reading.round(&mut pins, topics, LONG).await {
                Ok(_) => break pins.into_iter().flatten().collect(),
                Err(failure) => reading.recover(failure, &mut retry).await?,
            }
        };
        let moment = Arc::new(Moment { index: reading.index, pins });
        let (cluster, kept) = (Arc::downgrade(self), Arc::downgrade(&moment));
        tokio::spawn(async move {
            loop {
                sleep(MOMENT_HOLD / 3).await;
                let Some((cluster, moment)) = cluster.upgrade().zip(kept.upgrade()) else { return };
                for column in 0..moment.pins.len() {
                    // The next request finds out if a pin is lost.
                    let _ = cluster.ask_at(&moment, column, Topic::Nothing).await;
                }
            }
        });
        Ok(moment)
    }

    /// Searches an index as it was.
    pub async fn search_at(self: &Arc<Self>, moment: &Moment, search: Search) -> Result<Reply> {
        self.meta().latest(&moment.index)?;
        let mut pins: Vec<_> = moment.pins.iter().cloned().map(Some).collect();
        let reading = Reading::new(self, moment.index.clone(), MOMENT_HOLD);
        reading.search(&mut pins, search).await.map_err(for_moment)
    }

    /// Has one column [`answer`](nostos_api::answer) a question.
    pub async fn ask_column(
        self: &Arc<Self>,
        moment: &Moment,
        column: usize,
        question: Vec<u8>,
    ) -> Result<Vec<u8>> {
        self.ask_at(moment, column, Topic::Search(question.into())).await
    }

    /// Has one column [`inspect`](nostos_api::inspect) itself, and returns the reply's body.
    pub async fn inspect_column(
        self: &Arc<Self>,
        moment: &Moment,
        column: usize,
        term: Option<String>,
    ) -> Result<Vec<u8>> {
        self.ask_at(moment, column, Topic::Inspect(term)).await
    }

    async fn ask_at(
        self: &Arc<Self>,
        moment: &Moment,
        column: usize,
        topic: Topic,
    ) -> Result<Vec<u8>> {
        let reading = Reading::new(self, moment.index.clone(), MOMENT_HOLD);
        let (mut pin, question) =
            (Some(moment.pins[column].clone()), reading.question(topic, LONG));
        let asked = reading.ask(&moment.index.columns[column], &mut pin, question).await;
        asked.map(|(answer, _)| answer).map_err(for_moment)
    }

    async fn ask_here(
        &self,
        group: GroupId,
        snapshot: Arc<Snapshot>,
        asked: Question,
    ) -> Answer<Vec<u8>> {
        let Question { index, topic, timeout, .. } = asked;
        match topic {
            Topic::Nothing => Ok(Vec::new()),
            Topic::Search(question) => {
                self.execute(group, timeout, move || {
                    nostos_api::answer(&index, &snapshot, &question)
                })
                .await
            }
            Topic::Inspect(term) => {
                let inspect = move || Ok(nostos_api::inspect(&snapshot, term.as_deref())?.body);
                self.execute(group, timeout, inspect).await
            }
        }
    }

    async fn execute(
        &self,
        group: GroupId,
        timeout: Duration,
        work: impl FnOnce() -> Result<Vec<u8>> + Send + 'static,
    ) -> Answer<Vec<u8>> {
        self.host.workers.search(timeout.min(LONG), Box::new(work)).await.map_err(|error| {
            if !error.is_about_files() {
                return Failure::Refused(error);
            }
            self.group(group).iter().for_each(|group| group.doubt());
            Failure::Damaged(error)
        })
    }
}

fn for_moment(failure: Failure) -> Error {
    match failure {
        Failure::Lost(cause) => Error::new(404, "search_context_missing_exception", cause),
        failure => failure.into(),
    }
}

impl<'a> Reading<'a> {
    fn new(cluster: &'a Arc<Cluster>, index: Arc<IndexMeta>, hold: Duration) -> Self {
        Self { cluster, index, hold, damaged: Mutex::default() }
    }

    /// Prepares the next attempt, if `failure` allows one.
    async fn recover(&mut self, failure: Failure, retry: &mut Retry) -> Result<()> {
        match failure {
            Failure::Refused(error) => return Err(error),
            Failure::Damaged(error) if self.is_beyond_help() => return Err(error),
            Failure::Lost(_) => self.hold *= 4,
            _ => {}
        }
        retry.after(failure).await?;
        self.index = self.cluster.meta().latest(&self.index)?.clone();
        Ok(())
    }

    fn is_beyond_help(&self) -> bool {
        let damaged = self.damaged.lock();
        let is_lost =
            |it: &Column| it.settled.iter().all(|&node| damaged.contains(&(it.group, node)));
        self.index.columns.iter().any(is_lost)
    }

    fn question(&self, topic: Topic, timeout: Duration) -> Question {
        Question { index: self.index.name.clone(), topic, timeout, hold: self.hold }
    }

    async fn search(&self, pins: &mut [Option<Pin>], search: Search) -> Answer<Reply> {
        let (cluster, patience) = (self.cluster, search.patience());
        if let ([column], [pin]) = (&self.index.columns[..], &mut *pins) {
            if pin.is_none() && self.readers(column).first() == Some(&cluster.node()) {
                self.ask(column, pin, self.question(Topic::Nothing, patience)).await?;
            }
            // The whole index is here, and needs no rounds.
            if let Some(Pin::Here(snapshot)) = pin.clone() {
                let name = self.index.name.clone();
                let run = move || Ok(search.run(&name, &snapshot)?.body);
                let body = cluster.execute(column.group, patience, run).await;
                return self.noting(column, cluster.node(), body).map(Reply::from);
            }
        }
        let (mut spread, mut answers) = (Spread::new(search, pins.len()), Vec::new());
        loop {
            let questions = match spread.step(&self.index.name, answers)? {
                Step::Done(reply) => return Ok(reply),
                Step::Ask(questions) => questions,
            };
            let topics = questions.into_iter().map(|it| Some(Topic::Search(it?.into()))).collect();
            let sent;
            (answers, sent) = self.round(pins, topics, patience).await?;
            spread.count_sent(sent as u64);
        }
    }

    /// Asks the columns at once. Returns their answers, and the bytes that crossed the network.
    async fn round(
        &self,
        pins: &mut [Option<Pin>],
        topics: Vec<Option<Topic>>,
        timeout: Duration,
    ) -> Answer<(Vec<Option<Vec<u8>>>, usize)> {
        let mut asks = Vec::with_capacity(pins.len());
        for ((column, pin), topic) in self.index.columns.iter().zip(pins).zip(topics) {
            asks.push(async move {
                let Some(topic) = topic else { return Ok((None, 0)) };
                let (answer, sent) = self.ask(column, pin, self.question(topic, timeout)).await?;
                Ok::<_, Failure>((Some(answer), sent))
            });
        }
        let (answers, sent): (_, Vec<_>) = try_join_all(asks).await?.into_iter().unzip();
        Ok((answers, sent.into_iter().sum()))
    }

    fn readers(&self, column: &Column) -> Vec<NodeId> {
        let (mut nodes, damaged) = (self.cluster.readers(column), self.damaged.lock());
        nodes.retain(|&node| !damaged.contains(&(column.group, node)));
        nodes
    }

    fn noting<T>(&self, column: &Column, node: NodeId, answer: Answer<T>) -> Answer<T> {
        if let Err(Failure::Damaged(_)) = answer {
            self.damaged.lock().insert((column.group, node));
        }
        answer
    }

    /// Asks a column, on the replica that is pinned or else on the first that answers.
    async fn ask(
        &self,
        column: &Column,
        pin: &mut Option<Pin>,
        question: Question,
    ) -> Answer<(Vec<u8>, usize)> {
        let (cluster, group) = (self.cluster, column.group);
        match pin.clone() {
            Some(Pin::Here(snapshot)) => {
                let answer = cluster.ask_here(group, snapshot, question).await;
                return Ok((self.noting(column, cluster.node(), answer)?, 0));
            }
            Some(Pin::There(node, number)) => {
                let answer = cluster.exchange(node, group, Again(number, question)).await;
                return self
                    .noting(column, node, answer)
                    .map(|(answer, sent)| (answer.into(), sent));
            }
            None => {}
        }
        let mut last = Failure::NotLeader(None);
        for node in self.readers(column) {
            match self.noting(column, node, self.open(group, node, question.clone()).await) {
                Ok((opened, answer, sent)) => {
                    *pin = Some(opened);
                    return Ok((answer, sent));
                }
                Err(failure @ (Failure::Refused(_) | Failure::Moved)) => return Err(failure),
                Err(failure) => last = failure,
            }
        }
        Err(last)
    }

    async fn open(
        &self,
        group: GroupId,
        node: NodeId,
        question: Question,
    ) -> Answer<(Pin, Vec<u8>, usize)> {
        let (cluster, version, started) =
            (self.cluster, self.index.mapping_version, Instant::now());
        if node == cluster.node() {
            let context = Context { cluster: cluster.clone(), from: node, group };
            let snapshot = context.group()?.snapshot(cluster, version).await?;
            let answer = cluster.ask_here(group, snapshot.clone(), question).await?;
            return Ok((Pin::Here(snapshot), answer, 0));
        }
        let opened = cluster.exchange(node, group, Open(version, question)).await;
        cluster.routes.note_latency(node, started.elapsed());
        let ((number, leader, answer), sent) = opened?;
        leader.into_iter().for_each(|leader| cluster.routes.note_leader(group, leader));
        Ok((Pin::There(node, number), answer.into(), sent))
    }
}
