//! What clients asked and were told, and whether one order of each document's events explains it.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use nostos_engine::{Effect, Outcome};

/// A write that was answered this long ago is seen by every search. The interval is one second.
const REFRESHED_AFTER: Duration = Duration::from_millis(1100);

/// A document as a read finds it. Each write has a `value` of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Found {
    pub value: u64,
    pub version: u64,
    pub seq_no: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Write {
    /// `None` deletes.
    pub value: Option<u64>,
    pub condition: Condition,
    pub refreshes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    None,
    Absent,
    Is(Found),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deed {
    /// It may take effect at any time after its start, or never.
    Unanswered(Write),
    Wrote(Write, Outcome),
    Conflicted(Write),
    Got(Option<Found>),
    /// It may lag behind the writes that were not refreshed.
    Searched(Option<Found>),
}

/// A place in the order of all events, and its time.
pub type Stamp = (u64, Duration);

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub deed: Deed,
    pub start: Stamp,
    pub end: Stamp,
}

#[derive(Default)]
pub struct History {
    pub now: Stamp,
    pub events: BTreeMap<String, Vec<Event>>,
    /// The latest version of a record of the meta state whose change was answered.
    pub record_version: u64,
    /// Each found all documents.
    pub searches: Vec<(Stamp, Stamp, BTreeMap<String, Found>)>,
}

/// The value and version of the document, and the least sequence number of the next write.
type State = (Option<(u64, u64)>, u64);

impl History {
    pub fn stamp(&mut self) -> Stamp {
        self.now.0 += 1;
        self.now
    }

    /// Notes an event that ends now, and returns its number among the document's.
    pub fn add(&mut self, id: &str, start: Stamp, deed: Deed) -> usize {
        let (end, events) = (self.stamp(), self.events.entry(id.into()).or_default());
        events.push(Event { deed, start, end });
        events.len() - 1
    }

    pub fn check(&self) -> Result<(), String> {
        for (id, events) in &self.events {
            let mut events = events.clone();
            events.extend(self.searches.iter().map(|&(start, end, ref found)| Event {
                deed: Deed::Searched(found.get(id).copied()),
                start,
                end,
            }));
            events.sort_by_key(|event| event.start);
            let list = || events.iter().map(|event| format!("\n{event:?}")).collect::<String>();
            let mut places = BTreeMap::new();
            for found in events.iter().filter_map(Event::found) {
                if *places.entry(found.value).or_insert(found) != found {
                    return Err(format!("history: a write of {id} applied twice:{}", list()));
                }
            }
            if !Ordering::new(&events).completes(vec![false; events.len()], (None, 0)) {
                return Err(format!("history: no order explains {id}:{}", list()));
            }
        }
        Ok(())
    }
}

impl Event {
    pub fn found(&self) -> Option<Found> {
        match self.deed {
            Deed::Wrote(write, Outcome { seq_no, version, .. }) => {
                Some(Found { value: write.value?, version, seq_no })
            }
            Deed::Got(found) | Deed::Searched(found) => found,
            _ => None,
        }
    }

    fn precedes(&self, later: &Self) -> bool {
        self.end < later.start
            && match (self.deed, later.deed) {
                (Deed::Unanswered(_), _) => false,
                (Deed::Wrote(write, _), Deed::Searched(_)) => {
                    write.refreshes || self.end.1 + REFRESHED_AFTER < later.start.1
                }
                (_, later) => !matches!(later, Deed::Searched(_)),
            }
    }

    /// The state after this, if it can happen in `state`.
    fn follow(&self, state @ (document, least): State) -> Option<State> {
        let version = document.map_or(1, |(_, version)| version + 1);
        let after = |write: Write| write.value.map(|value| (value, version));
        let holds = |write: Write| match write.condition {
            Condition::None => true,
            Condition::Absent => document.is_none(),
            Condition::Is(found) => document.is_some_and(|(value, _)| value == found.value),
        };
        match self.deed {
            Deed::Unanswered(write) => holds(write).then_some((after(write), least)),
            Deed::Conflicted(write) => (!holds(write)).then_some(state),
            Deed::Wrote(write, outcome) => {
                let effect = match (document, write.value) {
                    (None, Some(_)) => Effect::Created,
                    (Some(_), Some(_)) => Effect::Updated,
                    (Some(_), None) => Effect::Deleted,
                    (None, None) => Effect::NotFound,
                };
                let fits = (outcome.effect, outcome.version) == (effect, version);
                (holds(write) && fits && outcome.seq_no >= least)
                    .then_some((after(write), outcome.seq_no + 1))
            }
            Deed::Got(found) | Deed::Searched(found) => {
                (found.map(|it| (it.value, it.version)) == document).then_some(state)
            }
        }
    }
}

/// A search through the orders of one document's events, depth first.
struct Ordering<'a> {
    events: &'a [Event],
    /// For each event, those that have to come before it.
    earlier: Vec<Vec<usize>>,
    tried: HashSet<(Vec<bool>, State)>,
}

impl<'a> Ordering<'a> {
    fn new(events: &'a [Event]) -> Self {
        let before = |it| (0..events.len()).rev().filter(|&n| events[n].precedes(it)).collect();
        Self { events, earlier: events.iter().map(before).collect(), tried: HashSet::new() }
    }

    fn completes(&mut self, mut done: Vec<bool>, state: State) -> bool {
        let mut moves = Vec::new();
        // A read that fits is best taken at once. Events are in the order of their starts, so
        // taking one frees only later ones.
        for (number, event) in self.events.iter().enumerate() {
            if !done[number] && self.earlier[number].iter().all(|&earlier| done[earlier]) {
                match (event.deed, event.follow(state)) {
                    (_, None) => {}
                    (Deed::Unanswered(_) | Deed::Wrote(..), Some(next)) => {
                        moves.push((number, next))
                    }
                    (_, Some(_)) => done[number] = true,
                }
            }
        }
        let is_optional = |number: usize| matches!(self.events[number].deed, Deed::Unanswered(_));
        if (0..done.len()).all(|number| done[number] || is_optional(number)) {
            return true;
        }
        moves.sort_by_key(|&(number, _)| is_optional(number));
        self.tried.insert((done.clone(), state))
            && moves.into_iter().any(|(number, next)| {
                let mut done = done.clone();
                done[number] = true;
                self.completes(done, next)
            })
    }
}

#[test]
fn the_checker_tells_legal_histories_from_others() {
    let put =
        |value, refreshes| Write { value: Some(value), condition: Condition::None, refreshes };
    let wrote =
        |write, effect, version| Deed::Wrote(write, Outcome { effect, seq_no: version, version });
    let found = |value, version| Some(Found { value, version, seq_no: version });
    let is_legal = |later: &[Deed]| {
        let mut history = History::default();
        for &deed in [wrote(put(1, true), Effect::Created, 1)].iter().chain(later) {
            let start = history.stamp();
            history.add("a", start, deed);
        }
        history.check().is_ok()
    };
    let (second, unanswered) =
        (wrote(put(2, false), Effect::Updated, 2), Deed::Unanswered(put(2, false)));
    assert!(is_legal(&[second, Deed::Searched(found(1, 1)), Deed::Got(found(2, 2))]));
    assert!(is_legal(&[unanswered, Deed::Got(found(1, 1)), Deed::Got(found(2, 2))]));
    assert!(!is_legal(&[Deed::Got(None)]), "a lost write");
    assert!(!is_legal(&[Deed::Searched(None)]), "a refreshed write that is not seen");
    assert!(!is_legal(&[second, Deed::Got(found(1, 1))]), "a stale read");
    assert!(!is_legal(&[unanswered, Deed::Got(found(2, 2)), Deed::Got(found(1, 1))]), "an undoing");
    assert!(!is_legal(&[unanswered, Deed::Got(found(2, 3))]), "a write that applied twice");
    assert!(!is_legal(&[Deed::Conflicted(put(2, false))]), "a conflict without a cause");
}
