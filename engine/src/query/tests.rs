use serde_json::json;

use super::*;
use crate::Mapping;

/// A mapping with these text fields, and the keyword field `tag`.
fn mapping(text_fields: &[&str]) -> Mapping {
    let mut properties = json!({ "tag": { "type": "keyword" } });
    for name in text_fields {
        properties[name] = json!({ "type": "text" });
    }
    Mapping::parse(&json!({ "mappings": { "properties": properties } })).unwrap()
}

/// A query in Lucene's notation, with a phrase's positions.
fn shown(query: &Query) -> String {
    match query {
        Query::Term { field, term } => format!("{field}:{term}"),
        Query::Phrase { field, terms } => {
            let terms: Vec<_> = terms.iter().map(|(at, term)| format!("{term}@{at}")).collect();
            format!("{field}:[{}]", terms.join(" "))
        }
        Query::Bool(clauses) => {
            let lists = [("+", &clauses.must), ("", &clauses.should), ("-", &clauses.must_not)];
            let signed =
                lists.map(|(sign, list)| list.iter().map(move |q| sign.to_owned() + &shown(q)));
            format!("({})", signed.into_iter().flatten().collect::<Vec<_>>().join(" "))
        }
        other => format!("{other:?}"),
    }
}

#[test]
fn the_search_box_gives_a_flat_tree_for_one_field() {
    let mapping = mapping(&["t"]);
    for (text, expected) in [
        ("", "Nothing"),
        (" + - \"\" ?! -& \"", "Nothing"),
        ("Cat", "t:cat"),
        ("+cat +!", "t:cat"),
        ("a b", "(t:a t:b)"),
        ("+a b -c", "(+t:a t:b -t:c)"),
        ("-x", "(-t:x)"),
        ("\"a b\"", "t:[a@0 b@1]"),
        ("+“a b” -„c d“ \"e\"", "(+t:[a@0 b@1] t:e -t:[c@0 d@1])"),
        ("wi-fi", "(t:wi t:fi)"),
        ("+wi-fi -e-mail", "(+t:[wi@0 fi@1] -t:[e@0 mail@1])"),
        ("\"a b", "(t:a t:b)"),
        ("5\" nail 6\"", "(t:5 t:nail t:6)"),
        ("push --force", "(t:push t:force)"),
        ("a - b", "(t:a t:b)"),
        ("+図書館\u{3000}猫", "(+t:[図書@0 書館@1] t:猫)"),
        ("猫“図書館”", "(t:猫 t:[図書@0 書館@1])"),
    ] {
        assert_eq!(shown(&Query::search_box(&mapping, text)), expected, "{text}");
    }
}

#[test]
fn a_required_word_may_be_in_any_text_field() {
    let query = Query::search_box(&mapping(&["s", "t"]), "+a b -c");
    assert_eq!(shown(&query), "(+(s:a t:a) s:b t:b -s:c -t:c)");
    assert_eq!(Query::search_box(&mapping(&[]), "a b"), Query::Nothing);
    assert_eq!(shown(&Query::search_box(&mapping(&[]), "-a")), "(-Nothing)");
}

#[test]
fn an_overlong_query_stops_growing_but_stays_too_long() {
    let query = Query::search_box(&mapping(&["s", "t"]), &"a ".repeat(100_000));
    let Query::Bool(clauses) = query else { panic!("{query:?}") };
    assert_eq!(clauses.should.len(), Query::MAX_TERMS + 1);
}

#[test]
fn any_text_is_a_query() {
    let (mapping, mut random) = (mapping(&["t"]), fastrand::Rng::with_seed(6));
    for _ in 0..5000 {
        let characters = ['a', '+', '-', '"', '“', '”', '„', ' ', '\u{3000}'];
        let text: String = (0..8).filter_map(|_| random.choice(characters)).collect();
        let query = shown(&Query::search_box(&mapping, &text));
        assert_eq!(query.matches('a').count(), text.matches('a').count(), "{text}: {query}");
    }
}

#[test]
fn match_combines_the_terms_of_one_field() {
    let mapping = mapping(&["t"]);
    let matching =
        |field, text, operator| Query::matching(&mapping, field, text, operator, |n| n - 1);
    assert_eq!(matching("none", "a", Operator::Or), Query::Nothing);
    assert_eq!(matching("t", "?", Operator::And), Query::Nothing);
    assert_eq!(matching("t", "A", Operator::And), Query::term("t", "a"));
    assert_eq!(matching("tag", "A b", Operator::Or), Query::term("tag", "A b"));
    assert_eq!(shown(&matching("t", "a -b", Operator::And)), "(+t:a +t:b)");
    let should = ["a", "b", "c"].map(|term| Query::term("t", term)).into();
    let two_of_three = Bool { should, minimum_should_match: 2, ..Bool::default() };
    assert_eq!(matching("t", "a b c", Operator::Or), two_of_three.into());
}

#[test]
fn a_phrase_keeps_the_gap_of_a_skipped_word() {
    let (mapping, long) = (mapping(&["t"]), "x".repeat(40_000));
    assert_eq!(shown(&Query::phrase(&mapping, "t", &format!("{long} a {long} b"))), "t:[a@0 b@2]");
    assert_eq!(Query::phrase(&mapping, "t", "A!"), Query::term("t", "a"));
    assert_eq!(Query::phrase(&mapping, "none", "a b"), Query::Nothing);
}
