//! The way of a write: checked where it arrives, cut by column, and committed by each one's leader.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use nostos_api::{Error, Result};
use nostos_engine::{Operation, Outcome, StoredDocument};
use nostos_wire::Lane;
use serde::{Deserialize, Serialize};

use crate::calls::{Call, Context, LONG, Retry};
use crate::failure::{Answer, Failure};
use crate::group::{Command, Group};
use crate::tickets::{Held, Outcomes, Ticket};
use crate::{Cluster, Column, IndexMeta, Span};

/// Larger writes keep out of the way of searches.
const SMALL_BYTES: usize = 64 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Write {
    ticket: Ticket,
    mapping_version: u64,
    refreshes: bool,
    operations: Bytes,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Refresh {
    pub mapping_version: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Get(String);

impl Call for Write {
    type Reply = Outcomes;

    fn lane(&self) -> Lane {
        if self.operations.len() > SMALL_BYTES { Lane::Bulk } else { Lane::Query }
    }

    fn patience(&self) -> Duration {
        LONG
    }

    async fn answer(self, context: Context) -> Answer<Outcomes> {
        let (group, Self { ticket, mapping_version, refreshes, operations }) =
            (context.group()?, self);
        group.serve(&context.cluster, mapping_version).await?;
        let (waiting, limit) = (group.backlog(), context.cluster.host.options.queue_bytes);
        if waiting > limit {
            let reason = format!("{waiting} bytes of writes wait; the limit is {limit}");
            return Err(Error::busy(reason).into());
        }
        let operations = &operations;
        let command = Command::Write { ticket, mapping_version, refreshes, operations };
        let outcomes = group.propose(command).await?;
        if refreshes {
            show(&group).await;
        }
        Ok(outcomes)
    }
}

impl Call for Refresh {
    type Reply = ();

    fn patience(&self) -> Duration {
        LONG
    }

    async fn answer(self, context: Context) -> Answer<()> {
        let group = context.group()?;
        group.serve(&context.cluster, self.mapping_version).await?;
        group.propose(Command::Refresh).await?;
        show(&group).await;
        Ok(())
    }
}

/// Spares the next search the wait. If this fails, that search tries again and tells why.
async fn show(group: &Group) {
    let due = group.machine.due();
    let _ = group.with(move |replica| replica.show(due)).await;
}

impl Call for Get {
    type Reply = Option<StoredDocument>;

    fn lane(&self) -> Lane {
        Lane::Query
    }

    async fn answer(self, context: Context) -> Answer<Self::Reply> {
        let group = context.group()?;
        // A get finds whatever a search has found, even before its write is answered.
        group.catch_up().await?;
        group.serve(&context.cluster, 0).await?;
        Ok(group.with(move |replica| replica.index().get(&self.0)).await?)
    }
}

/// The operations of one write that are valid, each with its place among all and its id's hash.
type Part<'a> = Vec<(usize, u32, Operation<'a>)>;

fn by_column<'a, 'b>(
    index: &'b IndexMeta,
    operations: Part<'a>,
) -> impl Iterator<Item = (&'b Column, Part<'a>)> {
    let mut parts = vec![Part::new(); index.columns.len()];
    operations.into_iter().for_each(|it| parts[index.column_of(it.1)].push(it));
    index.columns.iter().zip(parts).filter(|(_, part)| !part.is_empty())
}

impl Cluster {
    /// Performs `operations`, durably on a majority, and returns a result for each. Those of one id
    /// keep their order. With `refreshes`, every node's searches see them on return.
    ///
    /// It parses the documents, so a large write belongs on a thread that may block. An operation
    /// that fails with 503 may yet take effect.
    pub async fn write(
        self: &Arc<Self>,
        index: &Arc<IndexMeta>,
        operations: &[Operation<'_>],
        refreshes: bool,
    ) -> Result<Vec<Result<Outcome>>> {
        let (index, checks) = self.admit_fields(index, operations).await?;
        let valid = operations.iter().enumerate().filter(|(place, _)| checks[*place].is_ok());
        let valid = valid.map(|(place, it)| (place, Span::hash(it.id.as_bytes()), *it)).collect();
        let mut parts = Vec::new();
        for (column, part) in by_column(&index, valid) {
            let held =
                self.tickets.take(self.node(), || self.next_number(), (index.id, column.span));
            parts.push(self.write_part(&index, held, part, refreshes));
        }
        let mut outcomes: Vec<_> = checks.into_iter().map(|check| check.err().map(Err)).collect();
        for (place, outcome) in join_all(parts).await.into_iter().flatten() {
            outcomes[place] = Some(outcome);
        }
        let unanswered = || Err(Failure::Foreign("a leader has left out an outcome".into()).into());
        Ok(outcomes.into_iter().map(|outcome| outcome.unwrap_or_else(unanswered)).collect())
    }

    /// Writes what belonged to one column. If that splits, its halves are sent the same ticket,
    /// and have inherited its receipt if there is one.
    async fn write_part(
        self: &Arc<Self>,
        index: &IndexMeta,
        held: Held<'_>,
        mut waiting: Part<'_>,
        refreshes: bool,
    ) -> Vec<(usize, Result<Outcome>)> {
        let (mut outcomes, mut retry) = (Vec::with_capacity(waiting.len()), Retry::new());
        let fail = |part: Part, error: Error| -> Vec<_> {
            part.into_iter().map(|(place, ..)| (place, Err(error.clone()))).collect()
        };
        let error = loop {
            let latest = match self.meta().latest(index) {
                Ok(latest) => latest.clone(),
                Err(error) => break error,
            };
            let parts: Vec<_> = by_column(&latest, std::mem::take(&mut waiting)).collect();
            for (column, part) in parts {
                let operations = Operation::encode_all(part.iter().map(|it| it.2)).into();
                let (ticket, mapping_version) = (held.ticket(column.span), index.mapping_version);
                let call = Write { ticket, mapping_version, refreshes, operations };
                match self.lead(column.group, call).await {
                    Ok(done) => outcomes.extend(part.iter().map(|it| it.0).zip(done)),
                    Err(Failure::Moved) => waiting.extend(part),
                    Err(failure) => outcomes.extend(fail(part, uncertain(failure))),
                }
            }
            if waiting.is_empty() {
                return outcomes;
            }
            if let Err(failure) = retry.after(Failure::Moved).await {
                break uncertain(failure);
            }
        };
        outcomes.extend(fail(waiting, error));
        outcomes
    }

    /// The document with this id, after every acknowledged write.
    pub async fn get(
        self: &Arc<Self>,
        index: &IndexMeta,
        id: &str,
    ) -> Result<Option<StoredDocument>> {
        let (hash, mut retry) = (Span::hash(id.as_bytes()), Retry::new());
        loop {
            let latest = self.meta().latest(index)?.clone();
            match self.lead(latest.columns[latest.column_of(hash)].group, Get(id.into())).await {
                Err(failure @ Failure::Moved) => retry.after(failure).await?,
                found => return Ok(found?),
            }
        }
    }
}

fn uncertain(failure: Failure) -> Error {
    match failure {
        Failure::Refused(error) => error,
        cause => {
            Failure::unavailable(format!("the write may or may not take effect: {cause}")).into()
        }
    }
}
