//! Searches an index that is cut into columns, for the reply that one snapshot would give.
//!
//! A search has up to three kinds of round. It *opens* with the statistics and candidate terms that
//! the query depends on. Each column then *scores* as the whole index would, and sends its first
//! hits written out. Last, the hits of the page that are not among those are *fetched*.

mod column;
mod export;
mod fusing;
mod message;
mod page;

use std::borrow::Cow;

use nostos_engine::{Aggregated, Aggregation, AggregationKind, Merger, Query, Survey, Total};
use serde::de::DeserializeOwned;

pub use column::answer;
pub use export::Export;
pub use message::Ranked;

use super::Search;
use super::profile::{Cost, Network};
use crate::{Reply, Result};
use fusing::Fusing;
use message::{
    Head, Question, Resolved, Scored, Scoring, Showing, Summary, Task, decode, encode, malformed,
};
use page::Hits;

/// The coordinator of one search over the columns of an index.
///
/// ```
/// use nostos_api::{Params, Search, Spread, Step, answer};
/// use nostos_engine::Snapshot;
///
/// let columns = [Snapshot::default(), Snapshot::default()];
/// let search = Search::parse_count(columns[0].mapping(), &Params::default(), b"")?;
/// let (mut spread, mut answers) = (Spread::new(search, columns.len()), Vec::new());
/// let reply = loop {
///     let questions = match spread.step("books", answers)? {
///         Step::Ask(questions) => questions,
///         Step::Done(reply) => break reply,
///     };
///     let ask = |(column, question): (_, Option<Vec<u8>>)| {
///         question.map(|question| answer("books", column, &question)).transpose()
///     };
///     answers = columns.iter().zip(questions).map(ask).collect::<Result<_, _>>()?;
/// };
/// assert!(reply.body.starts_with(br#"{"count":0,"#));
/// # Ok::<(), nostos_api::Error>(())
/// ```
#[derive(Debug)]
pub struct Spread {
    search: Search,
    columns: usize,
    /// What is ranked before the search has its query, and afterwards the words to highlight.
    fusing: Option<Box<Fusing>>,
    marked: Option<Query>,
    /// What the next answers are to.
    round: Round,
    survey: Survey,
    resolved: Resolved,
    summary: Option<Summary>,
    hits: Hits,
    total: Option<Total>,
    max_score: Option<f32>,
    aggregated: Vec<Aggregated>,
    cost: Cost,
    network: Network,
}

/// What a [`Spread`] needs next.
#[derive(Debug)]
pub enum Step {
    /// For each column, a question to [`answer`], or none.
    Ask(Vec<Option<Vec<u8>>>),
    /// Nothing: this is the reply.
    Done(Reply),
}

#[derive(Clone, Copy, Debug)]
enum Round {
    None,
    Open,
    Score,
    /// The aggregations again, since a column has withheld a term that may be returned.
    Recount,
    Fetch,
}

type Messages = Vec<Option<Vec<u8>>>;

impl Spread {
    /// Prepares `search`, which was parsed with the newest mapping of the index.
    pub fn new(mut search: Search, columns: usize) -> Self {
        let resolved = Resolved { statistics: Default::default(), query: Query::Nothing };
        let (survey, hits, aggregated, cost, network) = Default::default();
        Self {
            fusing: search.fusion.take().map(Fusing::new),
            marked: None,
            search,
            columns,
            round: Round::None,
            survey,
            resolved,
            summary: None,
            hits,
            total: None,
            max_score: None,
            aggregated,
            cost,
            network,
        }
    }

    /// Takes an answer for each column that was asked, and `None` for the others. The first call
    /// takes an empty vector. The columns write the name `_index` into their hits themselves.
    pub fn step(&mut self, index: &str, mut answers: Vec<Option<Vec<u8>>>) -> Result<Step> {
        if let Some(questions) = self.fuse(index, &mut answers)? {
            return Ok(Step::Ask(questions));
        }
        loop {
            if !matches!(self.round, Round::None) && answers.len() != self.columns {
                return Err(malformed("the answers are not one for each column"));
            }
            let questions = match self.round {
                Round::None => Some(self.open()?),
                Round::Open => {
                    for answer in &answers {
                        let (report, _) = self.read(answer.as_deref())?;
                        self.survey.add(report)?;
                    }
                    Some(self.open()?)
                }
                Round::Score | Round::Recount => self.merge(answers)?,
                Round::Fetch => self.take_fetched(answers)?,
            };
            match questions {
                None => return self.reply().map(Step::Done),
                Some(none) if self.columns == 0 => answers = none,
                Some(questions) => {
                    self.network.rounds += 1;
                    return Ok(Step::Ask(questions));
                }
            }
        }
    }

    /// The request.
    pub fn search(&self) -> &Search {
        &self.search
    }

    /// Once it is done, the hits of the page, in their order.
    pub fn hits(&self) -> impl ExactSizeIterator<Item = &Ranked> + DoubleEndedIterator {
        self.hits.iter()
    }

    /// Once it is done, the number of matches, if that was asked for.
    pub fn total(&self) -> Option<Total> {
        self.total
    }

    /// Notes bytes that nodes have sent one another for this search, for its profile.
    pub fn count_sent(&mut self, bytes: u64) {
        self.network.bytes += bytes;
    }

    fn read<'a, T: DeserializeOwned>(&mut self, answer: Option<&'a [u8]>) -> Result<(T, &'a [u8])> {
        let answer = answer.ok_or_else(|| malformed("a column has not answered"))?;
        let (Head { cost, content }, text) = decode(answer)?;
        cost.into_iter().for_each(|cost| self.cost.add(cost));
        Ok((content, text))
    }

    fn question(&self, task: Task) -> Vec<u8> {
        encode(&Question { is_profiled: self.search.is_profiled, task }, &[])
    }

    /// Asks what the queries still depend on or, if that is nothing, for the scores.
    fn open(&mut self) -> Result<Messages> {
        let (search, survey) = (&self.search, &mut self.survey);
        // One column is the whole index, and finds out by itself what it needs.
        let mut resolve = |query: &Query, is_scored| match self.columns {
            1 => Survey::check(query).map(|()| query.clone()),
            _ => survey.resolve(query, is_scored),
        };
        self.resolved.query = resolve(&search.query, search.needs_scores())?;
        if let Some(all) = &search.aggregations {
            let own = Some(&all.query).filter(|&query| *query != search.query);
            let query =
                own.map(|query| resolve(query, search.min_score().is_some())).transpose()?;
            let mut requests = all.requests().to_vec();
            resolve_filters(&mut requests, &mut |query| resolve(query, false))?;
            self.summary = Some(Summary { query, requests, may_guess: true });
        }
        let question = if let Some(inquiry) = self.survey.inquiry() {
            self.round = Round::Open;
            self.question(Task::Open(inquiry))
        } else {
            self.round = Round::Score;
            self.resolved.statistics = std::mem::take(&mut self.survey).into_statistics();
            self.resolved.statistics.kinds.extend(self.search.kinds.iter().cloned());
            self.question(Task::Score(self.scoring()))
        };
        Ok(vec![Some(question); self.columns])
    }

    fn scoring(&self) -> Scoring<'_> {
        let search = &self.search;
        let eager = page::eager_hits(search.skipped(), search.options.limit, self.columns);
        Scoring {
            resolved: Cow::Borrowed(&self.resolved),
            options: search.options,
            selection: search.selection.as_ref().map(Cow::Borrowed),
            wants_best: search.seeks_best(),
            summary: self.summary.as_ref().map(Cow::Borrowed),
            eager: eager.and_then(|count| Some((count, self.showing(true)?))),
        }
    }

    /// How hits are written, by a column that `has_query` as it was resolved.
    fn showing(&self, has_query: bool) -> Option<Showing<'_>> {
        let (page, asked) =
            (self.search.page()?, self.marked.as_ref().unwrap_or(&self.search.query));
        let is_needed =
            page.shown.highlights.is_some() && !(has_query && *asked == self.resolved.query);
        let marked = is_needed.then_some(Cow::Borrowed(asked));
        Some(Showing { shown: Cow::Borrowed(&page.shown), marked })
    }

    /// Adds up what the columns have found.
    fn merge(&mut self, answers: Messages) -> Result<Option<Messages>> {
        let is_first = matches!(self.round, Round::Score);
        let (mut partials, mut count, mut best) = (Vec::new(), 0_u64, None::<f32>);
        for (column, answer) in answers.into_iter().enumerate() {
            let (scored, text): (Scored, _) = self.read(answer.as_deref())?;
            let keys = self.search.selection.as_ref().map_or(0, |selection| selection.sort.len());
            if scored.hits.iter().any(|hit| hit.values.len() != keys) {
                return Err(malformed("a hit has not one value for each sort key"));
            }
            partials.push(scored.partial);
            count = count.saturating_add(scored.total.map_or(0, Total::least));
            best = best.into_iter().chain(scored.best).reduce(f32::max);
            if is_first {
                let text = (text.len(), answer.unwrap_or_default());
                self.hits.add(column, scored.hits, &scored.lengths, text)?;
            }
        }
        if is_first {
            let (search, selection) = (&self.search, self.search.selection.as_ref());
            self.total = search.options.count_up_to.map(|most| Total::of(count, most));
            let first = self.hits.choose(selection, search.skipped()..search.options.limit);
            self.max_score = search.max_score(first, || Ok(best))?;
        }
        if let Some(summary) = &mut self.summary {
            let mut merger = Merger::new(&summary.requests);
            for partial in partials {
                merger.add(partial.ok_or_else(|| malformed("it lacks the aggregations"))?)?;
            }
            match merger.finish()? {
                Some(aggregated) => self.aggregated = aggregated,
                None if std::mem::take(&mut summary.may_guess) => return Ok(Some(self.recount())),
                None => return Err(malformed("a column has withheld terms")),
            }
        }
        self.fetch()
    }

    fn recount(&mut self) -> Messages {
        self.round = Round::Recount;
        let mut scoring = Scoring { wants_best: false, eager: None, ..self.scoring() };
        (scoring.options.limit, scoring.options.count_up_to) = (0, None);
        vec![Some(self.question(Task::Score(scoring))); self.columns]
    }

    /// Asks for the hits of the page that are not written yet, if there are any.
    fn fetch(&mut self) -> Result<Option<Messages>> {
        self.round = Round::Fetch;
        let Some(unwritten) = self.hits.unwritten(self.columns)? else { return Ok(None) };
        let question = |hits: Vec<&Ranked>| {
            let is_explained = self.search.is_explained();
            let showing = self.showing(is_explained).filter(|_| !hits.is_empty())?;
            let hits = hits.into_iter().map(|hit| (Cow::from(&hit.id), hit.score)).collect();
            let context = is_explained.then_some(Cow::Borrowed(&self.resolved));
            Some(self.question(Task::Fetch { context, showing, hits }))
        };
        Ok(Some(unwritten.into_iter().map(question).collect()))
    }

    fn take_fetched(&mut self, answers: Messages) -> Result<Option<Messages>> {
        let mut fetched = Vec::with_capacity(answers.len());
        for answer in answers {
            let Some(answer) = answer else {
                fetched.push(None);
                continue;
            };
            let (lengths, text): (Vec<usize>, _) = self.read(Some(&answer))?;
            fetched.push(Some((lengths, (text.len(), answer))));
        }
        self.hits.add_fetched(fetched)?;
        self.fetch()
    }

    fn reply(&mut self) -> Result<Reply> {
        let (search, hits) = (&self.search, &self.hits);
        let mut reply = search.write(self.total, &self.aggregated, |page, reply| {
            page.write((self.total, self.max_score), hits.iter().len(), reply, |number, reply| {
                Ok(hits.write(number, reply))
            })
        })?;
        if search.is_profiled {
            self.cost.write(search.started, Some(&self.network), &mut reply);
        }
        Ok(reply)
    }
}

fn resolve_filters(
    requests: &mut [Aggregation],
    resolve: &mut impl FnMut(&Query) -> nostos_engine::Result<Query>,
) -> Result<()> {
    for Aggregation { kind, children } in requests {
        resolve_filters(children, resolve)?;
        if let AggregationKind::Filters(queries) = kind {
            *queries = queries.iter().map(&mut *resolve).collect::<Result<_, _>>()?;
        }
    }
    Ok(())
}
