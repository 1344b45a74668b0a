//! The `folding` analyzer: where its words start and end.

use std::ops::Range;

use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, Script};

use super::Tokens;
use super::class::{Class, script};
use super::fold::fold;
use super::table::CharTable;
use super::words::Cursor;

static CLASSES: CharTable<Class> = CharTable::new(classify);

/// Thai and Khmer may mark word ends by a zero-width space, which nobody types into a query.
static CLASSES_WITHIN_RUN: CharTable<Class> =
    CharTable::new(|c| if c == '\u{200b}' { Class::Extend } else { CLASSES.get(c) });

pub(super) fn step(text: &str, at: usize, tokens: &mut Tokens) -> usize {
    let rest = &text[at..];
    let Some(first) = rest.chars().next() else { return at };
    let cursor = Cursor::new(rest, &CLASSES);
    let class = CLASSES.get(first);
    let len = match class {
        Class::Letter | Class::Hebrew | Class::Digit | Class::Connector => cursor.word(),
        Class::Unspaced => Cursor::new(rest, &CLASSES_WITHIN_RUN).run(Class::Unspaced),
        Class::Single => cursor.character(),
        Class::Pictograph => cursor.emoji(|c| CLASSES.get(c) == Class::Pictograph),
        Class::Regional => cursor.flag(),
        _ => 0,
    };
    if len == 0 {
        return at + if class == Class::Connector { cursor.run(class) } else { first.len_utf8() };
    }
    let word = &rest[..len];
    let term = if word.is_ascii() {
        at..at + len
    } else {
        tokens.append(at..at + len, |term| fold(word, term))
    };
    if class == Class::Unspaced {
        push_characters_and_pairs(term, tokens);
    } else {
        tokens.push_word(term);
    }
    at + len
}

/// Unicode's classes, changed so that all scripts without spaces form runs together. Hangul is
/// among them, because Korean writes particles onto its nouns.
fn classify(c: char) -> Class {
    match (Class::of(c), c) {
        (class, '\0'..='\x7f') => class,
        // Signs that follow a name neither join it nor stand between it and the next word. French
        // typography's narrow space is a space.
        (_, '©' | '®' | '™' | '\u{202f}') => Class::Other,
        // The 2 of H₂O is part of the word, but a raised number is as often a footnote's.
        (_, '₀'..='₉') => Class::Digit,
        (Class::Other, _) if is_number_sign(c) => Class::Single,
        (Class::Single | Class::Katakana, _) | (_, '〆') => Class::Unspaced,
        (Class::Letter, '\u{1100}'..) if matches!(script(c), Script::Hangul | Script::Han) => {
            Class::Unspaced
        }
        (class, _) => class,
    }
}

/// Whether `c` is a number such as ², ½ or ①.
fn is_number_sign(c: char) -> bool {
    CodePointMapData::<GeneralCategory>::new().get(c) == GeneralCategory::OtherNumber
}

/// Adds each character of `run` with its marks, and at the same position the pair that it starts.
fn push_characters_and_pairs(run: Range<usize>, tokens: &mut Tokens) {
    let (mut previous, mut start) = (None, run.start);
    while start < run.end {
        let end = start + Cursor::new(tokens.text(start..run.end), &CLASSES).character();
        if let Some(previous) = previous {
            tokens.push_alongside(previous..end);
        }
        tokens.push_word(start..end);
        (previous, start) = (Some(start), end);
    }
}
