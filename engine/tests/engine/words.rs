//! Synonyms, slop, patterns, fuzziness and explanations.

use nostos_engine::{Error, Fuzziness, Mapping, MatchKind, Matcher, Pattern, Query, SearchOptions};
use nostos_oracle::random;
use serde_json::json;

use crate::built::{Built, documents};

fn ids(built: &Built, query: &Query) -> String {
    built.oracle.check(&built.snapshot, query, &[2]);
    built.hits(query, 100).into_iter().map(|hit| hit.0).collect::<Vec<_>>().join(" ")
}

fn of_words(words: &[String]) -> Built {
    Built::of_texts(&words.iter().map(|word| (&**word, json!(word))).collect::<Vec<_>>())
}

fn random_word(rng: &mut fastrand::Rng, letters: &str, longest: usize) -> String {
    let letters: Vec<_> = letters.chars().collect();
    (0..rng.usize(1..=longest)).map(|_| letters[rng.usize(..letters.len())]).collect()
}

#[test]
fn a_rare_misspelling_comes_last() {
    let mut texts: Vec<_> = (0..50).map(|number| (format!("t{number}"), json!("table"))).collect();
    texts.push(("cable".into(), json!("cable")));
    let built =
        Built::of_texts(&texts.iter().map(|(id, text)| (&**id, text.clone())).collect::<Vec<_>>());
    let hits = built.hits(&Query::fuzzy("text", "table", Fuzziness::AUTO), 100);
    assert_eq!((hits.len(), &*hits[50].0), (51, "cable"));
}

#[test]
fn the_walk_finds_every_term_within_the_edits() {
    let mut rng = fastrand::Rng::with_seed(1);
    let built =
        of_words(&(0..4000).map(|_| random_word(&mut rng, "abяю東杯😀", 7)).collect::<Vec<_>>());
    for _ in 0..200 {
        let how = Fuzziness {
            prefix_length: rng.u32(..3),
            transpositions: rng.bool(),
            max_expansions: [3, 5000][rng.usize(..2)],
            ..Fuzziness::AUTO.with_edits(rng.u32(1..3))
        };
        let query = Query::fuzzy("text", &random_word(&mut rng, "abdяю東杯😀😁", 8), how);
        built.oracle.check(&built.snapshot, &query, &[50]);
    }
}

#[test]
fn the_walk_finds_every_term_that_fits_a_pattern() {
    fn fits(pattern: &[char], text: &[char]) -> bool {
        match pattern {
            [] => text.is_empty(),
            ['*', rest @ ..] => (0..=text.len()).any(|skipped| fits(rest, &text[skipped..])),
            [c, rest @ ..] => {
                text.first().is_some_and(|own| [*own, '?'].contains(c)) && fits(rest, &text[1..])
            }
        }
    }
    let mut rng = fastrand::Rng::with_seed(2);
    let mut words: Vec<_> = (0..3000).map(|_| random_word(&mut rng, "abя", 9)).collect();
    words.sort();
    words.dedup();
    let built = of_words(&words);
    for _ in 0..300 {
        let (text, ignores_case) = (random_word(&mut rng, "aAbя*?", 7), rng.bool());
        let meant = if ignores_case { text.to_ascii_lowercase() } else { text.clone() };
        let characters = |text: &str| text.chars().collect::<Vec<_>>();
        let expected = words.iter().filter(|word| fits(&characters(&meant), &characters(word)));
        let query =
            Query::pattern("text", Pattern::wildcard(&text).unwrap().ignoring_case(ignores_case));
        assert!(built.hits(&query, 5000).iter().map(|hit| &hit.0).eq(expected), "{query:?}");
    }
}

#[test]
fn slop_counts_moves_and_no_word_stands_for_two() {
    let texts = [("a", "red wine"), ("b", "red dry wine"), ("c", "wine red"), ("d", "red x red")];
    let built = Built::of_texts(&texts.map(|(id, text)| (id, json!(text))));
    let phrase = |kind, text, slop| {
        let matcher = Matcher { kind, slop, ..Matcher::new(built.snapshot.mapping()) };
        ids(&built, &matcher.query("text", text).unwrap().unwrap())
    };
    assert_eq!(
        [0, 1, 2].map(|slop| phrase(MatchKind::Phrase, "red wine", slop)),
        ["a", "a b", "a b c"]
    );
    assert_eq!(phrase(MatchKind::Phrase, "red red", 5), "d");
    assert_eq!(phrase(MatchKind::PhrasePrefix, "red w", 0), "a");
    assert_eq!(phrase(MatchKind::WordsPrefix, "dry wi", 0), "b a c");
}

#[test]
fn synonyms_apply_to_queries_and_survive_the_manifest() {
    let rules = ["TV, television", "ny, new york", "couch => sofas"];
    let body = json!({"settings": {"analysis": {
        "filter": {"same": {"type": "synonym_graph", "synonyms": rules}},
        "analyzer": {
            "default": {"tokenizer": "standard", "filter": ["lowercase", "porter_stem"]},
            "default_search": {"tokenizer": "standard", "filter": ["lowercase", "same", "porter_stem"]},
        },
    }}});
    let texts = ["tv shop", "televisions", "New York shop", "york new", "NY shop", "sofa", "couch"];
    let documents =
        (0..).zip(texts).map(|(id, text)| (format!("{id}"), json!({"text": text}).to_string()));
    let built =
        Built::new(Mapping::parse(&body).unwrap(), &documents.collect::<Vec<_>>(), usize::MAX);
    let mapping = built.snapshot.mapping();
    assert_eq!(&Mapping::parse(&mapping.to_json()).unwrap().to_json(), &mapping.to_json());
    for (text, expected) in
        [("tv", "1 0"), ("ny", "4 2"), ("new york", "4 2"), ("\"ny shop\"", "2 4"), ("couch", "5")]
    {
        let sorted = |ids: &str| {
            ids.split(' ').map(str::to_owned).collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(
            sorted(&ids(&built, &Query::search_box(mapping, text))),
            sorted(expected),
            "{text}"
        );
    }
    let matcher = Matcher { kind: MatchKind::Phrase, ..Matcher::new(mapping) };
    assert!(matches!(matcher.query("text", &"ny ".repeat(100)), Err(Error::InvalidQuery(_))));
}

#[test]
fn an_analyzer_that_cannot_be_built_is_refused_by_name() {
    let custom = |filter| json!({"default": {"tokenizer": "standard", "filter": [filter]}});
    for (analyzer, cause) in [
        (custom(json!("ngram")), "ngram"),
        (custom(json!({"type": "stemmer", "language": "klingon"})), "klingon"),
        (custom(json!({"type": "stop", "stopwords_path": "a.txt"})), "stopwords_path"),
        (custom(json!({"type": "synonym", "synonyms": ["a => b => c"]})), "a => b => c"),
        (custom(json!({"type": "synonym", "synonyms": ["a, b"]})), "search_analyzer"),
        (custom(json!({})), "type"),
        (json!({"keyword": {"type": "english"}}), "keyword"),
    ] {
        let error =
            Mapping::parse(&json!({"settings": {"analysis": {"analyzer": analyzer}}})).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn expansions_past_the_limits_are_refused() {
    let built = of_words(&(0..300).map(|number| format!("w{number}")).collect::<Vec<_>>());
    let many = |query: Query, times| Query::any_of(vec![query; times]);
    let nested = (0..40)
        .fold(Query::Nothing, |query, _| Query::DisMax { queries: vec![query], tie_breaker: 0.5 });
    for query in [
        many(Query::fuzzy("text", "w100", Fuzziness::AUTO.with_edits(2)), 200),
        many(Query::fuzzy("text", "none", Fuzziness::AUTO), Query::MAX_PATTERNS + 1),
        many(Query::pattern("text", Pattern::prefix("w")), Query::MAX_PATTERNS + 1),
        nested,
    ] {
        let outcome = built.snapshot.search(&query, &SearchOptions::top(1));
        assert!(matches!(outcome, Err(Error::InvalidQuery(_))));
    }
}

#[test]
fn an_explanation_adds_up_to_the_score() {
    fn check(own: &nostos_engine::Explanation) {
        let values = own.details.iter().map(|detail| detail.value);
        let made = match own.description.rsplit(", ").next().unwrap() {
            _ if own.details.is_empty() => return,
            "product of:" => values.product(),
            "max of:" => values.fold(0.0, f32::max),
            "sum of:" => values.sum(),
            _ => own.value,
        };
        assert!((made - own.value).abs() <= 1e-4 * made.max(1.0), "{own:#?}");
        own.details.iter().for_each(check);
    }
    let (built, mut rng) = (
        Built::new(random::mapping(), &documents(3, 500, 20), usize::MAX),
        fastrand::Rng::with_seed(3),
    );
    for _ in 0..500 {
        let query = random::query(&mut rng, 2);
        let hits = built.snapshot.search(&query, &SearchOptions::top(3)).unwrap().hits;
        let docs: Vec<_> = hits.iter().map(|hit| hit.doc).collect();
        for (hit, explanation) in hits.iter().zip(built.snapshot.explain(&query, &docs).unwrap()) {
            let explanation = explanation.unwrap();
            assert_eq!(explanation.value, hit.score, "{query:?}");
            check(&explanation);
        }
    }
}
