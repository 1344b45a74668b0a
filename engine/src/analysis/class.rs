//! The part that each character plays in words.

use icu_properties::props::{ExtendedPictographic, LineBreak, Script, WordBreak};
use icu_properties::{CodePointMapData, CodePointSetData};

/// Unicode's word break classes, with the characters that it leaves to the implementation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Letter,
    Hebrew,
    Digit,
    Katakana,
    /// Joins anything, as `_` does.
    Connector,
    /// Joins letters, as `:` does.
    MidLetter,
    /// Joins digits, as `,` does.
    MidDigit,
    /// Joins letters or digits, as `.` does.
    MidBoth,
    SingleQuote,
    DoubleQuote,
    /// A mark or an invisible character, which belongs to the character before it.
    Extend,
    /// Half of a flag.
    Regional,
    /// An ideograph or hiragana.
    Single,
    /// A letter of Thai or another South-East Asian script.
    Unspaced,
    Pictograph,
    Other,
}

impl Class {
    pub(super) fn of(c: char) -> Self {
        match CodePointMapData::<WordBreak>::new().get(c) {
            WordBreak::ALetter => Self::Letter,
            WordBreak::HebrewLetter => Self::Hebrew,
            WordBreak::Numeric => Self::Digit,
            WordBreak::Katakana => Self::Katakana,
            WordBreak::ExtendNumLet => Self::Connector,
            WordBreak::MidLetter => Self::MidLetter,
            WordBreak::MidNum => Self::MidDigit,
            WordBreak::MidNumLet => Self::MidBoth,
            WordBreak::SingleQuote => Self::SingleQuote,
            WordBreak::DoubleQuote => Self::DoubleQuote,
            WordBreak::Extend | WordBreak::Format | WordBreak::ZWJ => Self::Extend,
            WordBreak::RegionalIndicator => Self::Regional,
            _ if c.is_ascii() => Self::Other,
            _ if matches!(script(c), Script::Han | Script::Hiragana) => Self::Single,
            _ if is_south_east_asian(c) => Self::Unspaced,
            _ if is_pictograph(c) => Self::Pictograph,
            _ => Self::Other,
        }
    }
}

pub(super) fn script(c: char) -> Script {
    CodePointMapData::<Script>::new().get(c)
}

pub(super) fn is_south_east_asian(c: char) -> bool {
    CodePointMapData::<LineBreak>::new().get(c) == LineBreak::ComplexContext
}

pub(super) fn is_pictograph(c: char) -> bool {
    CodePointSetData::new::<ExtendedPictographic>().contains(c)
}

pub(super) fn is_skin_tone(c: char) -> bool {
    matches!(c, '\u{1f3fb}'..='\u{1f3ff}')
}
