//! Steps and rounding on the calendar: date math such as `now-1d/d`, and intervals of histograms.

use jiff::civil::Time;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{DateFormat, Zone, offset_millis};

/// A unit of the calendar. A week starts on Monday.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum CalendarUnit {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// A way to cut local time into pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Interval {
    /// Units of the calendar, whose lengths vary.
    Calendar(CalendarUnit),
    /// This many milliseconds, at least one, counted from 1970 in local time.
    Fixed(#[serde(deserialize_with = "length")] i64),
}

fn length<'de, D: Deserializer<'de>>(input: D) -> Result<i64, D::Error> {
    Some(i64::deserialize(input)?)
        .filter(|millis| (1..1 << 60).contains(millis))
        .ok_or_else(|| de::Error::custom("not the length of an interval"))
}

impl CalendarUnit {
    /// The unit of a letter of date math.
    pub fn of_letter(letter: char) -> Option<Self> {
        Some(match letter {
            's' => Self::Second,
            'm' => Self::Minute,
            'h' | 'H' => Self::Hour,
            'd' => Self::Day,
            'w' => Self::Week,
            'M' => Self::Month,
            'q' => Self::Quarter,
            'y' => Self::Year,
            _ => return None,
        })
    }

    fn add(self, count: i64, millis: i64, zone: &Zone) -> Option<i64> {
        let span = match self {
            Self::Second => Span::new().try_seconds(count),
            Self::Minute => Span::new().try_minutes(count),
            Self::Hour => Span::new().try_hours(count),
            Self::Day => Span::new().try_days(count),
            Self::Week => Span::new().try_weeks(count),
            Self::Month => Span::new().try_months(count),
            Self::Quarter => Span::new().try_months(count.checked_mul(3)?),
            Self::Year => Span::new().try_years(count),
        };
        Some(zone.at(millis)?.checked_add(span.ok()?).ok()?.timestamp().as_millisecond())
    }
}

impl Interval {
    /// The start of the piece that holds `millis`. `None` beyond the years -9999 to 9999.
    pub fn floor(self, millis: i64, zone: &Zone) -> Option<i64> {
        let unit = match self {
            Self::Fixed(length) => return fixed_floor(length, millis, zone),
            Self::Calendar(unit) => unit,
        };
        let date = zone.0.to_datetime(Timestamp::from_millisecond(millis).ok()?).date();
        let first = match unit {
            CalendarUnit::Second => return fixed_floor(1000, millis, zone),
            CalendarUnit::Minute => return fixed_floor(60_000, millis, zone),
            CalendarUnit::Hour => return fixed_floor(3_600_000, millis, zone),
            CalendarUnit::Day => date,
            CalendarUnit::Week => {
                date.checked_sub(Span::new().days(date.weekday().to_monday_zero_offset())).ok()?
            }
            CalendarUnit::Month => date.first_of_month(),
            CalendarUnit::Quarter => {
                date.with().month((date.month() - 1) / 3 * 3 + 1).day(1).build().ok()?
            }
            CalendarUnit::Year => date.first_of_year(),
        };
        Some(zone.0.to_timestamp(first.to_datetime(Time::midnight())).ok()?.as_millisecond())
    }

    /// The start of the piece after the one that starts at `start`.
    pub fn next(self, start: i64, zone: &Zone) -> Option<i64> {
        // Where the clocks go back, one step may end in the same piece.
        (1..).find_map(|steps| {
            let later = match self {
                Self::Calendar(unit) => unit.add(steps, start, zone),
                Self::Fixed(length) => {
                    start.checked_add(length.checked_mul(steps + 1)? / 2).or(Some(i64::MAX))
                }
            };
            let next = later.and_then(|later| self.floor(later, zone));
            next.is_none_or(|next| next > start).then_some(next)
        })?
    }
}

/// The last instant up to `millis` at which the local time reaches a multiple of `length`.
fn fixed_floor(length: i64, mut millis: i64, zone: &Zone) -> Option<i64> {
    let offset_at =
        |millis| Some(offset_millis(zone.0.to_offset(Timestamp::from_millisecond(millis).ok()?)));
    let local_floor = |millis: i64| Some((millis + offset_at(millis)?).div_euclid(length) * length);
    loop {
        let start = local_floor(millis)? - offset_at(millis)?;
        let after = Timestamp::from_second(millis.div_euclid(1000) + 1).ok()?;
        let change =
            zone.0.preceding(after).next().map(|change| change.timestamp().as_millisecond());
        match change.filter(|&change| change > start) {
            None => return Some(start),
            Some(change) if local_floor(change - 1)? < local_floor(millis)? => return Some(change),
            Some(change) => millis = change - 1,
        }
    }
}

impl DateFormat {
    /// Reads a date, or date math such as `now-1d/d` or `2024-01-31||+1M`. With `round_up`,
    /// rounding goes to the last millisecond of its unit.
    pub fn evaluate(&self, text: &str, now: i64, zone: &Zone, round_up: bool) -> Option<i64> {
        let (mut millis, mut math) = match (text.strip_prefix("now"), text.split_once("||")) {
            (Some(math), _) => (now, math),
            (_, Some((date, math))) => (self.read(date, zone, false)?, math),
            _ => return self.read(text, zone, round_up),
        };
        while let Some(operator) = math.chars().next() {
            let rest = math.strip_prefix(['+', '-', '/'])?;
            let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
            let unit = CalendarUnit::of_letter(rest.chars().next()?)?;
            let count = if digits.is_empty() { 1 } else { digits.parse().ok()? };
            let interval = Interval::Calendar(unit);
            millis = match operator {
                '+' => unit.add(count, millis, zone)?,
                '-' => unit.add(-count, millis, zone)?,
                _ if count != 1 => return None,
                _ if round_up => interval.next(interval.floor(millis, zone)?, zone)? - 1,
                _ => interval.floor(millis, zone)?,
            };
            math = &rest[1..];
        }
        Some(millis)
    }
}
