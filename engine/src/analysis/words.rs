//! The word and emoji rules of Unicode's UAX #29, over an analyzer's own classes of characters.

use super::class::{Class, is_skin_tone};
use super::table::CharTable;

const JOINER: char = '\u{200d}';
const TEXT_STYLE: char = '\u{fe0e}';
const EMOJI_STYLE: char = '\u{fe0f}';
const KEYCAP: char = '\u{20e3}';

/// A place in a text. The rules return how many bytes they match from there on, or 0.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    at: usize,
    classes: &'static CharTable<Class>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str, classes: &'static CharTable<Class>) -> Self {
        Self { text, at: 0, classes }
    }

    /// Matches letters, digits and katakana, with whatever joins them.
    pub(super) fn word(mut self) -> usize {
        use Class::*;
        let mut previous = Connector;
        let mut end = 0;
        while let Some(class) = self.unit() {
            let ahead = |wanted: &[Class]| { self }.unit().is_some_and(|c| wanted.contains(&c));
            match (previous, class) {
                (_, Connector) if end == 0 => continue,
                (_, Connector)
                | (Connector | Katakana, Katakana)
                | (Connector | Letter | Hebrew | Digit | SingleQuote, Letter | Hebrew | Digit)
                | (Hebrew, SingleQuote) => previous = class,
                (Letter | Hebrew, MidLetter | MidBoth | SingleQuote)
                    if ahead(&[Letter, Hebrew]) =>
                {
                    previous = MidLetter;
                }
                (Digit, MidDigit | MidBoth | SingleQuote) if ahead(&[Digit]) => previous = MidDigit,
                (Hebrew, DoubleQuote) if ahead(&[Hebrew]) => previous = DoubleQuote,
                (MidDigit, _) => previous = Digit,
                (MidLetter, _) => previous = Letter,
                // As in Lucene, the letter after a quotation mark is joined by no punctuation.
                (DoubleQuote, _) => previous = SingleQuote,
                _ => break,
            }
            end = self.at;
        }
        end
    }

    /// Matches one character with its marks.
    pub(super) fn character(mut self) -> usize {
        self.unit();
        self.at
    }

    /// Matches one character, and all after it that are marks or of the class `class`.
    pub(super) fn run(mut self, class: Class) -> usize {
        self.take(|_| true);
        let classes = self.classes;
        while self.take(|c| [class, Class::Extend].contains(&classes.get(c))) {}
        self.at
    }

    /// Matches a pair of regional indicators.
    pub(super) fn flag(mut self) -> usize {
        if [self.unit(), self.unit()] == [Some(Class::Regional); 2] { self.at } else { 0 }
    }

    /// Matches `#` or `*` on a key.
    pub(super) fn keycap(mut self) -> usize {
        self.take(|_| true);
        self.emoji_marks();
        let plain = if self.text[..self.at].contains(KEYCAP) { self.at } else { 0 };
        if self.take(|c| c == EMOJI_STYLE) && self.take(|c| c == KEYCAP) {
            self.emoji_marks();
            return self.at;
        }
        plain
    }

    /// Matches pictographs that are joined into one emoji.
    pub(super) fn emoji(mut self, is_pictograph: impl Fn(char) -> bool) -> usize {
        let mut end = 0;
        let mut joined = true;
        for index in 0.. {
            let before = self.at;
            while self.take(|c| c == JOINER) {}
            // A lone skin tone takes no joiner before it, but the one that joins it.
            let may_be_tone = self.at - before <= if joined { 0 } else { JOINER.len_utf8() };
            if !joined && self.at == before {
                break;
            }
            let pictograph = self.take(&is_pictograph);
            if !(pictograph || may_be_tone && self.take(is_skin_tone)) {
                break;
            }
            self.emoji_marks();
            let styled = pictograph && self.take(|c| c == EMOJI_STYLE);
            end = self.at;
            joined = self.text[..end].ends_with(JOINER);
            if styled && index == 0 && self.tags() {
                return self.at;
            }
        }
        end
    }

    /// Passes a whole sequence of tags, or nothing.
    fn tags(&mut self) -> bool {
        let mut ahead = *self;
        while ahead.take(|c| matches!(c, '\u{e0020}'..='\u{e007e}')) {}
        let found = ahead.at > self.at && ahead.take(|c| c == '\u{e007f}');
        if found {
            *self = ahead;
        }
        found
    }

    fn emoji_marks(&mut self) {
        let classes = self.classes;
        while self.take(|c| classes.get(c) == Class::Extend && c != TEXT_STYLE && c != EMOJI_STYLE)
        {
        }
    }

    /// Passes a character with its marks, and returns its class.
    #[inline]
    fn unit(&mut self) -> Option<Class> {
        let first = self.text[self.at..].chars().next()?;
        self.at += first.len_utf8();
        let classes = self.classes;
        while self.take(|c| !c.is_ascii() && classes.get(c) == Class::Extend) {}
        Some(classes.get(first))
    }

    /// Passes the next character if it is `wanted`.
    #[inline]
    fn take(&mut self, wanted: impl Fn(char) -> bool) -> bool {
        let next = self.text[self.at..].chars().next().filter(|&c| wanted(c));
        self.at += next.map_or(0, char::len_utf8);
        next.is_some()
    }
}
