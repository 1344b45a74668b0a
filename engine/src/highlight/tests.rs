use serde_json::json;

use super::*;

fn mapping() -> Mapping {
    let fields = json!({"text": {"type": "text"}, "en": {"type": "text", "analyzer": "english"}});
    Mapping::parse(&json!({"mappings": {"properties": fields}})).unwrap()
}

fn shown(query: &Query, field: &str, text: &str, size: usize, count: usize) -> Vec<String> {
    let fragments =
        Highlighter::new(&mapping(), query, field).fragments(text, FragmentOptions { size, count });
    let piece =
        |(piece, is_match)| if is_match { format!("[{piece}]") } else { String::from(piece) };
    fragments.iter().map(|fragment| fragment.pieces(text).map(piece).collect()).collect()
}

fn whole(query: &str, field: &str, text: &str) -> String {
    shown(&Query::search_box(&mapping(), query), field, text, 0, 0).concat()
}

#[test]
fn marks_are_the_source_of_the_matching_tokens() {
    assert_eq!(whole("cafe -tea", "text", "Tea, CAFÉ!"), "Tea, [CAFÉ]!");
    assert_eq!(whole("run", "en", "The Runner’s RUNNING"), "The Runner’s [RUNNING]");
    assert_eq!(whole("図書館", "text", "東京都立図書館です"), "東京都立[図書館]です");
    assert_eq!(whole("ガイド", "text", "ｶﾒﾗｶﾞｲﾄﾞ本"), "ｶﾒﾗ[ｶﾞｲﾄﾞ]本");
    assert_eq!(whole("dog", "text", "cat"), "");
}

#[test]
fn a_phrase_is_marked_only_where_it_matches() {
    assert_eq!(whole("\"red wine\"", "text", "red, wine red"), "[red], [wine] red");
    assert_eq!(
        whole("\"state of art\"", "en", "state art, states of art"),
        "state art, [states] of [art]"
    );
}

#[test]
fn a_match_is_whole_at_each_fragment_size() {
    for size in 0..30 {
        let fragments = shown(&Query::term("text", "cat"), "text", "İİ 😀 “猫” cat", size, 5);
        assert!(matches!(&fragments[..], [only] if only.ends_with("[cat]")), "{fragments:?}");
    }
}

#[test]
fn the_best_fragments_have_the_most_words() {
    let text = "A cat, a cat and a cat. Nothing here at all. A dog met a cat. One more dog.";
    let query = Query::search_box(&mapping(), "cat dog");
    assert_eq!(shown(&query, "text", text, 25, 1), ["A [dog] met a [cat]."]);
    assert_eq!(shown(&query, "text", text, 0, 9).len(), 3);
    assert_eq!(&text[Fragment::opening(text, 3).range], "A cat,");
}

#[test]
fn fragments_of_random_texts_are_ordered_and_hold_every_match() {
    let pieces =
        ["cat", "猫", "ｶﾞ", "。", ". ", " ", " ", "\n\n", "É", "\u{301}", "㌔", "\u{1100}\u{1161}"];
    let query = Query::search_box(&mapping(), "cat 猫 猫猫 ガ キ ロ 가");
    let (mut rng, mapping) = (fastrand::Rng::with_seed(1), mapping());
    let mut highlighter = Highlighter::new(&mapping, &query, "text");
    for _ in 0..3000 {
        let text: String =
            (0..rng.usize(..40)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let mut cut = |size, count| highlighter.fragments(&text, FragmentOptions { size, count });
        let (all, parts) = (cut(0, 0), cut(rng.usize(..20), 99));
        assert!(parts.is_sorted_by(|a, b| a.range.end <= b.range.start), "{text:?}");
        assert!(parts.iter().flat_map(|f| &f.matches).eq(all.iter().flat_map(|f| &f.matches)));
        for part in parts {
            let joined: String = part.pieces(&text).map(|(piece, _)| piece).collect();
            assert_eq!(joined, text[part.range]);
        }
    }
}
