//! Dates as people write them, turned into ISO 8601.

use std::borrow::Cow;

use crate::input::DateOrder;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// No date with a time and an offset is longer.
const MAX_BYTES: usize = 48;

/// The date that `cell` is, with its time if it has one. `order` matters only where the year comes
/// last and slashes or hyphens part the numbers.
pub(super) fn read(cell: &str, order: DateOrder) -> Option<Cow<'_, str>> {
    if cell.len() > MAX_BYTES {
        return None;
    }
    let (first, rest) = word(cell);
    let mark = rest.chars().next().filter(|mark| "-/. ".contains(*mark))?;
    let (second, rest) = word(rest[1..].trim_start());
    let (third, rest) = word(rest.strip_prefix([mark, ',', ' '])?.trim_start());
    let (year, month, day) = match (month_by_name(first), month_by_name(second)) {
        (Some(month), _) => (third, month, second),
        (_, Some(month)) => (third, month, first),
        _ if mark == ' ' => return None,
        _ if first.len() == 4 && (mark != '.' || second.len() + third.len() == 4) => {
            (first, small(second)?, third)
        }
        _ if mark == '.' || order == DateOrder::Dmy => (third, small(second)?, first),
        _ => (third, small(first)?, second),
    };
    let (year, day) = (year.parse::<u32>().ok().filter(|_| year.len() == 4)?, small(day)?);
    if !(1..=12).contains(&month) || !(1..=days_in(year, month)).contains(&day) {
        return None;
    }
    let time = if rest.is_empty() { String::new() } else { time(rest)? };
    Some(format!("{year:04}-{month:02}-{day:02}{time}").into())
}

/// The run of digits or of letters that `text` starts with, and the rest.
fn word(text: &str) -> (&str, &str) {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    text.split_at(digits.max(text.bytes().take_while(u8::is_ascii_alphabetic).count()))
}

fn small(word: &str) -> Option<u32> {
    word.parse().ok().filter(|_| word.len() <= 2)
}

fn month_by_name(word: &str) -> Option<u32> {
    let is_named =
        |name: &str| name.get(..word.len()).is_some_and(|s| s.eq_ignore_ascii_case(word));
    (1..).zip(MONTHS).find(|(_, name)| word.len() >= 3 && is_named(name)).map(|(month, _)| month)
}

fn days_in(year: u32, month: u32) -> u32 {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    match month {
        2 => 28 + u32::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// What follows a date, such as ` 9:05 PM`, as `T21:05:00`.
fn time(text: &str) -> Option<String> {
    let (hour, rest) = word(text.strip_prefix(['T', ' ', ','])?.trim_start());
    let (minute, rest) = word(rest.strip_prefix(':')?);
    let (second, rest) = rest.strip_prefix(':').map_or(("0", rest), word);
    let digits =
        rest.strip_prefix('.').map(|rest| rest.bytes().take_while(u8::is_ascii_digit).count());
    let (fraction, rest) = rest.split_at(digits.filter(|&len| len > 0).map_or(0, |len| len + 1));
    let (hour, minute, second) = (small(hour)?, small(minute)?, small(second)?);
    let (hour, zone) = match rest.trim_start().to_ascii_uppercase().as_str() {
        "" => (hour, String::new()),
        "AM" if hour <= 12 => (hour % 12, String::new()),
        "PM" if hour <= 12 => (hour % 12 + 12, String::new()),
        "Z" | "UTC" => (hour, "Z".into()),
        offset => (hour, zone(offset)?),
    };
    (hour < 24 && minute < 60 && second < 60)
        .then(|| format!("T{hour:02}:{minute:02}:{second:02}{fraction}{zone}"))
}

fn zone(offset: &str) -> Option<String> {
    let (hours, minutes) = offset.strip_prefix(['+', '-'])?.split_at_checked(2)?;
    let minutes = if minutes.is_empty() { "0" } else { minutes.trim_start_matches(':') };
    let (hours, minutes) =
        (small(hours).filter(|h| *h <= 18)?, small(minutes).filter(|m| *m < 60)?);
    Some(match hours + minutes {
        0 => "Z".into(),
        _ => format!("{}{hours:02}:{minutes:02}", &offset[..1]),
    })
}
