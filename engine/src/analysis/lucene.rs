//! The `standard` and `whitespace` analyzers, which give Lucene's tokens.

use icu_casemap::CaseMapper;

use super::Tokens;
use super::class::{Class, is_south_east_asian};
use super::lucene_class::{CLASSES, is_pictograph};
use super::table::CharTable;
use super::words::Cursor;

/// Lucene splits words at this many UTF-16 code units.
const MAX_UNITS: usize = 255;

pub(super) static LOWERCASE: CharTable<char> =
    CharTable::new(|c| CaseMapper::new().simple_lowercase(c));

pub(super) fn standard_step(text: &str, at: usize, tokens: &mut Tokens) -> usize {
    let rest = &text[at..];
    let Some(first) = rest.chars().next() else { return at };
    // Most words are short, so the exact limit is worked out only for one that may pass it.
    let mut len = standard_token(&rest[..rest.floor_char_boundary(3 * MAX_UNITS)], first);
    if len > MAX_UNITS {
        len = standard_token(&rest[..bytes_within(rest, MAX_UNITS)], first);
    }
    if len == 0 {
        // Only the end of a row of underscores can be near enough to a word to be part of it.
        let underscores = rest.bytes().take_while(|&byte| byte == b'_').count();
        let ends_here = rest
            .as_bytes()
            .get(underscores)
            .is_none_or(|next| next.is_ascii() && !next.is_ascii_alphanumeric());
        let skipped = if ends_here { underscores } else { underscores.saturating_sub(MAX_UNITS) };
        return at + skipped.max(first.len_utf8());
    }
    let word = &rest[..len];
    let term = if word.is_ascii() {
        at..at + len
    } else {
        tokens.append(at..at + len, |term| term.extend(word.chars().map(|c| LOWERCASE.get(c))))
    };
    tokens.push_word(term);
    at + len
}

/// The length of the longest token at the start of `text`, or 0.
fn standard_token(text: &str, first: char) -> usize {
    let cursor = Cursor::new(text, &CLASSES);
    match CLASSES.get(first) {
        // A few letters, such as Ⓜ, are pictographs too.
        Class::Letter if first >= 'ℹ' && is_pictograph(first) => {
            cursor.word().max(cursor.emoji(is_pictograph))
        }
        Class::Letter | Class::Hebrew | Class::Digit | Class::Katakana | Class::Connector => {
            cursor.word()
        }
        Class::Single => cursor.character(),
        Class::Unspaced => cursor.run(Class::Unspaced),
        Class::Extend if is_south_east_asian(first) => cursor.run(Class::Unspaced),
        Class::Pictograph | Class::Extend => cursor.emoji(is_pictograph),
        Class::Regional => cursor.flag(),
        _ if matches!(first, '#' | '*') => cursor.keycap(),
        _ => 0,
    }
}

/// The length in bytes of the longest start of `text` that has at most `units` code units.
fn bytes_within(text: &str, units: usize) -> usize {
    let mut used = 0;
    let past_limit = |c: char| {
        used += c.len_utf16();
        used > units
    };
    text.find(past_limit).unwrap_or(text.len())
}

pub(super) fn whitespace_step(text: &str, at: usize, tokens: &mut Tokens) -> usize {
    let rest = &text[at..];
    let mut units = 0;
    let ends_word = |c: char| {
        let full = units >= MAX_UNITS;
        units += c.len_utf16();
        full || is_java_whitespace(c)
    };
    let len = rest.find(ends_word).unwrap_or(rest.len());
    tokens.push_word(at..at + len);
    text.ceil_char_boundary(at + len.max(1))
}

fn is_java_whitespace(c: char) -> bool {
    match c {
        '\u{1c}'..='\u{1f}' => true,
        '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}' => false,
        _ => c.is_whitespace(),
    }
}
