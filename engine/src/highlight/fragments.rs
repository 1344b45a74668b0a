//! Cuts fragments around the matches of a text, and picks the best.
//!
//! A fragment is as many whole sentences as fit its size, from that of its first match on. Where
//! one sentence is too long, it is the words around the match.

use std::ops::Range;

use super::marks::Mark;
use super::{Fragment, FragmentOptions};

/// How far to look for the edge of a word, in characters. Some scripts have none.
const LONGEST_WORD: usize = 24;

pub(super) fn best(text: &str, marks: &[Mark], options: FragmentOptions) -> Vec<Fragment> {
    let mut totals = vec![0_u32; marks.iter().map(|mark| mark.word + 1).max().unwrap_or(0)];
    marks.iter().for_each(|mark| totals[mark.word] += 1);
    let size = if options.size == 0 { usize::MAX } else { options.size };
    let (mut candidates, mut rest, mut floor, mut words) = (Vec::new(), marks, 0, Vec::new());
    while let Some(first) = rest.first() {
        let mut range = match options.count {
            0 => 0..text.len(),
            _ => around(text, floor, &first.range, size, options.size > 0),
        };
        let inside = rest.iter().take_while(|mark| {
            let is_inside = mark.range.start < range.end;
            range.end = range.end.max(if is_inside { mark.range.end } else { 0 });
            is_inside
        });
        let own;
        (own, rest) = rest.split_at(inside.count().max(1));
        words.clear();
        words.extend(own.iter().map(|mark| mark.word));
        floor = range.end;
        candidates.push((score(&mut words, &totals, range.start), range, own));
    }
    if (1..candidates.len()).contains(&options.count) {
        candidates.select_nth_unstable_by(options.count, |a, b| {
            b.0.total_cmp(&a.0).then(a.1.start.cmp(&b.1.start))
        });
        candidates.truncate(options.count);
        candidates.sort_unstable_by_key(|candidate| candidate.1.start);
    }
    let fragment = |(score, range, own)| Fragment { range, matches: merged(own), score };
    candidates.into_iter().map(fragment).collect()
}

/// Like BM25, with the text as the collection: repeats saturate, and a word that is rare in the
/// text weighs more. A further word always outweighs repeats and an early start.
fn score(words: &mut [usize], totals: &[u32], start: usize) -> f32 {
    words.sort_unstable();
    let weights = words.chunk_by(|a, b| a == b).map(|same| {
        let (tf, total) = (same.len() as f32, totals[same[0]] as f32);
        1.0 + 0.25 * tf / (tf + 1.2) + 0.25 / total
    });
    weights.sum::<f32>() + 0.1 / (start as f32 + 3.0).ln()
}

fn merged(marks: &[Mark]) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::with_capacity(marks.len());
    for Mark { range, .. } in marks {
        match ranges.last_mut() {
            Some(last) if range.start < last.end => last.end = last.end.max(range.end),
            _ => ranges.push(range.clone()),
        }
    }
    ranges
}

/// The fragment whose first match is `found`. It starts at `floor` or later.
fn around(
    text: &str,
    floor: usize,
    found: &Range<usize>,
    size: usize,
    fills: bool,
) -> Range<usize> {
    let room = size.saturating_sub(text[found.clone()].chars().count());
    let before = |count| {
        let earlier = text[floor..found.start].char_indices().rev().take(count);
        floor + earlier.last().map_or(found.start - floor, |(at, _)| at)
    };
    let earliest = if fills { before(room) } else { floor };
    let start = (earliest..=found.start)
        .rev()
        .find(|&at| at == 0 || ends_sentence(text, at))
        .unwrap_or_else(|| word_start(text, before(room / 3), found.start));
    let start = found.start - text[start..found.start].trim_start().len();
    let limit = if fills { after(text, start, size).max(found.end) } else { text.len() };
    let mut ends = (found.end..=limit).filter(|&at| at == text.len() || ends_sentence(text, at));
    let end = if fills { ends.next_back() } else { ends.next() };
    let end = end.unwrap_or_else(|| word_end(text, limit));
    start..found.end + text[found.end..end].trim_end().len()
}

/// Where the `count` characters from `start` on end.
pub(super) fn after(text: &str, start: usize, count: usize) -> usize {
    text[start..].char_indices().nth(count).map_or(text.len(), |(at, _)| start + at)
}

#[inline]
fn ends_sentence(text: &str, at: usize) -> bool {
    match text.as_bytes().split_at(at) {
        ([.., b'.' | b'!' | b'?'], [b' ' | b'\t' | b'\r' | b'\n', next @ ..]) => {
            !next.first().is_some_and(u8::is_ascii_lowercase)
        }
        // A single line break is as often that of wrapped text.
        (_, [b'\n', b'\n', ..] | [b'\n', b'\r', b'\n', ..]) => true,
        ([.., 0x80..=0xbf], _) => {
            text.get(..at).is_some_and(|t| t.ends_with(['。', '！', '？', '।']))
        }
        _ => false,
    }
}

/// The first start of a word from `at` to `most`.
fn word_start(text: &str, at: usize, most: usize) -> usize {
    if text[..at].ends_with(char::is_whitespace) {
        return at;
    }
    let mut ahead = text[at..most].char_indices().take(LONGEST_WORD);
    at + ahead.find(|(_, c)| c.is_whitespace()).map_or(0, |(space, _)| space)
}

/// The first end of a word from `at` on.
pub(super) fn word_end(text: &str, at: usize) -> usize {
    let mut ahead = text[at..].char_indices().chain([(text.len() - at, ' ')]).take(LONGEST_WORD);
    at + ahead.find(|(_, c)| c.is_whitespace()).map_or(0, |(space, _)| space)
}
