//! Traces tokens back to the bytes of the text that they came from.

use std::ops::Range;

use super::Tokens;
use super::fold::fold;

/// The most characters that fold into one: three Hangul letters, with room for marks.
const MOST_COMPOSED: usize = 8;

/// A piece that was added to the tokens' buffer, and the earlier piece that it was made from.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub made: Range<u32>,
    pub source: Range<u32>,
}

/// Finds the offsets of tokens. Asked in their order, it takes linear time.
pub(crate) struct Locator<'a> {
    tokens: &'a Tokens,
    /// The start of the last run that had several tokens, and its characters.
    run: Option<u32>,
    characters: Vec<Origin>,
}

impl Tokens {
    /// The bytes of the text that each token came from.
    ///
    /// ```
    /// use nostos_engine::{Analyzer, Tokens};
    ///
    /// let mut tokens = Tokens::default();
    /// Analyzer::Folding.analyze("Crème Brûlée", &mut tokens);
    /// assert!(tokens.offsets().eq([0..6, 7..15]));
    /// ```
    pub fn offsets(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        let mut locator = self.locator();
        (0..self.len()).map(move |index| locator.locate(index))
    }

    pub(crate) fn locator(&self) -> Locator<'_> {
        Locator { tokens: self, run: None, characters: Vec::new() }
    }
}

impl Locator<'_> {
    pub fn locate(&mut self, index: usize) -> Range<usize> {
        let token = self.tokens.raw().1[index];
        let mut range = token.start..token.start + token.len;
        while let Some(origin) = holder(self.tokens.origins(), range.start) {
            range = if origin.made == range {
                origin.source.clone()
            } else {
                self.within_run(origin, range)
            };
        }
        wide(&range)
    }

    fn within_run(&mut self, run: &Origin, part: Range<u32>) -> Range<u32> {
        if self.run.replace(run.made.start) != Some(run.made.start) {
            self.align(run);
        }
        let source = |at| &holder(&self.characters, at).unwrap_or(run).source;
        source(part.start).start..source(part.end - 1).end
    }

    /// Pairs off the characters of a folded run with those of its source.
    fn align(&mut self, run: &Origin) {
        self.characters.clear();
        let (Origin { mut made, mut source }, mut folded) = (run.clone(), String::new());
        while !source.is_empty() {
            let (text, rest) = (self.tokens.text(wide(&source)), self.tokens.text(wide(&made)));
            let mut ends = text.char_indices().take(MOST_COMPOSED).map(|(at, c)| at + c.len_utf8());
            let agreeing = ends.find(|&end| {
                folded.clear();
                fold(&text[..end], &mut folded);
                rest.starts_with(&folded)
            });
            let (read, written) =
                agreeing.map_or((text.len(), rest.len()), |end| (end, folded.len()));
            let (made_end, source_end) = (made.start + written as u32, source.start + read as u32);
            self.characters
                .push(Origin { made: made.start..made_end, source: source.start..source_end });
            (made.start, source.start) = (made_end, source_end);
        }
    }
}

/// The last of `origins` that starts at or before `at`.
fn holder(origins: &[Origin], at: u32) -> Option<&Origin> {
    origins[..origins.partition_point(|origin| origin.made.start <= at)].last()
}

fn wide(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
