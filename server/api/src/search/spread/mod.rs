//! Searches an index that is cut into columns, for the reply that one snapshot would give.
//!
//! A search *opens* with the statistics, candidate terms and neighbours that its query depends on.
//! The leaves of a fusion are *ranked* next. Each column then *scores* as the whole index would, and
//! sends its first hits written out. Last, the hits of the page that are not among those are
//! *fetched*. A round that a search does not need is left out.

mod column;
mod export;
mod member;
mod message;
mod page;

use std::iter::repeat_n;

use nostos_engine::{Aggregated, Mapping, Merger, Partial, Query, Snapshot, Survey, Total};
use serde::de::DeserializeOwned;

pub use column::answer;
pub use export::Export;
pub use message::Ranked;

use super::Search;
use super::profile::{Cost, Network};
use crate::{Error, Reply, Result};
use member::Member;
use message::{Head, Scored, Task, decode, malformed};
use page::Hits;

/// The coordinator of one search over the columns of an index, or of several.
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
    /// One at least. The first one's reading of the request shapes the reply.
    members: Vec<Member>,
    /// Those of all members, in their order.
    columns: usize,
    /// What the next answers are to.
    round: Round,
    survey: Survey,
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
    Rank,
    Score,
    /// The aggregations again, since a column has withheld a term that may be returned.
    Recount,
    Fetch,
}

type Messages = Vec<Option<Vec<u8>>>;

impl Spread {
    /// Prepares `search`, which was parsed with the newest mapping of the index.
    pub fn new(search: Search, columns: usize) -> Self {
        Self::of(vec![Member::new(search, columns)])
    }

    /// Prepares a search of several indexes, each with its newest mapping and its number of columns.
    /// They are scored by their joint statistics, and their columns are numbered through in order.
    ///
    /// # Errors
    ///
    /// If `parse` refuses the request for one of them, or they differ in the type of a field that
    /// is sorted or aggregated.
    pub fn across(
        indexes: &[(&Mapping, usize)],
        mut parse: impl FnMut(&Mapping) -> Result<Search>,
    ) -> Result<Self> {
        if indexes.is_empty() {
            return Ok(Self::new(parse(&Mapping::default())?, 0));
        }
        let mappings = Mapping::jointly(&Vec::from_iter(indexes.iter().map(|index| index.0)));
        let members = mappings.iter().zip(indexes);
        let members = members.map(|(mapping, index)| Ok(Member::new(parse(mapping)?, index.1)));
        let members = members.collect::<Result<Vec<_>>>()?;
        members[1..].iter().try_for_each(|member| members[0].check_beside(member))?;
        Ok(Self::of(members))
    }

    fn of(members: Vec<Member>) -> Self {
        let (columns, round) = (members.iter().map(|member| member.columns).sum(), Round::None);
        let (survey, hits, total, max_score, aggregated, cost, network) = Default::default();
        Self { members, columns, round, survey, hits, total, max_score, aggregated, cost, network }
    }

    /// Runs it on this thread, given each column after the name of its index.
    pub fn run(&mut self, columns: &[(&str, &Snapshot)]) -> Result<Reply> {
        let mut answers = Vec::new();
        loop {
            let questions = match self.step("", answers)? {
                Step::Ask(questions) => questions,
                Step::Done(reply) => return Ok(reply),
            };
            let ask = |(&(index, snapshot), question): (_, Option<Vec<u8>>)| {
                question.map(|question| answer(index, snapshot, &question)).transpose()
            };
            answers = columns.iter().zip(questions).map(ask).collect::<Result<_>>()?;
        }
    }

    /// Takes an answer for each column that was asked, and `None` for the others. The first call
    /// takes an empty vector. The columns write the name `_index` into their hits themselves.
    pub fn step(&mut self, _index: &str, mut answers: Vec<Option<Vec<u8>>>) -> Result<Step> {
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
                Round::Rank => {
                    let read = |answer: &Option<Vec<u8>>| Ok(self.read(answer.as_deref())?.0);
                    let columns = answers.iter().map(read).collect::<Result<_>>()?;
                    self.members[0].fuse(columns)?;
                    Some(self.open()?)
                }
                Round::Score => self.take_scored(answers)?,
                Round::Recount => self.take_recounted(&answers)?,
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
        &self.members[0].search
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

    /// Asks all columns of each member the same.
    fn ask_all(&self, task: impl Fn(&Member) -> Vec<u8>) -> Messages {
        let each =
            self.members.iter().flat_map(|member| repeat_n(Some(task(member)), member.columns));
        each.collect()
    }

    /// Asks what the queries still depend on or, if that is nothing, for their hits.
    fn open(&mut self) -> Result<Messages> {
        let (are_several, is_fused) = (self.members.len() > 1, self.search().fusion.is_some());
        let mut resolve = |query: &Query, is_scored| match self.columns {
            _ if are_several && (is_fused || has_knn(query)) => {
                Err(Error::argument("[knn] and [rrf] are not supported over several indexes"))
            }
            // One column is the whole index, and finds out by itself what it needs.
            1 => Ok(Survey::check(query).map(|()| query.clone())?),
            _ => Ok(self.survey.resolve(query, is_scored)?),
        };
        self.members.iter_mut().try_for_each(|member| member.resolve(&mut resolve))?;
        if let Some(inquiry) = self.survey.inquiry() {
            self.round = Round::Open;
            return Ok(vec![Some(self.members[0].question(Task::Open(inquiry))); self.columns]);
        }
        for member in &mut self.members {
            member.set_statistics(self.survey.statistics().clone());
        }
        if is_fused {
            self.round = Round::Rank;
            return Ok(self.ask_all(|member| member.question(member.ranking())));
        }
        self.round = Round::Score;
        let search = self.search();
        let eager = page::eager_hits(search.skipped(), search.options.limit, self.columns);
        Ok(self.ask_all(|member| member.question(Task::Score(member.scoring(eager)))))
    }

    /// Adds up what the columns have found.
    fn take_scored(&mut self, answers: Messages) -> Result<Option<Messages>> {
        let (mut partials, mut count, mut best) = (Vec::new(), 0_u64, None::<f32>);
        for (column, answer) in answers.into_iter().enumerate() {
            let (scored, text): (Scored, _) = self.read(answer.as_deref())?;
            partials.push(scored.partial);
            count = count.saturating_add(scored.total.map_or(0, Total::least));
            best = best.into_iter().chain(scored.best).reduce(f32::max);
            let text = (text.len(), answer.unwrap_or_default());
            self.hits.add(column, scored.hits, &scored.lengths, text)?;
        }
        let search = &self.members[0].search;
        let is_sorted = search.page().is_some_and(|page| !page.order.is_default());
        let selection = search.selection.as_ref().filter(|_| is_sorted);
        let first = self.hits.choose(selection, search.skipped()..search.options.limit)?;
        self.total = search.options.count_up_to.map(|most| Total::of(count, most));
        self.max_score = search.max_score(first, || Ok(best))?;
        if self.aggregate(partials)? {
            return self.fetch();
        }
        self.round = Round::Recount;
        Ok(Some(self.ask_all(|member| member.question(Task::Score(member.recounting())))))
    }

    fn take_recounted(&mut self, answers: &Messages) -> Result<Option<Messages>> {
        let read = |answer: &Option<Vec<u8>>| Ok(self.read::<Scored>(answer.as_deref())?.0.partial);
        let partials = answers.iter().map(read).collect::<Result<_>>()?;
        if self.aggregate(partials)? { self.fetch() } else { Err(malformed("it withholds terms")) }
    }

    /// Adds up the columns' aggregations, and tells whether that settles them.
    fn aggregate(&mut self, partials: Vec<Option<Partial>>) -> Result<bool> {
        let Some(summary) = &self.members[0].summary else { return Ok(true) };
        let mut merger = Merger::new(&summary.requests);
        for partial in partials {
            merger.add(partial.ok_or_else(|| malformed("it lacks the aggregations"))?)?;
        }
        Ok(merger.finish()?.map(|aggregated| self.aggregated = aggregated).is_some())
    }

    /// Asks for the hits of the page that are not written yet, if there are any.
    fn fetch(&mut self) -> Result<Option<Messages>> {
        self.round = Round::Fetch;
        let Some(unwritten) = self.hits.unwritten(self.columns)? else { return Ok(None) };
        let members = self.members.iter().flat_map(|member| repeat_n(member, member.columns));
        let question = |(member, hits): (&Member, _)| Some(member.question(member.fetching(hits)?));
        Ok(Some(members.zip(unwritten).map(question).collect()))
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

    fn reply(&self) -> Result<Reply> {
        let (search, hits) = (self.search(), &self.hits);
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

fn has_knn(query: &Query) -> bool {
    matches!(query, Query::Knn(_)) || query.children().any(has_knn)
}
