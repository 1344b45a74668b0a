//! The fast path: classifies a window of bytes into bit masks, and reads the words off them.
//!
//! A window starts where a step could, and is read up to its last separator before any byte that
//! is not ASCII. So no word is cut, and nothing is carried from one window to the next.

use wide::i8x16;

use super::Tokens;

pub(super) const WINDOW_BYTES: usize = 64;

type Window = [i8x16; WINDOW_BYTES / 16];

/// One bit for each byte of a window.
pub(super) struct Masks {
    /// The bytes of words.
    word: u64,
    /// The bytes that end a word, whatever follows them.
    separator: u64,
}

/// Tokenizes `text`, which `tokens` holds a copy of. `step` takes an offset that the fast path
/// cannot go on from, and returns a later one.
#[inline]
pub(super) fn scan(
    text: &str,
    tokens: &mut Tokens,
    classify: impl Fn(&Window) -> Masks,
    step: impl Fn(&str, usize, &mut Tokens) -> usize,
) {
    let mut at = 0;
    while at < text.len() {
        let window = load(&tokens.raw().0[at..at + WINDOW_BYTES]);
        let non_ascii = mask(&window, |bytes| bytes);
        let Masks { word, separator } = classify(&window);
        let past_end = u64::MAX.unbounded_shl((text.len() - at) as u32);
        let leading_ascii = non_ascii.wrapping_sub(1) & !non_ascii;
        let cut = ((separator | past_end) & leading_ascii | 1).ilog2();
        tokens.push_runs(at, word & !past_end & ((1 << cut) - 1));
        let ascii_end = at + non_ascii.trailing_zeros() as usize;
        // The separator is left unread, because it may start an emoji such as a keycap.
        at += cut as usize;
        if cut == 0 || non_ascii != 0 {
            // A single space between two words of another script is not worth a window.
            let is_near =
                |at| text.as_bytes()[at..].iter().take(2).any(|byte: &u8| !byte.is_ascii());
            while at < ascii_end.min(text.len()) || at < text.len() && is_near(at) {
                at = step(text, at, tokens);
            }
        }
    }
}

/// The Unicode word break rules, for lower-case ASCII.
#[inline]
pub(super) fn words(window: &Window) -> Masks {
    let letter = mask(window, |bytes| between(bytes, b'a', b'z'));
    let digit = mask(window, |bytes| between(bytes, b'0', b'9'));
    let mut word = letter | digit;
    let mut separator = !word;

    let underscore = mask(window, |bytes| equal(bytes, b'_'));
    let joins_both = |bytes| equal(bytes, b'.') | equal(bytes, b'\'');
    let mid_letter = mask(window, |bytes| joins_both(bytes) | equal(bytes, b':'));
    let mid_digit =
        mask(window, |bytes| joins_both(bytes) | equal(bytes, b',') | equal(bytes, b';'));
    separator &= !(underscore | mid_letter | mid_digit);
    word |= mid_letter & (letter << 1) & (letter >> 1) | mid_digit & (digit << 1) & (digit >> 1);

    // Underscores belong to a word that they touch, and are none by themselves.
    loop {
        let touching = underscore & !word & (word << 1 | word >> 1);
        if touching == 0 {
            return Masks { word, separator };
        }
        word |= touching;
    }
}

/// Words as what lies between Java's white space.
#[inline]
pub(super) fn non_spaces(window: &Window) -> Masks {
    let separator = mask(window, |bytes| between(bytes, b'\t', b'\r') | between(bytes, 0x1c, b' '));
    Masks { word: !separator, separator }
}

#[inline]
fn load(bytes: &[u8]) -> Window {
    let (vectors, _) = bytes.as_chunks::<16>();
    std::array::from_fn(|index| i8x16::from_array(vectors[index].map(u8::cast_signed)))
}

/// The top bit of each byte of what `test` returns.
#[inline]
fn mask(window: &Window, test: impl Fn(i8x16) -> i8x16) -> u64 {
    window.iter().rev().fold(0, |mask, &bytes| mask << 16 | u64::from(test(bytes).to_bitmask()))
}

#[inline]
fn equal(bytes: i8x16, byte: u8) -> i8x16 {
    bytes.simd_eq(i8x16::splat(byte.cast_signed()))
}

#[inline]
fn between(bytes: i8x16, first: u8, last: u8) -> i8x16 {
    // Moves the range to the top of the signed bytes, where one comparison finds it.
    let shift = i8::MAX - last.cast_signed();
    (bytes + i8x16::splat(shift)).simd_gt(i8x16::splat(first.cast_signed() + shift - 1))
}
