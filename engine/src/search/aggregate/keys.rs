//! Turns a segment's codes into *keys*: small numbers that stand for one value, or for one step of
//! a histogram, in all segments.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::Scale;
use super::input::Reader;
use crate::snapshot::Keywords;
use crate::{Error, FieldKind, Number, Result, Value};

/// The most entries of the table that spares most codes a look-up.
const MEMO_BITS: u32 = 16;
const UNKNOWN: u32 = u32::MAX;
/// An entry whose codes have different keys.
const MIXED: u32 = u32::MAX - 1;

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
}

impl<'a> Keys<'a> {
    pub fn new(reader: &Reader, scale: Option<&'a Scale>) -> Result<Self> {
        if reader.kind != Some(FieldKind::Keyword) {
            return Ok(Self::Numbers(NumberKeys {
                scale,
                known: IndexSet::default(),
                memo: Vec::new(),
                shift: 0,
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
            keys.shift = bits(reader.missing_code()).saturating_sub(MEMO_BITS.min(bits(docs)));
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
                for code in codes {
                    *code = match keys.memo[(*code >> keys.shift) as usize] {
                        MIXED.. => keys.look_up(reader, *code)?,
                        key => key,
                    };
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
    /// The key of a code that the memo does not settle.
    #[inline(never)]
    fn look_up(&mut self, reader: &Reader, code: u32) -> Result<u32> {
        let class = |code| {
            reader.number(code).map(|number| match self.scale {
                Some(scale) => scale.step_of(number).map(Number::from),
                None => Some(number),
            })
        };
        let Some(own) = class(code)? else {
            let (field, number) = (&reader.input.field, reader.number(code)?);
            return Err(Error::InvalidQuery(format!(
                "{number} in field [{field}] is off the histogram's scale"
            )));
        };
        let (key, entry) =
            (self.known.insert_full(own).0 as u32, &mut self.memo[(code >> self.shift) as usize]);
        if *entry == UNKNOWN {
            // Keys never descend along the codes, so the two ends speak for all between them.
            let (first, last) = (code >> self.shift << self.shift, code | ((1 << self.shift) - 1));
            let is_even =
                first == last || (last < reader.missing_code() && class(first)? == class(last)?);
            *entry = if is_even { key } else { MIXED };
        }
        Ok(key)
    }
}
