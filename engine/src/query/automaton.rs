//! Automata over the characters of terms: wildcard patterns, and words within some edits.
//!
//! Besides stepping, each can name the next character that it would take. That lets a walk through
//! a sorted dictionary jump over all terms that cannot match.

use serde::{Deserialize, Deserializer, Serialize, de};
use wide::u32x8;

use super::Fuzziness;
use crate::{Error, Result};

pub(crate) trait Automaton {
    type State: Copy + Eq + std::hash::Hash;

    fn start(&self) -> Self::State;
    /// `None` if no match goes on so.
    fn step(&self, state: &Self::State, c: char) -> Option<Self::State>;
    /// The least character from `least` on that has a step.
    fn next_character(&self, state: &Self::State, least: char) -> Option<char>;
    /// Some characters, perhaps repeated. All others take the same steps as one another.
    fn alphabet(&self) -> impl Iterator<Item = char>;
    /// For a term that has led to `state`: its number of edits, if it matches.
    fn accept(&self, state: &Self::State, term: &[u8]) -> Option<usize>;

    fn matches(&self, term: &str) -> Option<usize> {
        let state = term.chars().try_fold(self.start(), |state, c| self.step(&state, c))?;
        self.accept(&state, term.as_bytes())
    }
}

/// A prefix, or a pattern with wildcards.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern {
    /// What lies between the stars. `None` is any one character.
    #[serde(deserialize_with = "some_pieces")]
    pieces: Vec<Vec<Option<char>>>,
    ignores_case: bool,
}

fn some_pieces<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Vec<Option<char>>>, D::Error> {
    let pieces = Vec::<Vec<_>>::deserialize(input)?;
    let fits = pieces.iter().map(Vec::len).sum::<usize>().max(pieces.len()) <= 1 << 16;
    if fits && !pieces.is_empty() { Ok(pieces) } else { Err(de::Error::custom("not a pattern")) }
}

impl Pattern {
    /// The most characters of a pattern with wildcards.
    pub const MAX_CHARACTERS: usize = 1000;

    /// The term `text`.
    pub fn whole(text: &str) -> Self {
        // No term is as long as what is kept of a longer text.
        let start = text.chars().take(crate::MAX_TERM_BYTES + 1).map(Some);
        Self { pieces: vec![start.collect()], ignores_case: false }
    }

    /// The terms that start with `prefix`.
    pub fn prefix(prefix: &str) -> Self {
        let mut pattern = Self::whole(prefix);
        pattern.pieces.push(Vec::new());
        pattern
    }

    /// Reads a pattern in which `*` is any text, `?` any character, and `\` escapes the next one.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidQuery`] if it is longer than [`Self::MAX_CHARACTERS`].
    pub fn wildcard(pattern: &str) -> Result<Self> {
        if pattern.chars().nth(Self::MAX_CHARACTERS).is_some() {
            let most = Self::MAX_CHARACTERS;
            return Err(Error::InvalidQuery(format!("a pattern has more than {most} characters")));
        }
        let (mut pieces, mut piece, mut rest) = (Vec::new(), Vec::new(), pattern.chars());
        while let Some(c) = rest.next() {
            match c {
                '*' if piece.is_empty() && !pieces.is_empty() => {}
                '*' => pieces.push(std::mem::take(&mut piece)),
                '?' => piece.push(None),
                '\\' => piece.push(rest.next().or(Some('\\'))),
                _ => piece.push(Some(c)),
            }
        }
        pieces.push(piece);
        Ok(Self { pieces, ignores_case: false })
    }

    /// This pattern, with or without regard to the case of ASCII letters.
    #[must_use]
    pub fn ignoring_case(self, ignores_case: bool) -> Self {
        Self { ignores_case, ..self }
    }

    /// Whether all of `text` fits.
    pub fn is_match(&self, text: &str) -> bool {
        self.matches(text).is_some()
    }

    #[inline]
    fn fits(&self, wanted: Option<char>, c: char) -> bool {
        wanted.is_none_or(|wanted| {
            wanted == c || self.ignores_case && wanted.eq_ignore_ascii_case(&c)
        })
    }

    /// Passes `piece` at the start of `text`, and tells whether it is there.
    #[inline]
    fn pass<'p>(
        &self,
        mut piece: impl Iterator<Item = &'p Option<char>>,
        mut text: impl Iterator<Item = char>,
    ) -> bool {
        piece.all(|&wanted| text.next().is_some_and(|c| self.fits(wanted, c)))
    }
}

/// The state is how much of the first piece has been read. After a star nothing can be ruled out.
impl Automaton for Pattern {
    type State = usize;

    fn start(&self) -> usize {
        0
    }

    #[inline]
    fn step(&self, &read: &usize, c: char) -> Option<usize> {
        match self.pieces[0].get(read) {
            Some(&wanted) => self.fits(wanted, c).then_some(read + 1),
            None => (self.pieces.len() > 1).then_some(read),
        }
    }

    fn next_character(&self, read: &usize, least: char) -> Option<char> {
        let wanted = self.pieces[0].get(*read).copied().flatten().unwrap_or(least);
        let cases = [wanted.to_ascii_uppercase(), wanted.to_ascii_lowercase(), least];
        cases.into_iter().filter(|&c| c >= least && self.step(read, c).is_some()).min()
    }

    fn alphabet(&self) -> impl Iterator<Item = char> {
        self.pieces[0]
            .iter()
            .flatten()
            .flat_map(|c| [c.to_ascii_lowercase(), c.to_ascii_uppercase()])
    }

    #[inline]
    fn accept(&self, &read: &usize, term: &[u8]) -> Option<usize> {
        let [first, middle @ .., last] = &self.pieces[..] else {
            return (read == self.pieces[0].len()).then_some(0);
        };
        if read < first.len() || middle.is_empty() && last.is_empty() {
            return (read == first.len()).then_some(0);
        }
        let mut rest = str::from_utf8(term).ok()?.chars();
        if !self.pass(last.iter().rev(), rest.by_ref().rev()) || !self.pass(first.iter(), &mut rest)
        {
            return None;
        }
        for piece in middle {
            loop {
                let mut ahead = rest.clone();
                if self.pass(piece.iter(), &mut ahead) {
                    rest = ahead;
                    break;
                }
                rest.next()?;
            }
        }
        Some(0)
    }
}

/// Simulates the Levenshtein automaton of a word with bit masks. Only the five places of the word
/// around the number of characters read can be within two edits, so a word may have any length.
pub(crate) struct Levenshtein {
    /// The word, with [`MARGIN`] values before it and more after it that are no characters.
    padded: Vec<u32>,
    len: usize,
    fixed: usize,
    edits: usize,
    transpositions: bool,
}

const MARGIN: usize = 3;
/// Multiplies a row into each of three bytes.
const ROWS: u32 = 0x01_01_01;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Band {
    read: usize,
    /// A byte for each number of edits. Bit `i` says that they can reach place `read + i - 2` of
    /// the word.
    reached: u32,
    /// The same for the places that the next character reaches if it completes a swap.
    swapping: u32,
}

impl Levenshtein {
    pub fn new(word: &str, fuzziness: &Fuzziness) -> Self {
        let characters = word.chars().take(crate::MAX_TERM_BYTES + 3).map(u32::from);
        let padded: Vec<_> = [!0; MARGIN].into_iter().chain(characters).chain([!0; 8]).collect();
        let len = padded.len() - MARGIN - 8;
        let (fixed, edits) = (len.min(fuzziness.prefix_length as usize), fuzziness.edits(word));
        Self { padded, len, fixed, edits, transpositions: fuzziness.transpositions }
    }

    /// The state in which `read` characters have matched exactly.
    fn exact(&self, read: usize) -> Band {
        Band { read, reached: 0x1c_0c_04 & self.within(read), swapping: 0 }
    }

    /// In each row, the bits of the places up to the end of the word.
    #[inline(always)]
    fn within(&self, read: usize) -> u32 {
        ((1 << (self.len + 3).saturating_sub(read).min(5)) - 1) * ROWS
    }

    /// The characters from place `read - 3` on.
    #[inline(always)]
    fn window(&self, read: usize) -> [u32; 8] {
        self.padded.get(read..).and_then(<[_]>::first_chunk).copied().unwrap_or([!0; 8])
    }
}

impl Automaton for Levenshtein {
    type State = Band;

    fn start(&self) -> Band {
        self.exact(0)
    }

    #[inline(always)]
    fn step(&self, &Band { read, reached, swapping }: &Band, c: char) -> Option<Band> {
        let same =
            u32x8::from_array(self.window(read)).simd_eq(u32x8::splat(c.into())).to_bitmask();
        if read < self.fixed {
            return (same >> MARGIN & 1 == 1).then(|| self.exact(read + 1));
        }
        // Bits that are shifted into another row land above its five.
        let (same, fewer, within) = (same * ROWS, reached << 8, self.within(read + 1));
        let mut next = (reached & same >> 1 | fewer | fewer >> 1 | swapping & same) & within;
        // Leaving out a character of the word leads one row and one place on.
        next |= (next << 9 | next << 18) & within;
        let swapping = if self.transpositions { fewer & same >> 2 } else { 0 };
        // Rows of more edits than are allowed would only tell equal states apart.
        let rows = !(!0 << 8 << (8 * self.edits));
        (next & rows != 0).then_some(Band {
            read: read + 1,
            reached: next & rows,
            swapping: swapping & rows,
        })
    }

    #[inline]
    fn next_character(&self, state: &Band, least: char) -> Option<char> {
        // With an edit to spare every character has a step. Without, only some of the word's have.
        let row = |rows: u32| (rows >> (8 * self.edits)) as u8;
        let useful = match state.read < self.fixed {
            true => 1 << MARGIN,
            false if row(state.reached << 8) != 0 => return Some(least),
            false => row(state.reached) << 1 | row(state.swapping),
        };
        let window = self.window(state.read);
        let own = (0..6).map(|bit| {
            let has_step = (useful >> bit & 1 == 1) & (window[bit] >= least.into());
            std::hint::select_unpredictable(has_step, window[bit], !0)
        });
        char::from_u32(own.fold(!0, u32::min))
    }

    fn alphabet(&self) -> impl Iterator<Item = char> {
        self.padded.iter().copied().filter_map(char::from_u32)
    }

    #[inline(always)]
    fn accept(&self, state: &Band, _: &[u8]) -> Option<usize> {
        let end = (self.len + 2)
            .checked_sub(state.read)
            .filter(|&bit| bit < 5 && state.read >= self.fixed)?;
        let edits = (state.reached >> end & ROWS).trailing_zeros() as usize / 8;
        (edits <= self.edits).then_some(edits)
    }
}
