//! What a column holds, judged by its first cells, and how its cells become JSON.
//!
//! Numbers and dates each have two conventions. A cell is read under both, and where they differ,
//! a flag or the other cells have to decide.

use std::borrow::Cow;

use super::{date, number};
use crate::input::json::push_string;
use crate::input::{DateOrder, Decimal};

/// What spreadsheets and databases write for a number or date that is not there.
const MISSING: [&str; 12] = [
    "-", "n/a", "na", "nan", "null", "none", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#num!",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    Boolean,
    Number(Option<Decimal>),
    Date(Option<DateOrder>),
}

/// A cell's line, and its text.
pub(super) type Cell<'a> = (u64, &'a str);

pub(super) fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

impl Kind {
    /// The kind that fits all `cells`, with the convention that they prove. For text that mostly
    /// looks like another kind, also the first cell that does not.
    pub fn of<'a>(cells: &[Cell<'a>], [number, date]: [Self; 2]) -> (Self, Option<Cell<'a>>) {
        let cells: Vec<_> = cells.iter().filter(|(_, cell)| !is_missing(cell)).collect();
        let misfits = |kind: Self| {
            cells.iter().filter(move |(_, cell)| matches!(kind.read(cell), Ok(None))).map(|c| **c)
        };
        let fits = |kind: &Self| !cells.is_empty() && misfits(*kind).next().is_none();
        for family in [Self::Boolean, number, date] {
            match family.conventions().map(|kind| Some(kind).filter(fits)) {
                [Some(_), Some(_)] => return (family, None),
                [Some(kind), None] | [None, Some(kind)] => return (kind, None),
                [None, None] => {}
            }
        }
        let conventions = [number, date].into_iter().flat_map(Self::conventions);
        let mut close = conventions.filter(|kind| misfits(*kind).nth(cells.len() / 2).is_none());
        // Digits with a zero in front are codes, which everyone expects to be text.
        let is_odd = |(_, cell): &Cell| !cell.bytes().all(|byte| byte.is_ascii_digit());
        (Self::Text, close.next().and_then(|kind| misfits(kind).find(is_odd)))
    }

    /// Its two conventions, or itself twice if that is settled.
    fn conventions(self) -> [Self; 2] {
        match self {
            Self::Number(None) => [Decimal::Point, Decimal::Comma].map(|d| Self::Number(Some(d))),
            Self::Date(None) => [DateOrder::Dmy, DateOrder::Mdy].map(|o| Self::Date(Some(o))),
            settled => [settled; 2],
        }
    }

    /// The value of `cell`, if it is of this kind.
    ///
    /// # Errors
    ///
    /// The two values that it may have, and the flag that decides.
    pub fn read(self, cell: &str) -> Result<Option<Cow<'_, str>>, String> {
        let flags = match self {
            Self::Text => return Ok(None),
            Self::Boolean => {
                let flag = ["true", "false"].into_iter().find(|f| f.eq_ignore_ascii_case(cell));
                return Ok(flag.map(Cow::from));
            }
            Self::Number(Some(decimal)) => return Ok(number::read(cell, decimal)),
            Self::Date(Some(order)) => return Ok(date::read(cell, order)),
            Self::Number(None) => ["--decimal point", "--decimal comma"],
            Self::Date(None) => ["--dates dmy", "--dates mdy"],
        };
        let [one, other] = self.conventions();
        match (one.read(cell)?, other.read(cell)?) {
            (Some(one), Some(other)) if one != other => Err(format!(
                "{cell:?} is ambiguous: give {} for {one}, or {} for {other}",
                flags[0], flags[1]
            )),
            (one, other) => Ok(one.or(other)),
        }
    }

    /// Appends `cell` as JSON. False if it is not of this kind, and was kept as text.
    pub fn write(self, cell: &str, json: &mut Vec<u8>) -> Result<bool, String> {
        match self.read(cell)? {
            Some(value) if matches!(self, Self::Date(_)) => push_string(json, &value),
            Some(value) => json.extend_from_slice(value.as_bytes()),
            None => {
                push_string(json, cell);
                return Ok(self == Self::Text);
            }
        }
        Ok(true)
    }
}
