//! Numbers as people write them. Their digits are kept, so nothing is rounded.

use std::borrow::Cow;

use crate::input::Decimal;

/// What may stand between thousands, whichever the decimal mark.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// Whether `text` is a JSON number that a numeric field can hold. Longer runs of digits are codes.
pub(in crate::input) fn is_plain_number(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, rest) = unsigned.split_at(unsigned.bytes().take_while(u8::is_ascii_digit).count());
    match (whole.as_bytes(), rest.as_bytes()) {
        ([] | [b'0', _, ..], _) => false,
        (_, []) => whole.len() < 19 || text.parse::<i64>().is_ok(),
        (_, [b'.', b'0'..=b'9', ..] | [b'e' | b'E', ..]) => text.parse().is_ok_and(f64::is_finite),
        _ => false,
    }
}

/// The number that `cell` is with this decimal mark, as JSON.
pub(super) fn read(cell: &str, decimal: Decimal) -> Option<Cow<'_, str>> {
    let (mark, group_mark) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    if (mark == '.' || !cell.contains('.')) && is_plain_number(cell) {
        return Some(cell.into());
    }
    let negative = cell.strip_prefix(['-', '−']);
    let unsigned = negative.unwrap_or(cell);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let (whole, fraction) = match unsigned.split_once(mark) {
        Some((whole, fraction)) => (whole, Some(fraction)),
        None => (unsigned, None),
    };
    let mut number = String::from(if negative.is_some() { "-" } else { "" });
    match whole.chars().find(|&c| c == group_mark || GROUP_MARKS.contains(&c)) {
        // A plain space also parts the digits of a phone number.
        Some(' ') if fraction.is_none() && whole.len() > "999 999".len() => return None,
        Some(between) => {
            for (index, group) in whole.split(between).enumerate() {
                let is_group = group.len() == 3 || (index == 0 && matches!(group.len(), 1 | 2));
                (is_group && group.bytes().all(|byte| byte.is_ascii_digit())).then_some(())?;
                number.push_str(group);
            }
        }
        None => number.push_str(if whole.is_empty() { "0" } else { whole }),
    }
    number.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    is_plain_number(&number).then_some(number.into())
}
