//! Synonyms, slop, patterns and the queries that expand, each by the plainest method there is.

use nostos_engine::{Blended, Bool, Fuzzy, Near, Pattern, Query};

use crate::{FieldTokens, Leaf, Oracle};

impl Oracle {
    /// `query` with its outermost expanding leaf or tie breaker written out, if it has one.
    pub(crate) fn expanded(&self, query: &Query) -> Option<Query> {
        Some(match query {
            Query::Fuzzy(fuzzy) => self.fuzzy(fuzzy),
            Query::Blended(blended) => self.blended(blended),
            Query::Near(near @ Near { completions: Some(most), .. }) => self.completed(near, *most),
            Query::DisMax { queries, tie_breaker } if *tie_breaker > 0.0 => {
                let best = Query::DisMax { queries: queries.clone(), tie_breaker: 0.0 };
                let shares = queries.iter().map(|query| query.clone().boosted(*tie_breaker));
                let should = shares.chain([best.boosted(1.0 - tie_breaker)]).collect();
                Bool { should, ..Bool::default() }.into()
            }
            _ => return None,
        })
    }

    /// The field's terms in order, each with its number of live documents, which is not 0.
    fn live_terms(&self, name: &str, wanted: impl Fn(&str) -> bool) -> Vec<(&str, usize)> {
        let terms = self.fields.get(name).into_iter().flat_map(|field| field.numbers.keys());
        let counted = terms.filter(|term| wanted(term)).map(|term| (&**term, self.df(name, term)));
        let mut terms: Vec<_> = counted.filter(|&(_, df)| df > 0).collect();
        terms.sort_unstable();
        terms
    }

    fn holders(&self, name: &str, term: &str) -> impl Iterator<Item = (u32, u32)> + use<'_> {
        let field = self.fields.get(name);
        let all = field.and_then(|field| Some(&field.holders[*field.numbers.get(term)? as usize]));
        all.into_iter().flatten().copied().filter(|(doc, _)| self.ids[*doc as usize].is_some())
    }

    fn df(&self, name: &str, term: &str) -> usize {
        self.holders(name, term).count()
    }

    fn fuzzy(&self, Fuzzy { field, term: word, fuzziness }: &Fuzzy) -> Query {
        let word: Vec<char> = word.chars().collect();
        let (fixed, most) = (
            word.len().min(fuzziness.prefix_length as usize),
            fuzziness.edits_from.iter().filter(|&&least| word.len() >= least as usize).count(),
        );
        let likeness = |term: &str| {
            let term: Vec<char> = term.chars().collect();
            let edits = distance(
                &word[fixed..],
                term.strip_prefix(&word[..fixed])?,
                fuzziness.transpositions,
            );
            let share =
                if edits == 0 { 0.0 } else { edits as f32 / word.len().min(term.len()) as f32 };
            (edits <= most).then_some(1.0 - share)
        };
        let terms = self.live_terms(field, |term| likeness(term).is_some());
        let mut terms: Vec<_> =
            terms.into_iter().filter_map(|(term, df)| Some((likeness(term)?, term, df))).collect();
        terms.sort_by(|a, b| b.0.total_cmp(&a.0));
        terms.truncate(fuzziness.max_expansions as usize);
        let (commonest, docs) =
            (terms.iter().map(|term| term.2).max().unwrap_or(0), self.size(field).0);
        let terms = terms.into_iter().map(|(likeness, term, df)| {
            Query::term(field, term)
                .boosted(likeness.max(0.0) * (idf(commonest, docs) / idf(df, docs)))
        });
        Query::any_of(terms.collect())
    }

    fn blended(&self, Blended { terms, tie_breaker }: &Blended) -> Query {
        let found = terms.iter().map(|own| (self.df(&own.0, &own.1), own)).filter(|own| own.0 > 0);
        let found: Vec<_> = found.collect();
        let fewest_tokens = found.iter().map(|(_, own)| self.size(&own.0).1).min().unwrap_or(0);
        let mut dfs: Vec<_> = found.iter().map(|own| own.0).collect();
        dfs.sort_unstable_by(|a, b| b.cmp(a));
        dfs.dedup();
        let terms = found.iter().map(|&(df, (field, term, boost))| {
            let (docs, commoner) =
                (self.size(field).0, dfs.iter().filter(|&&own| own > df).count());
            let blended = docs.min(dfs[0].min(fewest_tokens) + commoner);
            Query::term(field, term).boosted(boost * (idf(blended, docs) / idf(df, docs)))
        });
        Query::best_of(terms.collect(), *tie_breaker)
    }

    fn completed(&self, near: &Near, most: u32) -> Query {
        let mut near = Near { completions: None, ..near.clone() };
        let Some((_, last)) = near.slots.last_mut() else { return Query::Nothing };
        let terms =
            self.live_terms(&near.field, |term| last.iter().any(|own| term.starts_with(own)));
        *last = terms.iter().take(most as usize).map(|(term, _)| term.to_string()).collect();
        match &near.slots[..] {
            [(_, terms)] => {
                Query::any_of(terms.iter().map(|term| Query::term(&near.field, term)).collect())
            }
            _ => Query::Near(near),
        }
    }

    pub(crate) fn pattern(&self, name: &str, pattern: &Pattern, weight: f32) -> Leaf {
        let terms = self.live_terms(name, |term| pattern.is_match(term));
        let holders = terms.iter().flat_map(|(term, _)| self.holders(name, term));
        Leaf { weight, scores: holders.map(|(doc, _)| (doc, weight)).collect() }
    }

    pub(crate) fn synonyms(&self, name: &str, terms: &[String], boost: f32) -> Option<Leaf> {
        let df = terms.iter().map(|term| self.df(name, term)).max().filter(|&df| df > 0)?;
        let mut tfs = std::collections::BTreeMap::new();
        for (doc, tf) in terms.iter().flat_map(|term| self.holders(name, term)) {
            *tfs.entry(doc).or_insert(0.0) += tf as f32;
        }
        Some(self.bm25(name, boost * idf(df, self.size(name).0), tfs))
    }

    pub(crate) fn near(
        &self,
        Near { field: name, slots, slop, .. }: &Near,
        boost: f32,
    ) -> Option<Leaf> {
        let (field, docs) = (self.fields.get(name)?, self.size(name).0);
        let (mut words, mut sum) = (Vec::new(), 0.0);
        for (offset, terms) in slots {
            let live: Vec<_> = terms.iter().filter(|term| self.df(name, term) > 0).collect();
            live.first()?;
            sum += live.iter().map(|term| f64::from(idf(self.df(name, term), docs))).sum::<f64>();
            words
                .push((i64::from(*offset), live.iter().map(|term| field.numbers[*term]).collect()));
        }
        let candidates = slots.first()?.1.iter().flat_map(|term| self.holders(name, term));
        let frequencies =
            candidates.map(|(doc, _)| (doc, field.frequency(doc, &words, (*slop).into())));
        Some(self.bm25(name, boost * sum as f32, frequencies))
    }
}

pub(crate) fn idf(df: usize, docs: usize) -> f32 {
    (1.0 + ((docs - df) as f64 + 0.5) / (df as f64 + 0.5)).ln() as f32
}

impl FieldTokens {
    /// Each word is its position in the phrase, and the numbers of its terms.
    fn frequency(&self, doc: u32, words: &[(i64, Vec<u32>)], slop: i64) -> f32 {
        // For each word, where the phrase would start by each of its occurrences.
        let starts = words.iter().map(|(offset, terms)| {
            let own = self.tokens[doc as usize].iter().filter(|token| terms.contains(&token.1));
            own.map(|token| i64::from(token.0) - offset).collect()
        });
        let starts: Vec<Vec<i64>> = starts.collect();
        if let [only] = &starts[..] {
            return only.len() as f32;
        }
        if slop == 0 {
            let mut all = starts[0].clone();
            all.dedup();
            return all.iter().filter(|start| starts.iter().all(|own| own.contains(start))).count()
                as f32;
        }
        let mut frequency = 0.0;
        windows(words, starts.iter().map(|own| &own[..]).collect(), |width| {
            frequency += if width <= slop { 1.0 / (1.0 + width as f32) } else { 0.0 };
        });
        frequency
    }
}

/// Lucene's rule: the word with the earliest start moves on until it passes the next, and the
/// narrowest window on the way counts. Of two words on one occurrence, the later moves on.
fn windows(
    words: &[(i64, Vec<u32>)],
    mut left: Vec<&[i64]>,
    mut visit: impl FnMut(i64),
) -> Option<()> {
    let settle = |left: &mut Vec<&[i64]>| loop {
        let at = left.iter().map(|own| own.first().copied()).collect::<Option<Vec<_>>>()?;
        let collides = |a: usize, b: usize| {
            at[a] + words[a].0 == at[b] + words[b].0
                && words[a].1.iter().any(|term| words[b].1.contains(term))
        };
        match (0..at.len()).find(|&later| (0..later).any(|earlier| collides(earlier, later))) {
            Some(later) => left[later] = &left[later][1..],
            None => return Some(at),
        }
    };
    let mut at = settle(&mut left)?;
    loop {
        let mut order: Vec<usize> = (0..at.len()).collect();
        order.sort_by_key(|&word| at[word]);
        let (first, next, mut width) = (order[0], at[order[1]], i64::MAX);
        while at[first] <= next {
            width = width.min(at.iter().max()? - at[first]);
            left[first] = &left[first][1..];
            let Some(moved) = settle(&mut left) else {
                visit(width);
                return None;
            };
            at = moved;
        }
        visit(width);
    }
}

/// The fewest insertions, deletions, substitutions and perhaps swaps that make `a` into `b`.
fn distance(a: &[char], b: &[char], swaps: bool) -> usize {
    let mut table = vec![vec![0; b.len() + 1]; a.len() + 1];
    for (i, j) in (0..=a.len()).flat_map(|i| (0..=b.len()).map(move |j| (i, j))) {
        table[i][j] = if i == 0 || j == 0 {
            i + j
        } else {
            let is_swap = swaps && i > 1 && j > 1 && (a[i - 1], a[i - 2]) == (b[j - 2], b[j - 1]);
            let swapped = if is_swap { table[i - 2][j - 2] + 1 } else { usize::MAX };
            let substituted = table[i - 1][j - 1] + usize::from(a[i - 1] != b[j - 1]);
            swapped.min(substituted).min(table[i - 1][j] + 1).min(table[i][j - 1] + 1)
        };
    }
    table[a.len()][b.len()]
}
