//! The options of a field that decide what becomes of its values.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::FieldKind;
use super::parse::{flag, plain_text, wrong};
use crate::{DateFormat, Number, Result, Zone};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    /// A keyword of more UTF-16 units than this is left out.
    pub ignore_above: Option<usize>,
    /// What a null stands for, as it was given and as text.
    pub null_value: Option<(Value, String)>,
    pub copy_to: Vec<String>,
    pub format: Option<DateFormat>,
    /// `index: false`. Only text is then left out, as other types are searched in their columns.
    pub is_unindexed: bool,
    /// `coerce: false`.
    pub is_exact: bool,
    pub ignore_malformed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounding: Option<Rounding>,
}

/// The types that are a `float` or a `double` with fewer digits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Rounding {
    /// `half_float`.
    Half,
    /// `scaled_float`, with its factor.
    Scaled(f64),
}

impl Rounding {
    /// The rounding that a field's definition asks for. `place` names its factor.
    pub fn of(definition: &Map<String, Value>, place: &str) -> Result<Option<Self>> {
        let factor = definition.get("scaling_factor").unwrap_or(&Value::Null);
        match (definition.get("type").and_then(Value::as_str), plain_text(factor).parse::<f64>()) {
            (Some("half_float"), _) => Ok(Some(Self::Half)),
            (Some("scaled_float"), Ok(factor)) if factor.is_normal() && factor > 0.0 => {
                Ok(Some(Self::Scaled(factor)))
            }
            (Some("scaled_float"), _) => wrong(place, "a number above 0", factor),
            _ => Ok(None),
        }
    }

    pub fn kind(self) -> FieldKind {
        if self == Self::Half { FieldKind::Float } else { FieldKind::Double }
    }

    /// The nearest number of this type, unless that is beyond its range.
    pub fn apply(self, number: Number) -> Option<Number> {
        let value = number.as_f64();
        match self {
            Self::Scaled(factor) => Number::from_f64((value * factor + 0.5).floor() / factor),
            Self::Half => {
                // It has ten bits after the first, and no exponent below -14.
                let exponent = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
                let unit = 2_f64.powi(exponent.max(-14) - 10);
                let nearest = (value / unit).round_ties_even() * unit;
                Number::from_f64(nearest).filter(|_| nearest.abs() <= 65_504.0)
            }
        }
    }
}

impl Options {
    /// Takes one option of a field of this `kind`, and tells whether it is one of these.
    pub fn read(&mut self, kind: FieldKind, key: &str, value: &Value, place: &str) -> Result<bool> {
        match (key, kind) {
            ("index", _) => self.is_unindexed = !flag(value, place)?,
            ("copy_to", _) => {
                let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                match names.iter().map(|name| name.as_str().map(str::to_owned)).collect() {
                    Some(names) => self.copy_to = names,
                    None => return wrong(place, "a field's name or an array of them", value),
                }
            }
            (_, FieldKind::Text) => return Ok(false),
            ("null_value", _) if value.is_array() || value.is_object() => {
                return wrong(place, "a string, number or boolean", value);
            }
            ("null_value", _) => {
                self.null_value = (!value.is_null()).then(|| (value.clone(), plain_text(value)));
            }
            ("ignore_above", FieldKind::Keyword) => match plain_text(value).parse() {
                Ok(limit) => self.ignore_above = Some(limit),
                Err(_) => return wrong(place, "a whole number from 0 up", value),
            },
            (_, FieldKind::Keyword) => return Ok(false),
            ("format", FieldKind::Date) => match value.as_str().and_then(DateFormat::parse) {
                None => return wrong(place, "a date format such as \"yyyy-MM-dd\"", value),
                format => self.format = format,
            },
            ("coerce", _) => self.is_exact = !flag(value, place)?,
            ("ignore_malformed", _) => self.ignore_malformed = flag(value, place)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Adds the options that differ from their defaults to a field's definition.
    pub fn write(&self, definition: &mut Value) {
        let options = [
            ("ignore_above", self.ignore_above.map(Value::from)),
            ("null_value", self.null_value.as_ref().map(|(given, _)| given.clone())),
            ("copy_to", (!self.copy_to.is_empty()).then(|| self.copy_to.clone().into())),
            ("format", self.format.as_ref().map(|format| format.as_str().into())),
            ("index", self.is_unindexed.then_some(false.into())),
            ("coerce", self.is_exact.then_some(false.into())),
            ("ignore_malformed", self.ignore_malformed.then_some(true.into())),
        ];
        match self.rounding {
            Some(Rounding::Half) => definition["type"] = "half_float".into(),
            Some(Rounding::Scaled(factor)) => {
                definition["type"] = "scaled_float".into();
                definition["scaling_factor"] = factor.into();
            }
            None => {}
        }
        for (key, value) in options {
            value.into_iter().for_each(|value| definition[key] = value);
        }
    }

    pub fn date_format(&self) -> &DateFormat {
        self.format.as_ref().unwrap_or_else(|| DateFormat::standard())
    }

    /// Whether a keyword is short enough.
    #[inline]
    pub fn keeps(&self, text: &str) -> bool {
        // A UTF-16 unit takes one to three bytes.
        self.ignore_above.is_none_or(|limit| {
            text.len() <= limit
                || (text.len() / 3 <= limit
                    && !text.is_ascii()
                    && text.encode_utf16().count() <= limit)
        })
    }

    /// What a field of this `kind` stores for `text`, or `None` if it cannot hold it.
    pub fn number(&self, kind: FieldKind, text: &str) -> Option<Number> {
        if kind == FieldKind::Date {
            return self.date_format().read(text, &Zone::default(), false).map(Number::from);
        }
        let number = kind.read(text)?;
        let Some(bits) = kind.integer_bits() else {
            return self.rounding.map_or(Some(number), |rounding| rounding.apply(number));
        };
        let cut = || {
            let whole = Number::from_f64(number.as_f64().trunc())?;
            whole.as_i64().filter(|_| !self.is_exact && number.as_f64().fract() != 0.0)
        };
        let integer = number.as_i64().or_else(cut)?;
        matches!(integer >> (bits - 1), 0 | -1).then(|| integer.into())
    }
}
