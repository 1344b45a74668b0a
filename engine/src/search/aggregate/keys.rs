//! Turns a segment's codes into *keys*: small numbers that stand for one value, or for one step of
//! a histogram, in all segments.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::Scale;
use super::input::Reader;
use crate::snapshot::Keywords;
use crate::{Error, FieldKind, Number, Result, Value};

/// The most entries of the table that spares most codes a look-up: for values, and for steps.
const MEMO_BITS: u32 = 16;
const STEP_MEMO_BITS: u32 = 14;
/// Finding all codes of a step takes about as long as finding the steps of this many codes.
const SPAN_COST: usize = 32;
const UNKNOWN: u32 = u32::MAX;

pub(super) enum Keys<'a> {
    /// A keyword's key is its number. Beside them is where the value for missing ones is or would be.
    Keywords(Arc<Keywords>, Result<u32, u32>),
    Numbers(NumberKeys<'a>),
}

pub(super) struct NumberKeys<'a> {
    scale: Option<&'a Scale>,
    /// By key: the value, or the step.
    known: IndexSet<Number, RandomState>,
    /// For the segment that is being read, the key of each `code >> shift`.
    memo: Vec<u32>,
    shift: u32,
    /// For that segment: the codes of some steps, by their first, as their end and their key. And
    /// the number of codes that were translated.
    spans: BTreeMap<u32, (u32, u32)>,
    translated: usize,
}

impl<'a> Keys<'a> {
    pub fn new(reader: &Reader, scale: Option<&'a Scale>) -> Result<Self> {
        if reader.kind != Some(FieldKind::Keyword) {
            return Ok(Self::Numbers(NumberKeys {
                scale,
                known: IndexSet::default(),
                memo: Vec::new(),
                shift: 0,
                spans: BTreeMap::new(),
                translated: 0,
            }));
        }
        let keywords = reader.snapshot.keywords(&reader.input.field)?;
        let missing = match &reader.input.missing {
            Some(Value::Text(text)) => keywords.find(reader.snapshot, text)?,
            _ => Err(keywords.len),
        };
        Ok(Self::Keywords(keywords, missing))
    }

    /// Follows the reader to another segment.
    pub fn enter(&mut self, reader: &Reader) {
        if let Self::Numbers(keys) = self {
            let docs = reader.part.map_or(1, |part| reader.snapshot.parts[part].segment.len());
            let bits = |number: u32| u32::BITS - number.leading_zeros();
            let most = if keys.scale.is_some() { STEP_MEMO_BITS } else { MEMO_BITS };
            keys.shift = bits(reader.missing_code()).saturating_sub(most.min(bits(docs)));
            (keys.spans, keys.translated) = Default::default();
            keys.memo.clear();
            keys.memo.resize((reader.missing_code() >> keys.shift) as usize + 1, UNKNOWN);
        }
    }

    /// Replaces each of `codes` by its key.
    pub fn translate(&mut self, reader: &Reader, codes: &mut [u32]) -> Result<()> {
        match self {
            Self::Keywords(keywords, missing) => {
                let (numbers, absent) =
                    (keywords.of_part(reader.part.unwrap_or(0)), missing.unwrap_or(keywords.len));
                if numbers.is_empty() {
                    let held = reader.missing_code().min(keywords.len);
                    codes
                        .iter_mut()
                        .for_each(|code| *code = if *code < held { *code } else { absent });
                } else {
                    codes.iter_mut().for_each(|code| {
                        *code = numbers.get(*code as usize).copied().unwrap_or(absent)
                    });
                }
            }
            Self::Numbers(keys) => {
                keys.translated += codes.len();
                let mut rest = codes.iter_mut();
                while let Some(code) = keys.translate_known(&mut rest) {
                    *code = keys.look_up(reader, *code)?;
                }
            }
        }
        Ok(())
    }

    /// One past the largest key so far.
    pub fn limit(&self) -> usize {
        match self {
            Self::Keywords(keywords, _) => keywords.len as usize + 1,
            Self::Numbers(keys) => keys.known.len(),
        }
    }

    /// A number that sorts as the key's value or step does.
    pub fn order(&self, key: u32) -> u128 {
        match self {
            Self::Keywords(keywords, Err(place)) if key == keywords.len => 2 * u128::from(*place),
            Self::Keywords(..) => 2 * u128::from(key) + 1,
            Self::Numbers(keys) => keys.known[key as usize].bits(),
        }
    }

    /// The value or the step of a key.
    pub fn value(&self, reader: &Reader, key: u32) -> Result<Option<Value>> {
        Ok(match self {
            Self::Keywords(keywords, _) if key == keywords.len => reader.input.missing.clone(),
            Self::Keywords(keywords, _) => Some(Value::Text(keywords.text(reader.snapshot, key)?)),
            Self::Numbers(keys) => Some(Value::Number(keys.known[key as usize])),
        })
    }

    /// The key of a value, if it has one.
    pub fn find(&self, reader: &Reader, value: &Value) -> Result<Option<u32>> {
        Ok(match (self, value) {
            (Self::Keywords(keywords, Err(_)), _)
                if Some(value) == reader.input.missing.as_ref() =>
            {
                Some(keywords.len)
            }
            (Self::Keywords(keywords, _), Value::Text(text)) => {
                keywords.find(reader.snapshot, text)?.ok()
            }
            (Self::Numbers(keys), Value::Number(number)) => {
                keys.known.get_index_of(number).map(|key| key as u32)
            }
            _ => None,
        })
    }
}

impl NumberKeys<'_> {
    /// Translates codes up to the first that the memo does not settle, and returns that one.
    #[inline]
    fn translate_known<'c>(&self, codes: &mut std::slice::IterMut<'c, u32>) -> Option<&'c mut u32> {
        let (memo, shift) = (&self.memo[..], self.shift);
        codes.find_map(|code| match memo[(*code >> shift) as usize] {
            UNKNOWN => Some(code),
            key => {
                *code = key;
                None
            }
        })
    }

    /// What a code's key stands for, unless it is off the scale.
    fn class(&self, reader: &Reader, code: u32) -> Result<Option<Number>> {
        reader.number(code).map(|number| match self.scale {
            Some(scale) => scale.step_of(number).map(Number::from),
            None => Some(number),
        })
    }

    #[inline(never)]
    fn look_up(&mut self, reader: &Reader, code: u32) -> Result<u32> {
        if let Some((_, &(end, key))) = self.spans.range(..=code).next_back()
            && code < end
        {
            return Ok(key);
        }
        let Some(own) = self.class(reader, code)? else {
            let (field, number) = (&reader.input.field, reader.number(code)?);
            return Err(Error::InvalidQuery(format!(
                "{number} in field [{field}] is off the histogram's scale"
            )));
        };
        let (key, mut codes) = (self.known.insert_full(own).0 as u32, code..code + 1);
        if self.scale.is_some()
            && code < reader.missing_code()
            && SPAN_COST * (self.spans.len() + 1) <= self.translated
        {
            codes = self.span(reader, code, own)?;
            self.spans.insert(codes.start, (codes.end, key));
        }
        let entries =
            codes.start.div_ceil(1 << self.shift) as usize..(codes.end >> self.shift) as usize;
        self.memo.get_mut(entries).into_iter().for_each(|entries| entries.fill(key));
        Ok(key)
    }

    /// All codes of the step `own`, given one of them. Steps never descend along the codes.
    fn span(&self, reader: &Reader, code: u32, own: Number) -> Result<Range<u32>> {
        let reach = |most: u32, at: &dyn Fn(u32) -> u32| -> Result<u32> {
            let (mut inside, mut outside) = (0_u32, most + 1);
            while inside + 1 < outside {
                let distance = inside.midpoint(outside).min(inside.saturating_mul(16).max(1));
                match self.class(reader, at(distance))? == Some(own) {
                    true => inside = distance,
                    false => outside = distance,
                }
            }
            Ok(at(inside))
        };
        let last = reach(reader.missing_code() - 1 - code, &|distance| code + distance)?;
        Ok(reach(code, &|distance| code - distance)?..last + 1)
    }
}
