//! The tokens of Lucene's query syntax.

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    And,
    Or,
    /// `NOT`, `!` or `-`.
    Not,
    Plus,
    Open,
    Close,
    Colon,
    /// What follows a `^`.
    Boost(&'a str),
    /// What follows a `~`.
    Tilde(&'a str),
    /// With its escapes, like all texts here.
    Word(&'a str),
    /// A word with a `*` or `?`.
    Wild(&'a str),
    Quoted(&'a str),
    /// From `[` or `{` to `]` or `}`.
    Range(&'a str),
}

/// Each token, after the offset where it starts.
pub(super) fn tokens(text: &str) -> Result<Vec<(usize, Token<'_>)>> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let at = text.len() - rest.len();
        let until = |ends: &[char], problem| {
            unescaped(&rest[1..], |c| ends.contains(&c))
                .map(|end| end + 2)
                .ok_or_else(|| error(text, at, problem))
        };
        let word_from =
            |start| start + unescaped(&rest[start..], ends_word).unwrap_or(rest.len() - start);
        let (token, len) = match first {
            // A sign that stands alone is a word, as in `a - b`.
            '+' | '-' | '!' if rest[1..].starts_with(char::is_whitespace) => {
                (Token::Word(&rest[..1]), 1)
            }
            '+' => (Token::Plus, 1),
            '-' | '!' => (Token::Not, 1),
            '(' => (Token::Open, 1),
            ')' => (Token::Close, 1),
            ':' => (Token::Colon, 1),
            '^' => (Token::Boost(&rest[1..word_from(1)]), word_from(1)),
            '~' => (Token::Tilde(&rest[1..word_from(1)]), word_from(1)),
            '"' => until(&['"'], "a quote is not closed")
                .map(|len| (Token::Quoted(&rest[1..len - 1]), len))?,
            '[' | '{' => until(&[']', '}'], "a range is not closed")
                .map(|len| (Token::Range(&rest[..len]), len))?,
            ']' | '}' => return Err(error(text, at, "no range is open")),
            '/' => {
                return Err(error(
                    text,
                    at,
                    "regular expressions are not supported; write \\/ for a slash",
                ));
            }
            _ => (word(&rest[..word_from(0)]), word_from(0)),
        };
        tokens.push((at, token));
        rest = rest[len..].trim_start();
    }
    Ok(tokens)
}

fn word(text: &str) -> Token<'_> {
    match text {
        "AND" | "&&" => Token::And,
        "OR" | "||" => Token::Or,
        "NOT" => Token::Not,
        _ if unescaped(text, |c| c == '*' || c == '?').is_some() => Token::Wild(text),
        _ => Token::Word(text),
    }
}

fn ends_word(c: char) -> bool {
    c.is_whitespace() || "!():^[]\"{}~/".contains(c)
}

/// The offset of the first `wanted` character that no backslash escapes.
pub(super) fn unescaped(text: &str, wanted: impl Fn(char) -> bool) -> Option<usize> {
    let mut escaped = false;
    text.find(|c| {
        let is_plain = !escaped;
        escaped = is_plain && c == '\\';
        is_plain && !escaped && wanted(c)
    })
}

pub(super) fn unescape(text: &str) -> String {
    let mut rest = text.chars();
    std::iter::from_fn(|| rest.next().and_then(|c| if c == '\\' { rest.next() } else { Some(c) }))
        .collect()
}

pub(super) fn error(text: &str, at: usize, problem: &str) -> Error {
    let column = text[..at].chars().count() + 1;
    let reason =
        format!("failed to parse the query [{text:.200}] at character {column}: {problem}");
    Error::new(400, "query_shard_exception", reason)
}
