//! Automata over the characters of terms: wildcard patterns, and words within some edits.
//!
//! Besides stepping, each can name the next character that it would take. That lets a walk through
//! a sorted dictionary jump over all terms that cannot match.

use super::Fuzziness;
use crate::{Error, Result};

pub(crate) trait Automaton {
    type State: Copy;

    fn start(&self) -> Self::State;
    /// `None` if no match goes on so.
    fn step(&self, state: &Self::State, c: char) -> Option<Self::State>;
    /// The least character from `least` on that has a step.
    fn next_character(&self, state: &Self::State, least: char) -> Option<char>;
    /// For a term that has led to `state`: its number of edits, if it matches.
    fn accept(&self, state: &Self::State, term: &str) -> Option<usize>;

    fn matches(&self, term: &str) -> Option<usize> {
        self.accept(&term.chars().try_fold(self.start(), |state, c| self.step(&state, c))?, term)
    }
}

/// A prefix, or a pattern with wildcards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// What lies between the stars. `None` is any one character.
    pieces: Vec<Vec<Option<char>>>,
    ignores_case: bool,
}

impl Pattern {
    /// The most characters of a pattern with wildcards.
    pub const MAX_CHARACTERS: usize = 1000;

    /// The terms that start with `prefix`.
    pub fn prefix(prefix: &str) -> Self {
        // No term is as long as what is kept of a longer prefix.
        let start = prefix.chars().take(crate::MAX_TERM_BYTES + 1).map(Some);
        Self { pieces: vec![start.collect(), Vec::new()], ignores_case: false }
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

    fn accept(&self, &read: &usize, term: &str) -> Option<usize> {
        let [first, middle @ .., last] = &self.pieces[..] else {
            return (read == self.pieces[0].len()).then_some(0);
        };
        let mut rest = term.chars();
        if read < first.len()
            || !self.pass(last.iter().rev(), rest.by_ref().rev())
            || !self.pass(first.iter(), &mut rest)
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

#[derive(Clone, Copy)]
pub(crate) struct Band {
    read: usize,
    /// For each number of edits, bit `i` says that they can reach place `read + i - 2` of the word.
    reached: [u8; 3],
    /// The same for the places that the next character reaches if it completes a swap.
    swapping: [u8; 3],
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
        Band {
            read,
            reached: [0b100, 0b1100, 0b11100].map(|row| row & self.within(read)),
            swapping: [0; 3],
        }
    }

    /// The bits of the places up to the end of the word.
    #[inline]
    fn within(&self, read: usize) -> u8 {
        (1 << (self.len + 3).saturating_sub(read).min(5)) - 1
    }

    /// The characters from place `read - 3` on.
    #[inline]
    fn window(&self, read: usize) -> &[u32] {
        &self.padded[read..read + 7]
    }
}

impl Automaton for Levenshtein {
    type State = Band;

    fn start(&self) -> Band {
        self.exact(0)
    }

    #[inline]
    fn step(&self, &Band { read, reached, swapping }: &Band, c: char) -> Option<Band> {
        let same = self
            .window(read)
            .iter()
            .rev()
            .fold(0, |bits, &own| bits << 1 | u8::from(own == u32::from(c)));
        if read < self.fixed {
            return (same >> MARGIN & 1 == 1).then(|| self.exact(read + 1));
        }
        let within = self.within(read + 1);
        let mut next =
            Band { read: read + 1, reached: [reached[0] & same >> 1, 0, 0], swapping: [0; 3] };
        for edits in 1..3 {
            let fewer = reached[edits - 1];
            let edited = fewer | fewer >> 1 | next.reached[edits - 1] << 1 | swapping[edits] & same;
            next.reached[edits] = (reached[edits] & same >> 1 | edited) & within;
            next.swapping[edits] = if self.transpositions { fewer & same >> 2 } else { 0 };
        }
        (next.reached[self.edits] != 0).then_some(next)
    }

    #[inline]
    fn next_character(&self, state: &Band, least: char) -> Option<char> {
        // With an edit to spare every character has a step. Without, only some of the word's have.
        let Band { read, reached, swapping } = *state;
        let useful = match self.edits {
            _ if read < self.fixed => 1 << MARGIN,
            1.. if reached[self.edits - 1] != 0 => return Some(least),
            edits => reached[edits] << 1 | swapping[edits],
        };
        let own = crate::kernels::ones(useful.into()).map(|bit| self.window(read)[bit]);
        own.filter(|&own| own >= u32::from(least)).min().and_then(char::from_u32)
    }

    #[inline]
    fn accept(&self, state: &Band, _: &str) -> Option<usize> {
        let end = (self.len + 2)
            .checked_sub(state.read)
            .filter(|&bit| bit < 5 && state.read >= self.fixed)?;
        state.reached[..=self.edits].iter().position(|row| row >> end & 1 == 1)
    }
}
