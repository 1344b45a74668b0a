//! Snowball's stemmers, behind a cache of the words that a thread saw last.

use std::borrow::Cow;
use std::cell::RefCell;

use snowball_stemmers_rs::{Algorithm, Stemmer};

/// With Zipf's law, this many entries answer about four words of five.
const CACHE_BITS: u32 = 13;

/// A text of up to 15 bytes, and then its length.
type Short = [u8; 16];

#[derive(Clone, Copy, Default)]
struct Entry {
    algorithm: u8,
    word: Short,
    stem: Short,
}

/// Replaces `word` by its stem.
pub(super) fn stem(algorithm: Algorithm, word: &mut String) {
    thread_local!(static CACHE: RefCell<Vec<Entry>> =
        RefCell::new(vec![Entry::default(); 1 << CACHE_BITS]));
    let Some(key) = short(word) else { return compute(algorithm, word) };
    let bits = u128::from_le_bytes(key);
    let hash = (bits as u64 ^ (bits >> 61) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    CACHE.with_borrow_mut(|cache| {
        let entry = &mut cache[(hash >> (64 - CACHE_BITS)) as usize];
        if (entry.algorithm, entry.word) != (algorithm as u8, key) {
            compute(algorithm, word);
            if let Some(stem) = short(word) {
                *entry = Entry { algorithm: algorithm as u8, word: key, stem };
            }
        } else if entry.stem != key {
            word.clear();
            word.push_str(&String::from_utf8_lossy(&entry.stem[..entry.stem[15].into()]));
        }
    });
}

fn short(text: &str) -> Option<Short> {
    let mut bytes = [0; 16];
    bytes[..15].get_mut(..text.len())?.copy_from_slice(text.as_bytes());
    bytes[15] = text.len() as u8;
    Some(bytes)
}

fn compute(algorithm: Algorithm, word: &mut String) {
    let stem = match algorithm {
        Algorithm::Porter => porter(word),
        _ => Stemmer::create(algorithm).stem(word),
    };
    if !stem.is_empty() && stem != **word {
        *word = stem.into_owned();
    }
}

/// Snowball has the algorithm of Porter's paper. Lucene follows his own program, which leaves the
/// shortest words alone, and has rules for `-bly` and `-logy`.
fn porter(word: &str) -> Cow<'_, str> {
    if word.chars().nth(2).is_none() {
        return word.into();
    }
    let stemmer = Stemmer::create(Algorithm::Porter);
    let stem = stemmer.stem(word);
    let ends_there = |root: &&str| {
        let ending = word.get(stem.len() - 1..);
        has_syllable(root)
            && matches!(ending, Some("y" | "i" | "ys" | "is" | "ies" | "ied" | "ying"))
    };
    if let Some(root) = stem.strip_suffix("bli").filter(ends_there) {
        return stemmer.stem(&format!("{root}ble")).into_owned().into();
    }
    match stem.strip_suffix("logi").filter(ends_there) {
        Some(root) => format!("{root}log").into(),
        None => stem,
    }
}

/// Whether a consonant follows a vowel. A `y` after a consonant is a vowel.
fn has_syllable(root: &str) -> bool {
    let mut after_vowel = false;
    root.bytes().enumerate().any(|(at, letter)| {
        let is_vowel = b"aeiou".contains(&letter) || (letter == b'y' && at > 0 && !after_vowel);
        std::mem::replace(&mut after_vowel, is_vowel) && !is_vowel
    })
}
