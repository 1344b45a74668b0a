//! Makes a write that is sent several times apply once.
//!
//! Each has a ticket. A group keeps a receipt for it, and answers a repeat from that, until a later
//! ticket of the same node shows that no one waits for it any more.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use nostos_engine::Outcome;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{NodeId, Span};

pub(crate) type Outcomes = Vec<nostos_api::Result<Outcome>>;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Ticket {
    node: NodeId,
    number: u64,
    /// The node has given up, or has the answer to, all its tickets for this group below this.
    floor: u64,
}

/// The tickets that a node waits on, each with its index and span.
#[derive(Default)]
pub(crate) struct Tickets(Mutex<BTreeMap<u64, (u64, Span)>>);

/// A ticket that is waited on until this is dropped.
pub(crate) struct Held<'a> {
    tickets: &'a Tickets,
    node: NodeId,
    number: u64,
    index: u64,
}

impl Tickets {
    /// `number` gives a number above all before it.
    pub fn take(
        &self,
        node: NodeId,
        number: impl FnOnce() -> u64,
        (index, span): (u64, Span),
    ) -> Held<'_> {
        // Under the lock, or a later ticket's floor could pass this one before it is listed.
        let mut open = self.0.lock();
        let number = number();
        open.insert(number, (index, span));
        Held { tickets: self, node, number, index }
    }
}

impl Held<'_> {
    /// The ticket for the group of `span`, which after a split is a part of the first one.
    pub fn ticket(&self, span: Span) -> Ticket {
        let open = self.tickets.0.lock();
        let first = open.iter().find(|(_, open)| open.0 == self.index && open.1.overlaps(span));
        let floor = first.map_or(self.number, |(number, _)| *number);
        Ticket { node: self.node, number: self.number, floor }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.tickets.0.lock().remove(&self.number);
    }
}

/// What a group remembers of tickets.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Receipts(BTreeMap<NodeId, Account>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Account {
    floor: u64,
    /// The hash of each operation's id with its outcome, as Base64 of postcard: a bulk has many.
    receipts: BTreeMap<u64, Arc<str>>,
}

impl Receipts {
    /// Whether the ticket was applied or given up. If so, the outcomes that fall in `span`.
    pub fn repeat(&self, ticket: Ticket, span: Span) -> Option<Outcomes> {
        let account = self.0.get(&ticket.node)?;
        let Some(receipt) = account.receipts.get(&ticket.number) else {
            return (ticket.number < account.floor).then(Vec::new);
        };
        let bytes = BASE64_STANDARD.decode(&**receipt).unwrap_or_default();
        let all: Vec<(u32, _)> = postcard::from_bytes(&bytes).unwrap_or_default();
        Some(all.into_iter().filter(|(hash, _)| span.contains(*hash)).map(|(_, it)| it).collect())
    }

    pub fn add(&mut self, ticket: Ticket, hashes: impl Iterator<Item = u32>, outcomes: &Outcomes) {
        let account = self.0.entry(ticket.node).or_default();
        account.floor = account.floor.max(ticket.floor);
        account.receipts = account.receipts.split_off(&account.floor);
        let bytes = crate::calls::encode(&hashes.zip(outcomes).collect::<Vec<_>>());
        account.receipts.insert(ticket.number, BASE64_STANDARD.encode(bytes).into());
    }
}
