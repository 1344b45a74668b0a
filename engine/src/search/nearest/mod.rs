//! Finds the documents whose dense vectors are nearest to a query's.
//!
//! A field's rows lie on *shelves*: those of one segment that share their codes, or that have
//! none. On each, a query takes the cheapest way that keeps its promise: through the few rows that
//! its filter allows, on a [`walk`] of the nearest lists, or in an exact [`pass`] with the others of
//! its batch. Every way ends in the same exact scores.

mod allowed;
mod best;
mod pass;
mod seeker;
mod walk;

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use crate::kernels::Kernels;
use crate::kernels::dense::Target;
use crate::segment::{Codes, DenseColumn, PagedFile, Probe};
use crate::snapshot::Part;
use crate::{Hit, Knn, Query, Result, SearchOptions, Snapshot, cache};
use allowed::Allowed;
use best::Best;
use pass::{Pass, Rider};
use seeker::Seeker;
use walk::Purpose;

/// The most queries in one pass. Their codes and a piece of the shelf then fit the cache together.
const MAX_RIDERS: usize = 256;
/// A request repeats its query for its aggregations, so equal clauses are found among so many.
const RECENT_CLAUSES: usize = 64;
/// Bounding one chosen row takes about as long as passing this many heads or sketches.
const CHOSEN_ROW_COST: f32 = 12.0;
/// The recall of the walk that gives an exact search its first floor.
const FLOOR_RECALL: f32 = 0.8;

struct Question<'a> {
    snapshot: &'a Snapshot,
    kernels: &'static Kernels,
    knn: &'a Knn,
    target: Target,
    allowed: Option<Arc<Allowed>>,
    /// Below 1, if the search is approximate.
    recall: Option<f32>,
}

struct Shelf<'a> {
    /// The segment, and its place in the snapshot.
    part: &'a Part,
    number: usize,
    column: &'a DenseColumn,
    codes: Option<&'a Codes>,
    rows: Range<u32>,
    /// Its share of the field's rows.
    share: f32,
}

impl<'a> Shelf<'a> {
    fn file(&self) -> &'a PagedFile {
        &self.part.segment.file
    }
}

/// What is left to do for a query on a shelf.
enum Way {
    Done,
    Pass(Option<Probe>),
}

impl Snapshot {
    /// The neighbours that `knn` asks for, by falling score and then by id. Of `options`, the limit
    /// and the count are not used.
    pub fn nearest(&self, knn: &Knn, options: &SearchOptions) -> Result<Vec<Hit>> {
        Ok(self.nearest_batch(&[knn], options)?.pop().unwrap_or_default())
    }

    /// The neighbours for each of `batch`. Exact searches of one field share a pass over it.
    pub fn nearest_batch(&self, batch: &[&Knn], options: &SearchOptions) -> Result<Vec<Vec<Hit>>> {
        let (mut order, mut found) =
            (Vec::from_iter(0..batch.len()), vec![Vec::new(); batch.len()]);
        order.sort_by_key(|&index| &batch[index].field);
        let fields = order.chunk_by(|&a, &b| batch[a].field == batch[b].field);
        for some in fields.flat_map(|same| same.chunks(MAX_RIDERS)) {
            let projected = some.iter().map(|&index| batch[index].projected(self.mapping()));
            let projected = projected.collect::<Result<Vec<_>>>()?;
            let clauses = projected.iter().map(|knn| &**knn);
            let hits = cache::scope(|| self.find_nearest(clauses, options))?;
            some.iter().zip(hits).for_each(|(&index, hits)| found[index] = hits);
        }
        Ok(found)
    }

    /// The query that matches `hits` with their scores, in any snapshot that has their ids.
    pub fn given(&self, hits: &[Hit]) -> Result<Query> {
        self.prefetch(hits.iter().map(|hit| hit.doc), false)?;
        let named = hits.iter().map(|hit| Ok((self.id(hit.doc)?, hit.score)));
        named.collect::<Result<_>>().map(Query::Given)
    }

    /// Replaces each `knn` in `queries` by its neighbours, which are found as one batch. After an
    /// error the queries are as they were.
    pub fn resolve_knn<'q>(
        &self,
        queries: impl IntoIterator<Item = &'q mut Query>,
        options: &SearchOptions,
    ) -> Result<()> {
        let (mut open, mut leaves) = (Vec::from_iter(queries), Vec::new());
        while let Some(query) = open.pop() {
            match query {
                Query::Knn(_) => leaves.push(query),
                _ => open.extend(query.children_mut()),
            }
        }
        let (mut batch, mut numbers) = (Vec::<&Knn>::new(), Vec::new());
        for leaf in &leaves {
            let Query::Knn(knn) = &**leaf else { continue };
            let known = (0..batch.len()).rev().take(RECENT_CLAUSES).find(|&at| *batch[at] == **knn);
            numbers.push(known.unwrap_or(batch.len()));
            batch.extend(known.is_none().then_some(&**knn));
        }
        let found = self.nearest_batch(&batch, options)?;
        let given = found.iter().map(|hits| self.given(hits)).collect::<Result<Vec<_>>>()?;
        leaves.into_iter().zip(numbers).for_each(|(leaf, number)| *leaf = given[number].clone());
        Ok(())
    }

    /// All of `clauses` are on one field.
    fn find_nearest<'a>(
        &self,
        clauses: impl Iterator<Item = &'a Knn>,
        options: &SearchOptions,
    ) -> Result<Vec<Vec<Hit>>> {
        let (mut questions, mut best) = (Vec::<Question>::new(), Vec::new());
        for knn in clauses {
            let dense = knn.check(self.mapping())?.cloned().unwrap_or_default();
            let allowed = match (&knn.filter, questions.last()) {
                (_, Some(last)) if last.knn.filter == knn.filter => last.allowed.clone(),
                (Some(filter), _) => {
                    Some(Arc::new(Allowed::new(self, filter, options.instruction_set)?))
                }
                (None, _) => None,
            };
            let (kernels, target) =
                (options.instruction_set.kernels(), Target::new(dense.similarity, &knn.vector));
            let recall = knn.recall.or(dense.recall).filter(|&recall| recall < 1.0);
            questions.push(Question { snapshot: self, kernels, knn, target, allowed, recall });
            let floor = knn.similarity.map_or(0.0, |limit| dense.similarity.score_at_limit(limit));
            best.push(Best::new(knn.k, floor));
        }
        let shelves = questions.first().map(|first| self.shelves(first, options.exhaustive));
        for shelf in &shelves.transpose()?.unwrap_or_default() {
            // Over the vectors, the records and the heads.
            let mut passes = [None, shelf.codes, shelf.codes].map(|codes| Pass {
                shelf,
                codes,
                riders: Vec::new(),
            });
            for (number, (question, best)) in questions.iter().zip(&mut best).enumerate() {
                let mut seeker = Seeker { question, shelf, best };
                let Way::Pass(probe) = cache::scope(|| seeker.begin())? else { continue };
                let coded = probe.as_ref().zip(shelf.codes);
                let heads =
                    cache::scope(|| coded.map_or(Ok(None), |coded| seeker.heads_that_pay(coded)))?;
                let way = usize::from(probe.is_some()) + usize::from(heads.is_some());
                passes[way].riders.push(Rider { number, question, probe, heads });
            }
            passes.iter().try_for_each(|pass| pass.run(&mut best, options.threads))?;
        }
        best.into_iter().zip(&questions).map(|(best, question)| best.finish(question)).collect()
    }

    /// The shelves of a question's field, from the largest on, which sets the best floor.
    fn shelves(&self, question: &Question, ignores_codes: bool) -> Result<Vec<Shelf<'_>>> {
        let (mut shelves, knn) = (Vec::new(), question.knn);
        let dense = self.mapping().field(&knn.field).and_then(|field| field.dense.as_ref());
        for (number, part) in self.parts.iter().enumerate() {
            let Some((column, dense)) = part.segment.dense(&knn.field).zip(dense) else { continue };
            if (Some(column.dims), column.similarity) != (dense.dims, dense.similarity) {
                return Err(part.segment.file.damaged("its vectors are not as the mapping says"));
            }
            let shelf = |codes, rows| Shelf { part, number, column, codes, rows, share: 0.0 };
            match &column.codes[..] {
                sets @ [_, ..] if !ignores_codes => {
                    shelves.extend(sets.iter().map(|codes| shelf(Some(codes), codes.rows.clone())));
                }
                _ => shelves.push(shelf(None, 0..column.len)),
            }
        }
        let all: usize = shelves.iter().map(|shelf| shelf.rows.len()).sum();
        shelves.iter_mut().for_each(|shelf| shelf.share = shelf.rows.len() as f32 / all as f32);
        shelves.sort_by_key(|shelf| Reverse(shelf.rows.len()));
        Ok(shelves)
    }
}

impl Seeker<'_> {
    /// Answers the question on this shelf, unless that takes a pass.
    fn begin(&mut self) -> Result<Way> {
        crate::checkpoint()?;
        let (Question { kernels, knn, target, allowed, recall, .. }, shelf) =
            (self.question, self.shelf);
        let (file, part, rows) = (shelf.file(), shelf.part, shelf.rows.len() as f32);
        let live = (part.segment.len() - part.deletions.len()) as usize;
        let share = allowed.as_ref().map_or(live, |allowed| allowed.count(part)) as f32
            / part.segment.len() as f32;
        let probe = shelf
            .codes
            .map(|codes| Probe::new(kernels, (file, codes), target.similarity, &knn.vector));
        let probe = probe.transpose()?.flatten();
        let coded = probe.as_ref().zip(shelf.codes);
        let budget = coded
            .zip(*recall)
            .map(|((_, codes), recall)| codes.budget(file, recall, knn.k, shelf.share));
        let budget = budget.transpose()?.flatten();

        let passed =
            budget.map_or(rows, |budget| rows.min(budget.effort / budget.row_weight / share));
        if let Some(allowed) = allowed.as_ref().filter(|_| CHOSEN_ROW_COST * share * rows <= passed)
        {
            return self.choose(coded, allowed).map(|()| Way::Done);
        }
        let Some(coded @ (query, codes)) = coded else { return Ok(Way::Pass(None)) };
        if budget.is_some() || self.best.last().is_none() {
            let route = &mut query.route(kernels, file, codes)?;
            if let Some(budget) = budget
                && !self.is_foreign(codes, route, share)?
            {
                return self.walk(coded, route, budget, Purpose::Hits).map(|()| Way::Done);
            }
            if let Some(budget) = codes.budget(file, FLOOR_RECALL, knn.k, 1.0)? {
                let best = &mut self.best.blank();
                Seeker { best, ..*self }.walk(coded, route, budget, Purpose::Floor)?;
                self.best.floor = best.floor;
            }
        }
        Ok(Way::Pass(probe))
    }

    /// Goes through the allowed rows one by one.
    fn choose(&mut self, coded: Option<seeker::Coded>, allowed: &Allowed) -> Result<()> {
        let (shelf, mut rows, mut candidates) = (self.shelf, Vec::new(), Vec::new());
        let mark = cache::Mark::default();
        for ordinals in allowed.ordinals(shelf.part).chunks(1024) {
            crate::checkpoint()?;
            mark.shed();
            rows.clear();
            for &ordinal in ordinals {
                rows.extend(
                    shelf.column.row(shelf.file(), ordinal)?.filter(|row| shelf.rows.contains(row)),
                );
            }
            match coded {
                Some(coded) => {
                    self.bound(coded, rows.iter().copied(), &mut candidates)?;
                    self.rescore(coded.0, &mut candidates)?;
                }
                None => self.score_each(&rows)?,
            }
        }
        Ok(())
    }
}
