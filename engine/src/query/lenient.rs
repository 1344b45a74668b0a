//! Reads a search box's words as people type them: unfinished, misspelt, and all wanted.

use super::search_box::Part;
use super::{Bool, Fuzziness, MatchKind, Matcher, Operator, Query};
use crate::Mapping;

/// How a search box reads its plain words. Phrases and signed words are always taken as typed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SearchBoxOptions {
    /// Whether each word has to be in some field.
    pub operator: Operator,
    /// How far a term may be from a word.
    pub fuzziness: Option<Fuzziness>,
    /// Whether a word that ends the text may be the start of a longer one.
    pub prefix: bool,
}

impl SearchBoxOptions {
    /// Adds the clauses for a part without a sign, and returns their size.
    pub(super) fn add<'a>(
        self,
        clauses: &mut Bool,
        mapping: &Mapping,
        fields: impl Iterator<Item = &'a str> + Clone,
        part: &Part,
    ) -> usize {
        let Self { operator, fuzziness, prefix } = self;
        let whole = Matcher { operator, fuzziness, ..Matcher::new(mapping) };
        let started = Matcher { kind: MatchKind::WordsPrefix, ..whole };
        let in_field = |field, text, is_unfinished: bool| {
            if part.quoted {
                return part.with_synonyms(mapping, field);
            }
            // A word that is there as typed scores for both, and so goes before its completions.
            let completed = (prefix && is_unfinished).then(|| started.words(field, text)).flatten();
            Some(Query::any_of([whole.words(field, text)?].into_iter().chain(completed).collect()))
        };
        let add = |clauses: &mut Bool, text, is_unfinished| {
            let found: Vec<_> = fields.clone().map(|f| in_field(f, text, is_unfinished)).collect();
            // What one field drops as a stop word cannot be asked of the others.
            let is_needed = operator == Operator::And && found.iter().all(Option::is_some);
            let list = if is_needed { &mut clauses.must } else { &mut clauses.should };
            let query = Query::any_of(found.into_iter().flatten().collect());
            let size = query.size();
            list.extend(Some(query).filter(|query| *query != Query::Nothing));
            size
        };
        let words = part.text.split_whitespace();
        let count = words.clone().count();
        if part.quoted || count < 2 {
            return add(clauses, part.text, part.is_unfinished);
        }
        // Words that were joined for a synonym's sake may also each be in a field of their own.
        let (mut joined, mut apart) = (Bool::default(), Bool::default());
        let mut size = add(&mut joined, part.text, part.is_unfinished);
        for (word, place) in words.zip(1..) {
            if size <= Query::MAX_TERMS {
                size += add(&mut apart, word, part.is_unfinished && place == count);
            }
        }
        let ways = [joined, apart].into_iter().filter(|way| *way != Bool::default());
        let list = if operator == Operator::And { &mut clauses.must } else { &mut clauses.should };
        list.extend(
            Some(Query::best_of(ways.map(Query::from).collect(), 0.0))
                .filter(|query| *query != Query::Nothing),
        );
        size
    }
}
