//! What people type into a search box: words, `"phrases"`, `+must` and `-must_not`.

use smallvec::SmallVec;

use super::text::{phrase, terms, with_tokens};
use super::{Bool, Matcher, Query, SearchBoxOptions};
use crate::{FieldKind, Mapping};

impl Query {
    /// Searches all text fields for words, `"phrases"`, `+must` and `-must_not`. No text is a
    /// syntax error.
    pub fn search_box(mapping: &Mapping, text: &str) -> Self {
        Self::search_box_with(mapping, text, SearchBoxOptions::default())
    }

    /// Like [`Self::search_box`], for text that is still being typed or is misspelt.
    pub fn search_box_with(mapping: &Mapping, text: &str, options: SearchBoxOptions) -> Self {
        let fields: SmallVec<[_; 4]> =
            mapping.fields().filter(|(_, field)| field.kind == FieldKind::Text).collect();
        let mut clauses = Bool::default();
        let mut term_count = 0;
        let joins = fields.iter().any(|(_, field)| field.search_analyzer.has_synonyms());
        let is_strict = options == SearchBoxOptions::default() || fields.is_empty();
        for part in parts(text, joins) {
            if !is_strict && part.sign == Sign::None {
                if term_count <= Self::MAX_TERMS {
                    let names = fields.iter().map(|(name, _)| *name);
                    term_count += options.add(&mut clauses, mapping, names, &part);
                }
                continue;
            }
            let list = match part.sign {
                Sign::None => &mut clauses.should,
                Sign::Plus => &mut clauses.must,
                Sign::Minus => &mut clauses.must_not,
            };
            let start = list.len();
            for alike in fields.chunk_by(|a, b| a.1.search_analyzer == b.1.search_analyzer) {
                if alike[0].1.search_analyzer.has_synonyms() {
                    for (name, _) in alike {
                        if term_count <= Self::MAX_TERMS {
                            let query = part.with_synonyms(mapping, name);
                            list.extend(query.inspect(|query| term_count += query.size()));
                        }
                    }
                    continue;
                }
                with_tokens(&alike[0].1.search_analyzer, part.text, |tokens| {
                    for (name, _) in alike {
                        // The search will refuse the query, so the rest need not be built.
                        if term_count > Self::MAX_TERMS || tokens.is_empty() {
                            break;
                        }
                        term_count += tokens.len();
                        if part.quoted || part.sign != Sign::None {
                            list.extend(phrase(name, tokens));
                        } else {
                            list.extend(terms(name, tokens));
                        }
                    }
                });
            }
            // Without a text field no document has the word, and all are left when it is excluded.
            if fields.is_empty() && list.is_empty() {
                list.push(Self::Nothing);
            }
            if part.sign == Sign::Plus && list.len() > start + 1 {
                let in_some_field = Self::any_of(list.split_off(start));
                list.push(in_some_field);
            }
        }
        match (clauses.must.len(), clauses.should.len(), clauses.must_not.len()) {
            (0, _, 0) => Self::any_of(clauses.should),
            (1, 0, 0) => Self::any_of(clauses.must),
            _ => clauses.into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    None,
    Plus,
    Minus,
}

/// A word or a phrase.
pub(super) struct Part<'a> {
    sign: Sign,
    pub quoted: bool,
    pub text: &'a str,
    /// Whether nothing follows it, not even a space or a quote.
    pub is_unfinished: bool,
}

impl Part<'_> {
    #[cold]
    pub fn with_synonyms(&self, mapping: &Mapping, field: &str) -> Option<Query> {
        if self.quoted || self.sign != Sign::None {
            return Some(Query::phrase(mapping, field, self.text))
                .filter(|own| *own != Query::Nothing);
        }
        Matcher::new(mapping).words(field, self.text)
    }
}

/// With `joins`, plain words in a row are one part, so that a synonym may span them.
fn parts(mut rest: &str, joins: bool) -> impl Iterator<Item = Part<'_>> {
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let (sign, body) = match rest.as_bytes() {
            [] => return None,
            // Someone who types `--force` is looking for that option.
            [b'-', b'-', ..] => (Sign::None, rest),
            [b'-', ..] => (Sign::Minus, &rest[1..]),
            [b'+', ..] => (Sign::Plus, &rest[1..]),
            _ => (Sign::None, rest),
        };
        let opened = body.strip_prefix(is_quote);
        if let Some((text, after)) = opened.and_then(|inside| inside.split_once(is_quote)) {
            rest = after;
            return Some(Part { sign, quoted: true, text, is_unfinished: false });
        }
        // A straight quote inside a word is an inch sign or Hebrew punctuation, and opens nothing.
        let body = opened.unwrap_or(body);
        let ends_part = |&(at, c): &(usize, char)| {
            let is_last =
                || body[at + c.len_utf8()..].starts_with(|c| is_quote(c) || c == '+' || c == '-');
            matches!(c, '“' | '„')
                || c.is_whitespace() && (!joins || sign != Sign::None || is_last())
        };
        let end = body.char_indices().find(ends_part).map(|(at, _)| at);
        let text;
        (text, rest) = body.split_at(end.unwrap_or(body.len()));
        let is_unfinished = rest.is_empty() && !text.ends_with(char::is_whitespace);
        Some(Part { sign, quoted: false, text, is_unfinished })
    })
}

fn is_quote(c: char) -> bool {
    matches!(c, '"' | '“' | '”' | '„' | '‟' | '＂')
}
