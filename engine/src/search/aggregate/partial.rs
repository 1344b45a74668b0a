//! What one column of an index contributes to aggregations.
//!
//! Each aggregation has one [`Piece`], with a list by owner. At the top there is one owner. Those
//! of a child are the buckets of its parent's piece, in the order in which they stand there.

use serde::{Deserialize, Serialize};

use super::choice::{Buckets, Candidate, docs_of};
use super::stats::Total;
use super::{BucketOrder, Terms};
use crate::Value;

/// Fewer buckets than this are not worth the risk of being asked again.
const MIN_WITHHELD: usize = 32;

/// One column's part in some aggregations. [`Merger`](crate::Merger) adds the parts up.
#[derive(Debug, Serialize, Deserialize)]
pub struct Partial(pub(super) Vec<Piece>);

/// A parent's piece comes before those of its children.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Piece {
    /// Terms, the steps of a histogram, or the values of a cardinality.
    Keyed {
        keys: Vec<Value>,
        /// The first so many keys get a bucket even if it is empty.
        live: u32,
        owners: Vec<Offer>,
    },
    /// For each owner, the documents of each range or filter. An empty bucket owns nothing.
    Listed(Vec<u32>),
    Figures(Vec<Total>),
}

/// The buckets of one owner.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Offer {
    /// Each one's index among the keys, and its documents.
    pub buckets: Vec<(u32, u32)>,
    /// The documents of all buckets that are withheld.
    pub withheld: u64,
    /// The most that one of those has, or 0 if none of them can be returned.
    pub largest: u32,
}

impl Offer {
    /// Takes the terms out of `all` that the whole index cannot return. If it `may_guess`, it also
    /// takes those that it will hardly return. No bucket is offered yet.
    pub fn withhold(
        buckets: &impl Buckets,
        terms: &Terms,
        all: &mut Vec<Candidate>,
        may_guess: bool,
    ) -> Self {
        let (total, mut largest) = (docs_of(all), 0);
        match terms.order.first() {
            _ if all.len() <= terms.size || terms.size == 0 => {}
            Some((BucketOrder::Key, _)) if terms.min_docs <= 1 => buckets.choose_terms(terms, all),
            Some((BucketOrder::Docs, true)) if may_guess => {
                let last = all.select_nth_unstable_by_key(terms.size - 1, |one| !one.docs).1.docs;
                let cut = negligible(last);
                let small = all.iter().map(|one| one.docs).filter(|&docs| docs <= cut);
                if small.clone().count() >= MIN_WITHHELD {
                    largest = small.max().unwrap_or(0) as u32;
                    all.retain(|one| one.docs > cut);
                }
            }
            _ => {}
        }
        Self { buckets: Vec::with_capacity(all.len()), withheld: total - docs_of(all), largest }
    }
}

/// The documents up to which a term is hardly among the commonest of the index, if the last of this
/// column's commonest has `last`. Documents are dealt by a hash, so a count varies by its root.
fn negligible(last: u64) -> u64 {
    if last < 16 { 0 } else { last.saturating_sub(6 * last.isqrt()).max(last / 4) }
}
