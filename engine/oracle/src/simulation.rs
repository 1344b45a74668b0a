//! Drives an index on a simulated disk, step by step, and holds it to a model.
//!
//! Every check is a panic. Nothing runs in the background, so the same steps give the same run.

use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use nostos_engine::disk::Disk;
use nostos_engine::{Action, Error, Index, IndexOptions, Operation, Result, Snapshot};
use serde_json::json;

use crate::disk::{Fault, SimulatedDisk};
use crate::model::{Model, Refusal, Stored, documents};
use crate::random;

/// Where the index is on its disk.
pub const FOLDER: &str = "/data/index";

/// The size of a simulation.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    /// How many ids are written.
    pub ids: usize,
    /// The most operations in a write.
    pub batch: usize,
    /// How many random queries each check asks.
    pub queries: usize,
}

/// What a simulation does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Writes a batch of any operations, and checks their outcomes and documents.
    Write,
    /// Refreshes.
    Refresh,
    /// Flushes.
    Flush,
    /// Does the background work.
    Maintain,
    /// Compacts, and writes while that runs.
    Compact,
    /// Checks the documents and answers of the latest snapshot.
    Search,
    /// Checks what a reader without the lock sees.
    Read,
    /// Closes or drops the index, perhaps cuts the power, and opens it again.
    Reopen,
}

impl Step {
    /// A step for each byte, and the common ones for many.
    pub fn from_byte(byte: u8) -> Self {
        match byte % 32 {
            0..14 => Self::Write,
            14..20 => Self::Refresh,
            20..23 => Self::Flush,
            23..25 => Self::Maintain,
            25 => Self::Compact,
            26..29 => Self::Search,
            29 => Self::Read,
            _ => Self::Reopen,
        }
    }
}

/// An index beside what it should hold.
pub struct Simulation {
    disk: SimulatedDisk,
    scale: Scale,
    index: Option<Arc<Index>>,
    /// After every acknowledged write.
    model: Model,
    /// With the last write too, if its outcome is unknown.
    in_doubt: Option<Model>,
    /// As of the last refresh, unless that is not known.
    visible: Option<Model>,
}

impl Simulation {
    /// Creates the index. A fault that is planned on `disk` may strike from the start.
    pub fn new(disk: SimulatedDisk, scale: Scale) -> Self {
        let (index, model, in_doubt, visible) = Default::default();
        let mut simulation = Self { disk, scale, index, model, in_doubt, visible };
        match Index::create(FOLDER, random::mapping(), simulation.options()) {
            Ok(index) => simulation.index = Some(index.into()),
            Err(error) => {
                simulation.expect_fault(&error);
                simulation.disk.clear_fault();
                // The index is there whole, or can be made again.
                let made = Index::create(FOLDER, random::mapping(), simulation.options()).map(drop);
                assert!(matches!(made, Ok(()) | Err(Error::Occupied(_))), "{made:?}");
                simulation.open();
            }
        }
        simulation
    }

    fn options(&self) -> IndexOptions {
        let mut options = IndexOptions::default();
        (options.disk, options.background) = (Arc::new(self.disk.clone()), false);
        options.flush_bytes = 750 * self.scale.batch as u64;
        options
    }

    /// The open index.
    pub fn index(&self) -> Arc<Index> {
        self.index.clone().expect("the index is open between steps")
    }

    /// Takes a step, whose details follow from `seed`, and then gets over any fault that it met.
    pub fn step(&mut self, step: Step, seed: u64) {
        let rng = &mut Rng::with_seed(seed);
        let Err(error) = self.try_step(step, rng) else { return };
        self.expect_fault(&error);
        let is_down = matches!(self.disk.fault(), Some(Fault::PowerLoss | Fault::Kill));
        if is_down {
            self.index = None;
            self.disk.clear_fault();
            return self.open();
        }
        // Reads go on whatever has failed.
        self.refresh().expect("a refresh needs no disk");
        self.search(rng);
        // Once the fault has passed, writes resume unaided.
        if rng.bool() {
            self.disk.clear_fault();
            self.write(rng).unwrap_or_else(|error| self.expect_fault(&error));
        }
    }

    /// Cuts the power, and checks that the index recovers, takes writes, and leaves no stray file.
    pub fn finish(mut self) {
        self.disk.fail_after(u64::MAX / 2, Fault::Eio);
        self.index = None;
        self.disk.clear_fault();
        self.disk.lose_power();
        self.open();
        [Step::Write, Step::Compact, Step::Search].into_iter().for_each(|step| self.step(step, 0));
        self.index().compact(1, |_| true).and(self.index().verify()).expect("the index is sound");
        let mut names = self.disk.list(Path::new(FOLDER)).expect("the folder is there");
        names.retain(|name| !name.starts_with('.'));
        assert_eq!(names.len(), 2 + usize::from(!self.model.documents.is_empty()), "{names:?}");
    }

    fn expect_fault(&self, error: &Error) {
        let is_the_disks = matches!(error, Error::Io { .. } | Error::OutcomeUnknown(_));
        assert!(is_the_disks && self.disk.fault().is_some(), "unexpected: {error}");
    }

    fn try_step(&mut self, step: Step, rng: &mut Rng) -> Result<()> {
        match step {
            Step::Write => self.write(rng)?,
            Step::Refresh => self.refresh()?,
            Step::Flush => self.index().flush()?,
            Step::Maintain => {
                self.visible = None;
                self.index().maintain()?;
            }
            Step::Compact => self.compact(rng)?,
            Step::Search => self.search(rng),
            Step::Read => {
                let snapshot = Snapshot::open_on(&self.disk, Path::new(FOLDER))?;
                snapshot.verify()?;
                self.matching_models(&snapshot);
            }
            Step::Reopen => {
                if rng.bool() {
                    self.index().close().unwrap_or_else(|error| self.expect_fault(&error));
                }
                self.index = None;
                if rng.bool() {
                    self.disk.lose_power();
                }
                self.open();
            }
        }
        Ok(())
    }

    fn open(&mut self) {
        let index = loop {
            match Index::open(FOLDER, self.options()) {
                Ok(index) => break index,
                Err(error) => assert!(self.disk.fault().is_some(), "it does not open: {error}"),
            }
            self.disk.clear_fault();
        };
        let mut models = self.matching_models(&index.snapshot()).into_iter();
        let model = models.find(|model| model.next_seq_no == index.stats().next_seq_no);
        (self.model, self.in_doubt) = (model.expect("sequence numbers go on from the last"), None);
        (self.visible, self.index) = (Some(self.model.clone()), Some(index.into()));
    }

    fn matching_models(&self, snapshot: &Snapshot) -> Vec<Model> {
        let (found, models) = (documents(snapshot), self.in_doubt.iter().chain([&self.model]));
        let models: Vec<_> = models.filter(|model| model.documents == found).cloned().collect();
        assert!(!models.is_empty(), "an acknowledged write is lost, or a refused one is there");
        models
    }

    fn refresh(&mut self) -> Result<()> {
        self.index().refresh().inspect(|()| self.visible = Some(self.model.clone()))
    }

    fn search(&self, rng: &mut Rng) {
        let (Some(visible), snapshot) = (&self.visible, self.index().snapshot()) else { return };
        assert!(
            documents(&snapshot) == visible.documents,
            "the snapshot is not the last refresh's"
        );
        let oracle = visible.oracle();
        for _ in 0..self.scale.queries {
            oracle.check(&snapshot, &random::query(rng, 2), &[1, 10]);
        }
    }

    fn compact(&mut self, rng: &mut Rng) -> Result<()> {
        let (index, mut writes, mut meanwhile) = (self.index(), rng.usize(..3), Ok(()));
        let compacted = index.compact(rng.usize(1..3), |_| {
            if writes > 0 && meanwhile.is_ok() {
                writes -= 1;
                let then = if rng.bool() { Index::refresh } else { Index::flush };
                meanwhile = self.write(rng).and_then(|()| then(&index));
            }
            true
        });
        self.visible = compacted.is_ok().then(|| self.model.clone());
        meanwhile.and(compacted)
    }

    fn write(&mut self, rng: &mut Rng) -> Result<()> {
        // Lengths differ by batch, so that the average drifts from what segments were built with.
        let (length, index) = ([2, 8, 8, 40][rng.usize(..4)], self.index());
        let count = rng.usize(1..=self.scale.batch);
        let texts = |_| {
            (
                format!("d{}", rng.usize(..self.scale.ids)),
                source(rng, length),
                patch(rng),
                rng.u8(..),
            )
        };
        let texts: Vec<_> = (0..count).map(texts).collect();
        let operations = texts.iter().map(|(id, source, doc, kind)| {
            let upsert = [None, Some(source.as_str()), Some(doc.as_str())][rng.usize(..3)];
            let action = match kind % 10 {
                0..5 => Action::Put(source),
                5 => Action::Create(source),
                6..8 => Action::Update { doc, upsert, detect_noop: rng.u8(..4) > 0 },
                _ => Action::Delete,
            };
            let seq_no = self.model.seq_no(id).unwrap_or(0) + rng.u64(..2);
            let if_seq_no = (*kind > 230 && kind % 10 != 5).then_some(seq_no);
            Operation { id, action, if_seq_no }
        });
        let operations: Vec<_> = operations.collect();
        let after = |model: &Model| {
            let mut model = model.clone();
            (operations.iter().map(|operation| model.apply(operation)).collect::<Vec<_>>(), model)
        };
        let written = index.write(&operations);
        if let Err(Error::OutcomeUnknown(_)) = written {
            self.in_doubt = Some(after(&self.model).1);
        }
        let outcomes: Vec<_> =
            written?.into_iter().map(|item| item.map_err(Refusal::from)).collect();
        let (expected, model) = after(&self.model);
        assert_eq!(outcomes.len(), expected.len());
        for ((outcome, expected), operation) in outcomes.iter().zip(&expected).zip(&operations) {
            assert_eq!(outcome, expected, "{operation:?}");
        }
        self.model = model;
        if outcomes.iter().any(Result::is_ok) {
            self.in_doubt = None;
        }
        for Operation { id, .. } in operations.iter().take(50) {
            assert_eq!(index.get(id)?.map(Stored::from).as_ref(), self.model.documents.get(*id));
        }
        Ok(())
    }
}

/// A document, which now and then is no JSON or contradicts the mapping.
fn source(rng: &mut Rng, length: usize) -> String {
    match rng.u8(..60) {
        0 => r#"{"text": "cut"#.to_owned(),
        1 => r#"{"tag": {"is": "an object"}}"#.to_owned(),
        _ => random::document(rng, length),
    }
}

fn patch(rng: &mut Rng) -> String {
    let (word, key) = (format!("w{}", rng.u8(1..4)), format!("k{}", rng.u8(..3)));
    let patches = [
        json!({}),
        json!({ "title": word }),
        json!({ "tag": [word] }),
        json!({ "nest": { key.clone(): word } }),
        json!({ "nest": { key: { "deep": rng.u8(..2) } }, "rare": null }),
    ];
    patches[rng.usize(..patches.len())].to_string()
}
