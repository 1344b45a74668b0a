//! Dates as Elasticsearch writes them: formats, date math and time zones.
//!
//! A date is a number of milliseconds since 1970 in UTC.

mod math;
mod pattern;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, Zoned};
use serde::{Deserialize, Serialize};

pub use math::{CalendarUnit, Interval};
use pattern::Pattern;

const ISO_READ: &str = "yyyy[-MM[-dd['T'[HH[:mm[:ss[.S]]]][XXX]]]]";
const ISO_LENIENT: &str = "yyyy[-M[-d['T'[H[:m[:s[.S]]]][XXX]]]]";
const ISO_WRITTEN: &str = "yyyy-MM-dd'T'HH:mm:ss.SSSXXX";

/// The named formats that are one pattern. Each is also known with `strict_` before its name.
const NAMED: [(&str, &str); 14] = [
    ("basic_date", "yyyyMMdd"),
    ("basic_date_time", "yyyyMMdd'T'HHmmss.SSSXX"),
    ("basic_date_time_no_millis", "yyyyMMdd'T'HHmmssXX"),
    ("date", "yyyy-MM-dd"),
    ("date_hour", "yyyy-MM-dd'T'HH"),
    ("date_hour_minute", "yyyy-MM-dd'T'HH:mm"),
    ("date_hour_minute_second", "yyyy-MM-dd'T'HH:mm:ss"),
    ("date_hour_minute_second_fraction", "yyyy-MM-dd'T'HH:mm:ss.SSS"),
    ("date_hour_minute_second_millis", "yyyy-MM-dd'T'HH:mm:ss.SSS"),
    ("date_time", "yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX"),
    ("date_time_no_millis", "yyyy-MM-dd'T'HH:mm:ssXXX"),
    ("year", "yyyy"),
    ("year_month", "yyyy-MM"),
    ("year_month_day", "yyyy-MM-dd"),
];

/// A time zone. The default is UTC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "ZoneName", into = "ZoneName")]
pub struct Zone(TimeZone);

#[derive(Serialize, Deserialize)]
enum ZoneName {
    Seconds(i32),
    Place(String),
}

impl From<Zone> for ZoneName {
    fn from(Zone(zone): Zone) -> Self {
        match zone.to_fixed_offset() {
            Ok(offset) => Self::Seconds(offset.seconds()),
            Err(_) => Self::Place(zone.iana_name().unwrap_or_default().to_owned()),
        }
    }
}

impl TryFrom<ZoneName> for Zone {
    type Error = jiff::Error;

    fn try_from(name: ZoneName) -> Result<Self, Self::Error> {
        match name {
            ZoneName::Seconds(seconds) => Offset::from_seconds(seconds).map(TimeZone::fixed),
            ZoneName::Place(name) => TimeZone::get(&name),
        }
        .map(Self)
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl Zone {
    /// Reads an offset such as `+01:00`, or a name such as `Europe/Athens`.
    pub fn parse(name: &str) -> Option<Self> {
        let mut rest = name.as_bytes();
        match pattern::read_offset(&mut rest) {
            Some(offset) if rest.is_empty() => Some(Self(TimeZone::fixed(offset))),
            _ => TimeZone::get(name).ok().map(Self),
        }
    }

    fn at(&self, millis: i64) -> Option<Zoned> {
        Some(Timestamp::from_millisecond(millis).ok()?.to_zoned(self.0.clone()))
    }
}

/// One or more ways to write a date, such as `yyyy/MM/dd||epoch_millis`. The first one writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct DateFormat {
    text: Arc<str>,
    forms: Arc<[Form]>,
}

#[derive(Debug, PartialEq)]
enum Form {
    /// A count of this many milliseconds.
    Epoch(i64),
    Pattern {
        read: Pattern,
        written: Pattern,
    },
}

impl DateFormat {
    /// The longest format.
    const MAX_BYTES: usize = 1024;

    /// The format of a field that names none: ISO 8601, or milliseconds.
    pub fn standard() -> &'static Self {
        static STANDARD: LazyLock<DateFormat> = LazyLock::new(|| {
            DateFormat::parse("strict_date_optional_time||epoch_millis").expect("a valid format")
        });
        &STANDARD
    }

    /// Reads names of formats and Java's patterns, with `||` between them.
    pub fn parse(text: &str) -> Option<Self> {
        let form = |name: &str| {
            let (read, written) = match name.strip_prefix("strict_").unwrap_or(name) {
                "epoch_millis" => return Some(Form::Epoch(1)),
                "epoch_second" => return Some(Form::Epoch(1000)),
                "date_optional_time" if !name.starts_with("strict_") => (ISO_LENIENT, ISO_WRITTEN),
                "date_optional_time" | "date_optional_time_nanos" | "iso8601" => {
                    (ISO_READ, ISO_WRITTEN)
                }
                short => {
                    let named = NAMED.iter().find(|(known, _)| *known == short);
                    named.map_or((name, name), |&(_, pattern)| (pattern, pattern))
                }
            };
            Some(Form::Pattern { read: Pattern::parse(read)?, written: Pattern::parse(written)? })
        };
        (text.len() <= Self::MAX_BYTES).then_some(())?;
        Some(Self { text: text.into(), forms: text.split("||").map(form).collect::<Option<_>>()? })
    }

    /// The format as it was given.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Reads a date. One without an offset is in `zone`. With `round_up`, the parts of the time of
    /// day that it leaves out are the last ones, and not the first.
    pub fn read(&self, text: &str, zone: &Zone, round_up: bool) -> Option<i64> {
        self.forms.iter().find_map(|form| match form {
            Form::Pattern { read, .. } => read.read(text, &zone.0, round_up),
            Form::Epoch(unit) => {
                let millis = match text.parse::<i64>() {
                    Ok(count) => {
                        count.checked_mul(*unit)?.checked_add(i64::from(round_up) * (unit - 1))?
                    }
                    Err(_) => {
                        let count = text.parse().ok().filter(|count: &f64| count.is_finite())?;
                        // The product may fall just short of the whole number that was written.
                        (count * *unit as f64).next_up().floor() as i64
                    }
                };
                Timestamp::from_millisecond(millis).ok().map(|_| millis)
            }
        })
    }

    /// Writes a date as it is in `zone`. One beyond the year 9999 is written as its milliseconds.
    pub fn write(&self, millis: i64, zone: &Zone) -> String {
        match (&self.forms[0], zone.at(millis)) {
            (Form::Pattern { written, .. }, Some(time)) => written.write(&time),
            (Form::Epoch(unit), _) => (millis as f64 / *unit as f64).to_string(),
            (_, None) => millis.to_string(),
        }
    }
}

impl TryFrom<String> for DateFormat {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a date format")
    }
}

impl From<DateFormat> for String {
    fn from(format: DateFormat) -> Self {
        format.as_str().to_owned()
    }
}

fn offset_millis(offset: Offset) -> i64 {
    1000 * i64::from(offset.seconds())
}
