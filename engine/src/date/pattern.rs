//! Java's date patterns, such as `yyyy-MM-dd['T'HH:mm]`, for reading and writing.

use std::fmt::Write;

use jiff::Zoned;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const DAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const HALVES: [&str; 2] = ["AM", "PM"];
/// The letters that stand for a number, in the order of [`Parts::numbers`].
const NUMBERS: &[u8; 7] = b"yMdHmsh";
const MAX_DEPTH: usize = 16;

#[derive(Debug, PartialEq)]
pub(super) struct Pattern(Vec<Item>);

#[derive(Debug, PartialEq)]
enum Item {
    Literal(char),
    /// A letter, and how often it is repeated.
    Part(u8, usize),
    Optional(Pattern),
}

/// What has been read of a date.
#[derive(Clone, Copy, Default)]
struct Parts {
    numbers: [Option<i16>; NUMBERS.len()],
    millis: Option<i32>,
    is_afternoon: bool,
    offset: Option<Offset>,
}

impl Pattern {
    pub fn parse(text: &str) -> Option<Self> {
        let (mut chars, mut open, mut items) = (text.chars().peekable(), Vec::new(), Vec::new());
        while let Some(next) = chars.next() {
            match next {
                '\'' if chars.next_if_eq(&'\'').is_some() => items.push(Item::Literal('\'')),
                '\'' => items.extend(chars.by_ref().take_while(|&c| c != '\'').map(Item::Literal)),
                '[' if open.len() < MAX_DEPTH => open.push(std::mem::take(&mut items)),
                ']' => {
                    let inner = std::mem::replace(&mut items, open.pop()?);
                    items.push(Item::Optional(Self(inner)));
                }
                _ if "yuMdHhmsSaEXZx".contains(next) => {
                    let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&next)).count();
                    items.push(Item::Part(if next == 'u' { b'y' } else { next as u8 }, count));
                }
                _ if next.is_ascii_alphabetic() || next == '[' => return None,
                _ => items.push(Item::Literal(next)),
            }
        }
        (open.is_empty() && !items.is_empty()).then_some(Self(items))
    }

    pub fn read(&self, text: &str, zone: &TimeZone, round_up: bool) -> Option<i64> {
        let (mut rest, mut parts) = (text.as_bytes(), Parts::default());
        self.take(&mut rest, &mut parts).filter(|()| rest.is_empty())?;
        let [year, month, day, hour, minute, second, clock_hour] = parts.numbers;
        let hour = hour.or(clock_hour.map(|hour| hour % 12 + 12 * i16::from(parts.is_afternoon)));
        let or_last =
            |part: Option<i16>, last| part.unwrap_or(if round_up { last } else { 0 }) as i8;
        let time = DateTime::new(
            year.unwrap_or(1970),
            month.unwrap_or(1) as i8,
            day.unwrap_or(1) as i8,
            or_last(hour, 23),
            or_last(minute, 59),
            or_last(second, 59),
            1_000_000 * parts.millis.unwrap_or(if round_up { 999 } else { 0 }),
        );
        let instant = match parts.offset {
            Some(offset) => offset.to_timestamp(time.ok()?),
            None => zone.to_timestamp(time.ok()?),
        };
        Some(instant.ok()?.as_millisecond())
    }

    fn take(&self, rest: &mut &[u8], parts: &mut Parts) -> Option<()> {
        for item in &self.0 {
            match *item {
                Item::Literal(literal) => {
                    *rest = rest.strip_prefix(literal.encode_utf8(&mut [0; 4]).as_bytes())?;
                }
                Item::Optional(ref inner) => {
                    let before = (*rest, *parts);
                    if inner.take(rest, parts).is_none() {
                        (*rest, *parts) = before;
                    }
                }
                Item::Part(b'M', count @ 3..) => {
                    parts.numbers[1] = Some(1 + read_name(rest, &MONTHS, count)? as i16);
                }
                Item::Part(b'E', count) => _ = read_name(rest, &DAYS, count)?,
                Item::Part(b'a', _) => parts.is_afternoon = read_name(rest, &HALVES, 4)? == 1,
                Item::Part(b'X' | b'Z' | b'x', _) => parts.offset = Some(read_offset(rest)?),
                Item::Part(b'S', _) => {
                    let before = rest.len();
                    let fraction = read_digits(rest, 1, 9)?;
                    let nanos = fraction * 10_i32.pow((9 + rest.len() - before) as u32);
                    parts.millis = Some(nanos / 1_000_000);
                }
                Item::Part(b'y', 2) => {
                    parts.numbers[0] = Some(2000 + read_digits(rest, 2, 2)? as i16)
                }
                Item::Part(letter, count) => {
                    let most = if letter == b'y' { 4 } else { 2 };
                    let slot = NUMBERS.iter().position(|&known| known == letter)?;
                    parts.numbers[slot] = Some(read_digits(rest, count.min(most), most)? as i16);
                }
            }
        }
        Some(())
    }

    pub fn write(&self, time: &Zoned) -> String {
        let mut out = String::new();
        for item in &self.0 {
            match *item {
                Item::Literal(literal) => out.push(literal),
                Item::Optional(ref inner) => out += &inner.write(time),
                Item::Part(letter, count) => {
                    write_part(&mut out, time, letter, count).expect("a string takes every write");
                }
            }
        }
        out
    }
}

fn write_part(out: &mut String, time: &Zoned, letter: u8, count: usize) -> std::fmt::Result {
    let number = match (letter, count) {
        (b'M', 3..) => return out.write_str(cut(MONTHS[time.month() as usize - 1], count)),
        (b'E', _) => {
            return out
                .write_str(cut(DAYS[time.weekday().to_monday_zero_offset() as usize], count));
        }
        (b'a', _) => return out.write_str(HALVES[usize::from(time.hour() >= 12)]),
        (b'S', _) => {
            return write!(out, "{:0<count$.count$}", format!("{:03}", time.millisecond()));
        }
        (b'X', _) if time.offset() == Offset::UTC => return out.write_char('Z'),
        (b'X' | b'Z' | b'x', _) => {
            let has_colon = count >= if letter == b'Z' { 5 } else { 3 };
            return write!(out, "{}", time.strftime(if has_colon { "%:z" } else { "%z" }));
        }
        (b'y', 2) => time.year().rem_euclid(100),
        (b'y', _) => time.year(),
        (b'M', _) => time.month().into(),
        (b'd', _) => time.day().into(),
        (b'H', _) => time.hour().into(),
        (b'h', _) => ((time.hour() + 11) % 12 + 1).into(),
        (b'm', _) => time.minute().into(),
        _ => time.second().into(),
    };
    write!(out, "{number:0count$}")
}

/// Four letters of a pattern stand for a whole name, and fewer for its first three.
fn cut(name: &str, count: usize) -> &str {
    if count >= 4 { name } else { &name[..3] }
}

fn read_name(rest: &mut &[u8], names: &[&str], count: usize) -> Option<usize> {
    let index = names.iter().position(|name| rest.starts_with(cut(name, count).as_bytes()))?;
    *rest = &rest[cut(names[index], count).len()..];
    Some(index)
}

fn read_digits(rest: &mut &[u8], least: usize, most: usize) -> Option<i32> {
    let len = rest.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
    let digits = rest.split_off(..len).filter(|_| len >= least)?;
    Some(digits.iter().fold(0, |number, digit| 10 * number + i32::from(digit - b'0')))
}

/// Reads `Z`, `+01`, `+0100` or `+01:00`.
pub(super) fn read_offset(rest: &mut &[u8]) -> Option<Offset> {
    let sign = match rest.split_off_first()? {
        b'Z' => return Some(Offset::UTC),
        b'+' => 1,
        b'-' => -1,
        _ => return None,
    };
    let hours = read_digits(rest, 2, 2)?;
    let mut after = rest.strip_prefix(b":").unwrap_or(rest);
    let minutes = read_digits(&mut after, 2, 2).inspect(|_| *rest = after).unwrap_or(0);
    Offset::from_seconds(sign * 60 * (60 * hours + minutes)).ok().filter(|_| minutes < 60)
}
