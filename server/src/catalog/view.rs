//! One moment of an index, for requests that read it more than once.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use nostos_api::{Error, Export, Reply, Result, Search, Spread, Step};
use nostos_cluster::Moment;
use nostos_engine::{Index, Mapping, Snapshot};
use serde_json::Value;
use tokio::time::timeout;

use super::Served;
use crate::member::Member;
use crate::node::{Node, execute};

/// The most columns that one search of several indexes asks at once, so that it fills no queue.
const MAX_ASKED: usize = 16;

#[derive(Clone)]
pub(crate) enum View {
    Alone { name: String, snapshot: Arc<Snapshot>, index: Weak<Index> },
    Spread(Member, Arc<Moment>),
}

impl View {
    /// The view of no index, in which nothing is found.
    pub fn empty() -> Self {
        Self::Alone { name: String::new(), snapshot: Arc::default(), index: Weak::new() }
    }

    pub fn mapping(&self) -> &Mapping {
        match self {
            Self::Alone { snapshot, .. } => snapshot.mapping(),
            Self::Spread(_, moment) => &moment.index().mapping,
        }
    }

    /// Whether its index is still there.
    pub fn is_alive(&self) -> bool {
        match self {
            Self::Alone { index, .. } => index.strong_count() > 0,
            Self::Spread(member, moment) => member.cluster.meta().latest(moment.index()).is_ok(),
        }
    }

    pub async fn search(&self, node: &Node, search: Search) -> Result<Reply> {
        match self {
            Self::Alone { name, snapshot, .. } => {
                node.search(name.clone(), snapshot.clone(), search).await
            }
            Self::Spread(member, moment) => member.cluster.search_at(moment, search).await,
        }
    }

    /// Searches any number of indexes as if they were one.
    pub async fn search_all(
        node: &Node,
        indexes: Vec<(String, Served)>,
        parse: impl Fn(&Mapping) -> Result<Search>,
    ) -> Result<Reply> {
        let views = try_join_all(indexes.into_iter().map(|(name, index)| index.view(name))).await?;
        let shapes: Vec<_> = views.iter().map(|view| (view.mapping(), view.columns())).collect();
        let (mut spread, mut answers) = (Spread::across(&shapes, parse)?, Vec::new());
        let patience = spread.search().patience();
        let rounds = async {
            loop {
                let mut questions = match spread.step("", answers)? {
                    Step::Ask(questions) => questions.into_iter(),
                    Step::Done(reply) => return Ok(reply),
                };
                let mut asks = Vec::new();
                for view in &views {
                    for (column, question) in (0..view.columns()).zip(&mut questions) {
                        asks.push(view.ask(node, column, question, patience));
                    }
                }
                answers = stream::iter(asks).buffered(MAX_ASKED).try_collect().await?;
            }
        };
        timeout(patience, rounds).await.map_err(|_| nostos_engine::Error::TimedOut)?
    }

    fn columns(&self) -> usize {
        match self {
            Self::Alone { .. } => 1,
            Self::Spread(_, moment) => moment.index().columns.len(),
        }
    }

    async fn ask(
        &self,
        node: &Node,
        column: usize,
        question: Option<Vec<u8>>,
        patience: Duration,
    ) -> Result<Option<Vec<u8>>> {
        let Some(question) = question else { return Ok(None) };
        let answer = match self.clone() {
            Self::Alone { name, snapshot, .. } => {
                let answer = move || nostos_api::answer(&name, &snapshot, &question);
                execute(&node.executor, patience, answer).await
            }
            Self::Spread(member, moment) => {
                member.cluster.ask_column(&moment, column, question).await
            }
        };
        answer.map(Some)
    }

    /// Hands every document to `take`, in chunks of whole lines. This blocks.
    pub fn export(&self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (member, moment) = match self {
            Self::Alone { snapshot, .. } => return nostos_api::export(snapshot, take),
            Self::Spread(member, moment) => (member, moment),
        };
        for column in 0..self.columns() {
            let mut export = Export::default();
            while let Some(question) = export.question() {
                let answer = member.wait(member.cluster.ask_column(moment, column, question))?;
                take(export.take(&answer)?)?;
            }
        }
        Ok(())
    }

    /// Answers `_inspect`. This blocks.
    pub fn inspect(&self, term: Option<&str>) -> Result<Reply> {
        let (member, moment) = match self {
            Self::Alone { snapshot, .. } => return nostos_api::inspect(snapshot, term),
            Self::Spread(member, moment) => (member, moment),
        };
        let inspect = |column| {
            member.wait(member.cluster.inspect_column(moment, column, term.map(str::to_owned)))
        };
        let columns = self.columns();
        if columns == 1 {
            return inspect(0).map(Reply::from);
        }
        let read = |column| {
            serde_json::from_slice(&inspect(column)?).map_err(|it| Error::parsing(it.to_string()))
        };
        let mut parts = (0..columns).map(read).collect::<Result<Vec<Value>>>()?;
        // A column that has the word as it is spelled does not go on to analyze it.
        if parts.iter().any(|part| part["term"] != parts[0]["term"]) {
            let word = term.and_then(|term| term.split_once(':')).map(|(_, word)| word);
            parts.retain(|part| part["term"].as_str() == word);
        }
        Ok(Reply::of(&parts.into_iter().reduce(|sum, part| added("", sum, part))))
    }
}

/// Joins what two columns have under one `name` in their replies to `_inspect`.
fn added(name: &str, sum: Value, part: Value) -> Value {
    match (sum, part) {
        (Value::Number(a), Value::Number(b)) => {
            a.as_u64().zip(b.as_u64()).map(|(a, b)| a + b).into()
        }
        (Value::Object(a), mut b) => {
            let add = |(name, a): (String, _)| (name.clone(), added(&name, a, b[&name].take()));
            a.into_iter().map(add).collect()
        }
        // The commonest terms of the whole need not be among those of any part.
        (Value::Array(_), _) if name == "commonest" => Value::Array(Vec::new()),
        (Value::Array(mut all), Value::Array(more)) => {
            let key = if name == "fields" { "name" } else { "id" };
            all.extend(more);
            all.sort_by(|a, b| a[key].as_str().cmp(&b[key].as_str()));
            all.dedup_by(|later, first| {
                let is_same = name == "fields" && later[key] == first[key];
                if is_same {
                    *first = added("", first.take(), later.take());
                }
                is_same
            });
            all.into()
        }
        (same, _) => same,
    }
}
