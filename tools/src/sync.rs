//! Makes an index mirror its inputs, by comparing them with the sources that it holds.

use std::collections::{HashMap, HashSet};

use nostos_api::{Json, Object, id_member};
use nostos_engine::{Effect, Operation};
use xxhash_rust::xxh3::xxh3_128;

use crate::add::add;
use crate::input::Feed;
use crate::location::Writer;
use crate::{Error, Location, Observer, Result, Summary};

/// How many documents one write removes.
const REMOVALS_PER_WRITE: usize = 5000;

/// The documents of the index that the inputs have not had yet, by id.
#[derive(Default)]
pub(crate) struct Known {
    unmet: HashMap<String, Stored>,
    met: u64,
    unchanged: u64,
}

struct Stored {
    hash: u128,
    /// Its path, if it is a page.
    page: Option<String>,
}

impl Known {
    fn learn(&mut self, exported: &[u8]) -> Result<()> {
        let mut members = Object::body(exported)?;
        let id = members.require("_id")?.text()?.into_owned();
        let path = members.take("body").and(members.take("path"));
        let page = path.as_ref().map(Json::text).and_then(|path| Some(path.ok()?.into_owned()));
        let line = String::from_utf8_lossy(exported);
        let hash = hash(&line[id_member(&line).map_or(0, |member| member.end)..]);
        self.unmet.insert(id, Stored { hash, page });
        Ok(())
    }

    /// Notes a record of the inputs, and says whether the index has it as it is.
    pub fn meet(&mut self, id: &str, source: &str) -> bool {
        let Some(stored) = self.unmet.remove(id) else { return false };
        let is_same = stored.hash == hash(source.trim_ascii_start().trim_start_matches('{'));
        self.met += 1;
        self.unchanged += u64::from(is_same);
        is_same
    }
}

fn hash(members: &str) -> u128 {
    xxh3_128(members.trim_ascii().as_bytes())
}

pub(crate) fn sync(
    location: &Location,
    writer: &Writer,
    feed: Feed,
    observer: &dyn Observer,
) -> Result<Summary> {
    let mut known = Known::default();
    location.export(|lines| {
        if observer.is_interrupted() {
            return Err(Error::Interrupted);
        }
        let mut lines = lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        lines.try_for_each(|line| known.learn(line))
    })?;
    let (pages, has_only_pages) = (feed.pages().collect::<HashSet<_>>(), feed.has_only_pages());
    let mut summary = add(writer, feed, Some(&mut known), observer)?;
    summary.unchanged = known.unchanged;

    // A bad record may be the new form of any document that it could have made.
    let is_gone = |stored: &Stored| match &stored.page {
        Some(path) => summary.rejected == 0 || (has_only_pages && !pages.contains(path)),
        None => summary.rejected == 0 && !has_only_pages,
    };
    let gone = known.unmet.iter().filter(|(_, stored)| is_gone(stored));
    let removals: Vec<_> = gone.map(|(id, _)| Operation::delete(id)).collect();
    if known.met == 0 && !removals.is_empty() {
        return Err(Error::Argument(format!(
            "the inputs have none of the index's ids, so its {} other documents were not removed; if these are the right inputs, sync again",
            removals.len()
        )));
    }
    if let kept @ 1.. = known.unmet.len() - removals.len() {
        let cause =
            if summary.rejected > 0 { "a bad record may be theirs" } else { "they are not pages" };
        observer
            .note(&format!("documents that the inputs lack, but that stay since {cause}: {kept}"));
    }
    for removals in removals.chunks(REMOVALS_PER_WRITE) {
        let effects = writer.write(removals, observer)?;
        summary.removed +=
            effects.iter().filter(|effect| **effect == Ok(Effect::Deleted)).count() as u64;
    }
    Ok(summary)
}
