//! The types of fields, and what each makes of a value.

use serde::{Deserialize, Serialize};

use crate::Number;

/// The type of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldKind {
    /// Words, with their frequencies and positions.
    Text,
    /// Whole values.
    Keyword,
    /// Integers of 64 bits.
    Long,
    /// Integers of 32 bits.
    Integer,
    /// Integers of 16 bits.
    Short,
    /// Integers of 8 bits.
    Byte,
    /// Floating-point numbers of 64 bits.
    Double,
    /// Floating-point numbers of 32 bits.
    Float,
    /// Longs and doubles together, each exactly. Only a dynamic field has this type.
    Number,
    /// True and false.
    Boolean,
    /// Instants, to the millisecond.
    Date,
    /// Vectors of 32-bit floats, one to a document.
    #[serde(rename = "dense_vector")]
    DenseVector,
    /// Terms, each with a weight that the document gives it.
    #[serde(rename = "sparse_vector")]
    SparseVector,
}

impl FieldKind {
    /// Its name in a mapping.
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Keyword => "keyword",
            Self::Long => "long",
            Self::Integer => "integer",
            Self::Short => "short",
            Self::Byte => "byte",
            Self::Double | Self::Number => "double",
            Self::Float => "float",
            Self::Boolean => "boolean",
            Self::Date => "date",
            Self::DenseVector => "dense_vector",
            Self::SparseVector => "sparse_vector",
        }
    }

    /// Whether its values are integers of some size.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Long | Self::Integer | Self::Short | Self::Byte)
    }

    /// Whether its values are strings.
    #[inline]
    pub fn has_terms(self) -> bool {
        matches!(self, Self::Text | Self::Keyword)
    }

    /// Whether its values are vectors. Those that are neither these nor strings are a [`Number`].
    #[inline]
    pub fn is_vector(self) -> bool {
        matches!(self, Self::DenseVector | Self::SparseVector)
    }

    /// The bits of an integer type.
    pub(super) fn integer_bits(self) -> Option<u32> {
        match self {
            Self::Long => Some(64),
            Self::Integer => Some(32),
            Self::Short => Some(16),
            Self::Byte => Some(8),
            _ => None,
        }
    }

    /// Reads a boolean or a number, at the precision of this type. For an integer type the number
    /// stays as it is, so that a query for 9.5 finds neither 9 nor 10.
    pub fn read(self, text: &str) -> Option<Number> {
        match (self, text) {
            (Self::Boolean, "true") => Some(1.into()),
            (Self::Boolean, "false" | "") => Some(0.into()),
            (Self::Boolean, _) => None,
            (Self::Double, _) => Number::from_f64(text.trim().parse().ok()?),
            (Self::Float, _) => Number::from_f64(text.trim().parse::<f32>().ok()?.into()),
            _ => Number::parse(text.trim()),
        }
    }
}
