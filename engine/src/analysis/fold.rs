//! Folds away the differences of spelling that people leave out when they search.

use icu_casemap::CaseMapper;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup};
use icu_properties::{CodePointMapData, CodePointSetData};

use super::class::is_skin_tone;
use super::table::CharTable;

/// What a character folds to, where that is one character whatever its neighbours are.
static FOLDED: CharTable<Option<char>> = CharTable::new(|c| {
    let mut term = String::new();
    fold_in_context(c.encode_utf8(&mut [0; 4]), &mut term);
    // Only these compose with the character before them, or change places with it.
    let stands_alone = |c: char| {
        let is_mark =
            GeneralCategoryGroup::Mark.contains(CodePointMapData::<GeneralCategory>::new().get(c));
        !is_mark && !matches!(c, '\u{1160}'..='\u{11ff}' | '\u{10000}'..)
    };
    term.parse().ok().filter(|&folded| stands_alone(c) && stands_alone(folded))
});

/// Appends `word` to `term` without its case, accents, widths and invisible characters.
pub(super) fn fold(word: &str, term: &mut String) {
    let start = term.len();
    if word.chars().try_for_each(|c| FOLDED.get(c).map(|folded| term.push(folded))).is_none() {
        term.truncate(start);
        fold_in_context(word, term);
    }
}

pub(super) fn folded(word: &str) -> String {
    let mut term = String::new();
    fold(word, &mut term);
    term
}

pub(super) fn fold_in_context(word: &str, term: &mut String) {
    // Compatibility forms go first, since some of them stand for capitals.
    let decomposed = DecomposingNormalizer::new_nfkd().normalize(word);
    let caseless = CaseMapper::new().fold_string(&decomposed);
    let start = term.len();
    let mut base = '\0';
    for c in caseless.chars() {
        if c.is_ascii_graphic() {
            term.push(c);
        } else if let Some(plain) = plain_spelling(c) {
            term.push_str(plain);
        } else if makes_another_letter(base, c) || !is_optional(c) {
            term.push(c);
        } else {
            continue;
        }
        base = c;
    }
    let composer = ComposingNormalizer::new_nfc();
    if !composer.is_normalized(&term[start..]) {
        let stripped = term.split_off(start);
        term.push_str(&composer.normalize(&stripped));
    }
}

/// How a character that Unicode does not decompose is typed on a keyboard that lacks it.
fn plain_spelling(c: char) -> Option<&'static str> {
    Some(match c {
        '‘' | '’' | 'ʼ' | 'ʻ' | '׳' => "'",
        '״' => "\"",
        'æ' => "ae",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'ı' => "i",
        'ł' => "l",
        'ø' => "o",
        'œ' => "oe",
        'ŧ' => "t",
        'þ' => "th",
        _ => return None,
    })
}

/// Whether `mark` makes й, ў or ї, which readers do not take for accented letters.
fn makes_another_letter(base: char, mark: char) -> bool {
    matches!((base, mark), ('и' | 'у', '\u{306}') | ('і', '\u{308}'))
}

/// Whether a word stays the same word without `c`. Indic and Thai vowel signs and the voicing marks
/// of kana are not optional.
fn is_optional(c: char) -> bool {
    match c {
        // The accents of Latin, Greek and Cyrillic, and marks on symbols.
        '\u{300}'..='\u{36f}' | '\u{483}'..='\u{489}' | '\u{1ab0}'..='\u{1aff}' => true,
        '\u{1dc0}'..='\u{1dff}' | '\u{20d0}'..='\u{20ff}' | '\u{fe20}'..='\u{fe2f}' => true,
        // Hebrew points and cantillation.
        '\u{591}'..='\u{5c7}' => true,
        // Arabic vowels, hamza on a letter, Quranic signs, and the stroke that stretches a word.
        '\u{610}'..='\u{61a}' | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}' => true,
        '\u{6d6}'..='\u{6ed}' => true,
        // Some compatibility forms decompose to a space and a mark.
        ' ' => true,
        _ => is_skin_tone(c) || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c),
    }
}
