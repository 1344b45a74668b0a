//! One numbering of a field's keywords across all segments of a snapshot.

use std::sync::Arc;

use super::Snapshot;
use crate::segment::{Dictionary, TermEntry, union};
use crate::{Result, cache};

/// The keywords of a field, numbered in byte order. Those of deleted documents count too.
pub(crate) struct Keywords {
    dictionaries: Vec<Dictionary<TermEntry>>,
    /// By segment and code, the number. With one segment that is the code, and this is empty.
    numbers: Vec<Vec<u32>>,
    /// By number, a segment that has the keyword and its code there.
    origins: Vec<(u32, u32)>,
    pub len: u32,
}

impl Snapshot {
    /// The keywords of a mapped field. They are numbered on first use.
    pub(crate) fn keywords(&self, name: &str) -> Result<Arc<Keywords>> {
        if let Some(known) = self.keywords.lock().get(name) {
            return Ok(known.clone());
        }
        let keywords = Arc::new(cache::scanning(|| Keywords::new(self, name))?);
        self.keywords.lock().insert(name.to_owned(), keywords.clone());
        Ok(keywords)
    }
}

impl Keywords {
    fn new(snapshot: &Snapshot, name: &str) -> Result<Self> {
        let segments = snapshot.parts.iter().map(|part| &part.segment);
        let dictionaries: Vec<_> = segments.clone().map(|segment| segment.terms(name)).collect();
        let (mut numbers, mut origins) = (vec![Vec::new(); dictionaries.len()], Vec::new());
        if let [only] = dictionaries[..] {
            return Ok(Self { dictionaries, numbers, origins, len: only.len() });
        }
        let cursors =
            segments.zip(&dictionaries).map(|(segment, terms)| terms.at(&segment.file, 0));
        union(&mut cursors.collect::<Result<Vec<_>>>()?, None, |_, holders, cursors| {
            holders.iter().for_each(|&part| numbers[part].push(origins.len() as u32));
            origins.push((holders[0] as u32, cursors[holders[0]].ordinal()));
            Ok(())
        })?;
        Ok(Self { dictionaries, numbers, len: origins.len() as u32, origins })
    }

    /// By code, the numbers of a segment's keywords. If there are none, codes are numbers.
    pub fn of_part(&self, part: usize) -> &[u32] {
        &self.numbers[part]
    }

    pub fn text(&self, snapshot: &Snapshot, number: u32) -> Result<String> {
        let (part, code) = self.origins.get(number as usize).copied().unwrap_or((0, number));
        snapshot.parts[part as usize].segment.term(&self.dictionaries[part as usize], code)
    }

    /// The number of a keyword, or else of the first one after it.
    pub fn find(&self, snapshot: &Snapshot, text: &str) -> Result<Result<u32, u32>> {
        let (mut low, mut high) = (0, self.len);
        while low < high {
            let middle = low.midpoint(high);
            match self.text(snapshot, middle)?.as_str().cmp(text) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return Ok(Ok(middle)),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        Ok(Err(low))
    }
}
