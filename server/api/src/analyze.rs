//! `_analyze`: shows the tokens that an analyzer makes of a text.

use std::ops::Range;

use nostos_engine::{Analyzer, Mapping, Stretch, Tokens};
use serde::Serialize;

use crate::{Error, Json, Object, Params, Reply, Result};

const MAX_TOKENS: usize = 10_000;
const MAX_TEXT_BYTES: usize = 1 << 20;

/// The positions left empty between two texts, as between two values of a field.
const TEXT_GAP: u32 = 100;

#[derive(Serialize)]
struct Token {
    token: String,
    /// In bytes at first, and then in UTF-16 code units, as Elasticsearch counts them.
    start_offset: usize,
    end_offset: usize,
    #[serde(rename = "type")]
    kind: &'static str,
    position: u32,
    #[serde(rename = "positionLength", skip_serializing_if = "Option::is_none")]
    position_length: Option<u32>,
}

#[derive(Default, Serialize)]
struct Analysis {
    tokens: Vec<Token>,
}

/// Answers a request to `_analyze`. Without an index, `mapping` is the default one.
pub fn analyze(mapping: &Mapping, params: &Params, body: &[u8]) -> Result<Reply> {
    params.object().finish()?;
    let mut body = Object::body(body)?;
    let (texts, analyzer) = (body.require("text")?, chosen(mapping, &mut body)?);
    body.ignore_defaults(&[("explain", "false")]);
    body.finish()?;
    if texts.raw.len() > MAX_TEXT_BYTES {
        return Err(texts.wrong(&format!("at most {MAX_TEXT_BYTES} bytes")));
    }
    let (mut analysis, mut position, mut offset) = (Analysis::default(), 0, 0);
    for text in texts.items()? {
        let text = text.text()?;
        let (tokens, positions) = tokens(&analyzer, &text);
        if analysis.tokens.len() + tokens.len() > MAX_TOKENS {
            return Err(Error::argument(format!("the text has more than {MAX_TOKENS} tokens")));
        }
        let mut units = vec![offset; text.len() + 1];
        for (at, c) in text.char_indices() {
            units[at + c.len_utf8()] = units[at] + c.len_utf16();
        }
        analysis.tokens.extend(tokens.into_iter().map(|own| Token {
            start_offset: units[own.start_offset],
            end_offset: units[own.end_offset],
            position: position + own.position,
            kind: if analyzer.finds_words() || own.kind == "SYNONYM" { own.kind } else { "word" },
            ..own
        }));
        (position, offset) = (position + positions + TEXT_GAP, units[text.len()] + 1);
    }
    Ok(Reply::of(&analysis))
}

pub(crate) fn named(mapping: &Mapping, name: &Json) -> Result<Analyzer> {
    mapping.analyzer(&name.text()?).ok_or_else(|| name.wrong("the name of an analyzer"))
}

fn chosen(mapping: &Mapping, body: &mut Object) -> Result<Analyzer> {
    let mut definition = serde_json::Map::new();
    for part in
        ["tokenizer", "filter", "char_filter"].into_iter().filter_map(|name| body.take(name))
    {
        let value = serde_json::from_str(part.raw).map_err(|_| part.wrong("a definition"))?;
        definition.insert(part.name.into_owned(), value);
    }
    if !definition.is_empty() {
        definition.entry("tokenizer").or_insert("keyword".into());
        return mapping
            .define_analyzer(definition)
            .map_err(|cause| Error::argument(cause.to_string()));
    }
    let field = body.get("field", Json::text)?;
    let of_field = field.and_then(|name| mapping.field(&name)).map(|field| field.analyzer.clone());
    let given = body.get("analyzer", |name| named(mapping, name))?;
    Ok(given.or(of_field).or_else(|| mapping.analyzer("default")).unwrap_or_default())
}

/// The tokens of `text`, and the number of its positions.
fn tokens(analyzer: &Analyzer, text: &str) -> (Vec<Token>, u32) {
    if analyzer.has_synonyms() {
        return graph(&analyzer.stretches(text, MAX_TOKENS));
    }
    let mut tokens = Tokens::default();
    analyzer.analyze(text, &mut tokens);
    let listed = tokens.iter().zip(tokens.offsets()).take(MAX_TOKENS + 1);
    let listed = listed.map(|((at, term), offsets)| token(term, &offsets, at..at + 1, false));
    (listed.collect(), tokens.position_count())
}

/// Lays readings out as Lucene does: each has positions of its own between the stretch's ends.
fn graph(stretches: &[Stretch]) -> (Vec<Token>, u32) {
    let (mut tokens, mut start, mut source_end) = (Vec::new(), 0, 0);
    for Stretch { positions, offsets, readings } in stretches {
        start += positions.start.saturating_sub(std::mem::replace(&mut source_end, positions.end));
        let end = start + 1 + readings.iter().map(|reading| reading.len - 1).sum::<u32>();
        let mut taken = start;
        for reading in readings {
            let place = |at| match at {
                0 => start,
                _ if at == reading.len => end,
                _ => taken + at,
            };
            let terms = reading.terms.iter();
            tokens.extend(terms.map(|(at, term)| {
                token(term, offsets, place(*at)..place(at + 1), reading.is_synonym)
            }));
            taken += reading.len - 1;
        }
        start = end;
    }
    tokens.sort_by_key(|token| token.position);
    (tokens, start)
}

fn token(term: &str, offsets: &Range<usize>, positions: Range<u32>, is_synonym: bool) -> Token {
    let is_number = term.contains(char::is_numeric) && !term.contains(char::is_alphabetic);
    Token {
        token: term.to_owned(),
        start_offset: offsets.start,
        end_offset: offsets.end,
        kind: if is_synonym {
            "SYNONYM"
        } else if is_number {
            "<NUM>"
        } else {
            "<ALPHANUM>"
        },
        position: positions.start,
        position_length: Some(positions.end - positions.start).filter(|&len| len > 1),
    }
}
