//! A field's values, as requests give them and as replies show them.

use nostos_engine::{DateFormat, DateReading, FieldKind, Mapping, Number, Value, Zone};

use crate::{Json, Reply, Result};

/// A field that is sorted or aggregated.
#[derive(Clone, Debug)]
pub(super) struct Column {
    pub name: String,
    /// `None` if it is not mapped.
    pub kind: Option<FieldKind>,
    pub dates: DateReading,
    /// The format of the request, or else of the field.
    format: DateFormat,
}

impl Column {
    pub fn new(mapping: &Mapping, name: &str, dates: DateReading) -> Result<Self> {
        let kind =
            mapping.column_kind(name).map_err(|cause| crate::Error::argument(cause.to_string()))?;
        let format = dates.format.as_ref().unwrap_or_else(|| mapping.date_format(name)).clone();
        Ok(Self { name: name.to_owned(), kind, dates, format })
    }

    pub fn has_fractions(&self) -> bool {
        matches!(self.kind, Some(FieldKind::Double | FieldKind::Float | FieldKind::Number))
    }

    /// Reads a value. A bare number is always a date's milliseconds, whatever its format.
    pub fn read(&self, json: &Json) -> Result<Value> {
        let (text, is_string) = (json.text()?, json.raw.starts_with('"'));
        let number = match self.kind {
            Some(FieldKind::Keyword) => return Ok(Value::Text(text.into_owned())),
            None if is_string || Number::parse(&text).is_none() => {
                return Ok(Value::Text(text.into_owned()));
            }
            Some(FieldKind::Date) if is_string => self
                .format
                .evaluate(&text, self.dates.now, &self.dates.zone, false)
                .map(Number::from),
            Some(FieldKind::Boolean) => {
                FieldKind::Boolean.read(&text).or_else(|| Number::parse(&text))
            }
            kind => kind.unwrap_or(FieldKind::Number).read(&text),
        };
        let wanted = || {
            format!(
                "a {}, as field [{}] is",
                self.kind.map_or("number", FieldKind::name),
                self.name
            )
        };
        number.map(Value::Number).ok_or_else(|| json.wrong(&wanted()))
    }

    pub fn read_number(&self, json: &Json) -> Result<Number> {
        match self.read(json)? {
            Value::Number(number) => Ok(number),
            Value::Text(text) => Number::parse(&text).ok_or_else(|| json.wrong("a number")),
        }
    }

    /// A date or a boolean as people write it.
    pub fn text(&self, number: f64) -> Option<String> {
        match self.kind? {
            FieldKind::Date => Some(self.format.write(number as i64, &self.dates.zone)),
            FieldKind::Boolean => Some((number != 0.0).to_string()),
            _ => None,
        }
    }

    /// Whether dates read back as they were written. Local times may be ambiguous.
    pub fn keeps_milliseconds(&self) -> bool {
        let zone = &self.dates.zone;
        *zone == Zone::default()
            && [1_732_714_567_891, -2_654_321_987_653].into_iter().all(|millis| {
                self.format.read(&self.format.write(millis, zone), zone, false) == Some(millis)
            })
    }

    /// Writes a value so that it reads back exactly.
    pub fn write<'r>(&self, value: &Value, reply: &'r mut Reply) -> &'r mut Reply {
        match value {
            Value::Text(text) => reply.value(text),
            Value::Number(number) if self.has_fractions() && number.as_f64().abs() < 1e15 => {
                reply.value(&number.as_f64())
            }
            Value::Number(number) => reply.raw(&number.to_string()),
        }
    }
}
