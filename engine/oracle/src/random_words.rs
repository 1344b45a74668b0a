//! Seeded queries of the kinds that stand for more than given terms at given places.

use fastrand::Rng;
use nostos_engine::{Blended, Fuzziness, Near, Pattern, Query};

use crate::random::{query, word};

pub(crate) fn wordy_query(rng: &mut Rng, field: &str, depth: u32) -> Query {
    let tie_breaker = [0.0, 0.0, 0.0, 0.3, 1.0][rng.usize(..5)];
    let distinct_words = |rng: &mut Rng, most| {
        let words: std::collections::BTreeSet<_> =
            (0..rng.usize(1..=most)).map(|_| word(rng)).collect();
        Vec::from_iter(words)
    };
    match rng.u32(..12) {
        0 => Query::Synonyms { field: field.to_owned(), terms: distinct_words(rng, 4) },
        1..4 => {
            let (mut position, len) = (0, rng.usize(1..5));
            let slots = (0..len).map(|_| {
                position += [1, 1, 1, 2][rng.usize(..4)];
                let most = [1, 1, 3][rng.usize(..3)];
                (position, distinct_words(rng, most))
            });
            let (slots, slop) = (slots.collect(), [0, 1, 2, 9, 200][rng.usize(..5)]);
            let completions = [None, None, Some(2), Some(20)][rng.usize(..4)];
            Query::Near(Near { field: field.to_owned(), slots, slop, completions })
        }
        4 => {
            let pattern = word(rng) + ["*", "?", "*1", "?*"][rng.usize(..4)];
            Query::pattern(field, Pattern::wildcard(&pattern).expect("a short pattern"))
        }
        5 => {
            let how = Fuzziness { max_expansions: rng.u32(1..9), ..Fuzziness::AUTO };
            Query::fuzzy(field, &word(rng), how.with_edits(rng.u32(1..3)))
        }
        6 => {
            let word = word(rng);
            let terms = [("text", 1.0), ("title", 2.0), ("rare", 1.0)];
            let terms = terms.map(|(field, boost)| (field.to_owned(), word.clone(), boost)).into();
            Query::Blended(Blended { terms, tie_breaker })
        }
        7..10 => {
            let words = distinct_words(rng, 3);
            let any =
                |field| Query::any_of(words.iter().map(|word| Query::term(field, word)).collect());
            Query::DisMax {
                queries: vec![any("text"), any("title").boosted(2.0), any("rare")],
                tie_breaker,
            }
        }
        _ => {
            let queries =
                (0..rng.usize(..4)).map(|_| query(rng, depth.saturating_sub(2))).collect();
            Query::DisMax { queries, tie_breaker }
        }
    }
}
