use super::Analyzer::{Folding, Keyword, Standard, Whitespace};
use super::*;

fn listed(tokens: &Tokens) -> Vec<(u32, String)> {
    tokens.iter().map(|(position, term)| (position, term.to_owned())).collect()
}

fn tokens(analyzer: Analyzer, text: &str) -> Vec<(u32, String)> {
    let mut tokens = Tokens::default();
    analyzer.analyze(text, &mut tokens);
    listed(&tokens)
}

fn terms(analyzer: Analyzer, text: &str) -> Vec<String> {
    tokens(analyzer, text).into_iter().map(|(_, term)| term).collect()
}

#[track_caller]
fn check(analyzer: Analyzer, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(terms(analyzer.clone(), text).join(" "), *expected, "{text:?}");
    }
}

/// Whether the phrase `query` occurs in `text`, by `folding`.
fn finds(text: &str, query: &str) -> bool {
    let (text, mut phrase) = (tokens(Folding, text), Tokens::default());
    Folding.analyze_query(query, &mut phrase);
    let occurs_at =
        |start| phrase.iter().all(|(at, term)| text.contains(&(start + at, term.into())));
    !phrase.is_empty() && text.iter().any(|(start, _)| occurs_at(*start))
}

#[test]
fn folding_finds_words_as_people_type_them() {
    for (text, query) in [
        ("ｶﾒﾗ", "カメラ"),
        ("ｶﾞｲﾄﾞ", "ガイド"),
        ("cafe\u{301}", "café"),
        ("CAFÉ", "cafe"),
        ("ＵＳＢ３", "usb3"),
        ("Acme™", "acme"),
        ("Acme™ Widget®", "acme widget"),
        ("東京都立図書館", "図書館"),
        ("東京都立図書館", "館"),
        ("⽇本", "日本"),
        ("don’t", "don't"),
        ("hy\u{ad}phen", "hyphen"),
        ("Straße STRAẞE", "strasse strasse"),
        ("Søren Łódź Æsir œuvre", "soren lodz aesir oeuvre"),
        ("İSTANBUL ırmak", "istanbul irmak"),
        ("ΟΔΌΣ", "οδος"),
        ("ёлка", "елка"),
        ("ﬁle 𝐁old", "file bold"),
        ("H₂O", "h2o"),
        ("proof¹", "proof"),
        ("Bonjour\u{202f}!", "bonjour"),
        ("Việt", "viet"),
        ("كِتَـــاب", "كتاب"),
        ("שָׁלוֹם", "שלום"),
        ("서울에서 USB를", "서울"),
        ("서울에서 USB를", "usb"),
        ("ภาษา\u{200b}ไทยง่าย", "ภาษาไทย"),
        ("I ❤\u{fe0f} 👍🏽", "❤ 👍"),
    ] {
        assert!(finds(text, query), "{query:?} misses {text:?}");
    }
}

#[test]
fn folding_keeps_different_words_apart() {
    for (text, query) in [
        ("ガス", "カス"),
        ("काम", "कम"),
        ("कुल", "कल"),
        ("ไม้", "ไม"),
        ("мой", "мои"),
        ("東京、都", "東京都"),
        ("京都の東", "東京"),
        ("running", "run"),
    ] {
        assert!(!finds(text, query), "{query:?} finds {text:?}");
    }
}

#[test]
fn unspaced_scripts_give_characters_and_pairs() {
    let expected = [(0, "a"), (1, "図"), (1, "図書"), (2, "書"), (2, "書館"), (3, "館"), (4, "b")];
    assert_eq!(tokens(Folding, "a図書館b"), expected.map(|(at, term)| (at, term.to_owned())));

    let mut query = Tokens::default();
    Folding.analyze_query("図書館 猫 é", &mut query);
    assert!(query.iter().eq([(0, "図書"), (1, "書館"), (3, "猫"), (4, "e")]));
}

#[test]
fn an_unspaced_phrase_matches_exactly_the_substring() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text =
        |len| -> String { (0..len).map(|_| ['東', 'の', 'カ'][random.usize(..3)]).collect() };
    for round in 0..500 {
        let (text, query) = (text(12), text(1 + round % 4));
        assert_eq!(finds(&text, &query), text.contains(&query), "{query} in {text}");
    }
}

#[test]
fn an_overlong_word_is_skipped_but_takes_a_position() {
    let text = format!("hello {} world", "x".repeat(70_000));
    assert_eq!(tokens(Folding, &text), [(0, "hello".into()), (2, "world".into())]);
    assert!(!finds(&text, "hello world"));

    let mut tokens = Tokens::default();
    for analyzer in [Folding, Keyword] {
        for (bytes, count) in [(MAX_TERM_BYTES, 1), (MAX_TERM_BYTES + 1, 0)] {
            analyzer.analyze(&"x".repeat(bytes), &mut tokens);
            assert_eq!((tokens.len(), tokens.position_count()), (count, 1));
        }
    }
}

#[test]
fn keyword_is_the_whole_value() {
    assert_eq!(terms(Keyword, " Dark Réd "), [" Dark Réd "]);
    assert_eq!(terms(Keyword, ""), [""]);
}

#[test]
fn standard_gives_the_tokens_of_lucene() {
    check(
        Standard,
        &[
            (
                "The U.S.A. isn't 3.14, 1,000;2 a:b 1:2 a.1",
                "the u.s.a isn't 3.14 1,000;2 a:b 1 2 a 1",
            ),
            ("__init__ ___ wi-fi R&D me@x.org", "__init__ wi fi r d me x.org"),
            ("İ ΟΔΟΣ Straße Café ＵＳＢ", "i οδοσ straße café ｕｓｂ"),
            ("東京のカメラ 서울에서 ภาษาไทย", "東 京 の カメラ 서울에서 ภาษาไทย"),
            ("Acme™ 👍🏽 👩‍❤️‍👩 🇩🇪🇫 #\u{fe0f}\u{20e3} # ½", "acme ™ 👍🏽 👩‍❤️‍👩 🇩🇪 #\u{fe0f}\u{20e3}"),
            ("צה\"ל ג' a\"b", "צה\"ל ג' a b"),
        ],
    );
}

#[test]
fn whitespace_gives_the_tokens_of_lucene() {
    check(Whitespace, &[("A,b\u{1f}c\u{3000}d\u{a0}e\u{85}f\0 ", "A,b c d\u{a0}e\u{85}f\0")]);
}

#[test]
fn lucene_splits_long_words_by_utf16_units() {
    let lengths = |analyzer, text: String| -> Vec<_> {
        terms(analyzer, &text).iter().map(|term| term.encode_utf16().count()).collect()
    };
    assert_eq!(lengths(Standard, "é".repeat(600)), [255, 255, 90]);
    assert_eq!(lengths(Standard, "𝐚".repeat(130)), [254, 6]);
    assert_eq!(lengths(Standard, "a".repeat(254) + ".b"), [254, 1]);
    assert_eq!(lengths(Standard, "_".repeat(600) + "a"), [255]);
    assert_eq!(lengths(Whitespace, "a".repeat(600)), [255, 255, 90]);
    assert_eq!(lengths(Whitespace, "𝐚".repeat(130)), [256, 4]);
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let common: Vec<_> = "aZz09   _.,;:'\"#-\n".chars().collect();
    let rare: Vec<_> =
        "é\u{301}\u{ad}\u{200d}\u{fe0f}\u{20e3}’א東カｶﾞก้😀🇩™٣\u{a0}ﷺ".chars().collect();
    let rarity = random.u32(1..200);
    let mut text = String::new();
    for _ in 0..random.usize(..200) {
        let c = match random.u32(..=rarity) {
            0 => rare[random.usize(..rare.len())],
            1 if random.bool() => random.char(..),
            1..8 => random.char(..'\u{80}'),
            _ => common[random.usize(..common.len())],
        };
        let times = if random.u32(..100) == 0 { random.usize(..300) } else { 1 };
        text.extend(std::iter::repeat_n(c, times));
    }
    text
}

#[test]
fn the_fast_path_agrees_with_the_steps() {
    type Step = fn(&str, usize, &mut Tokens) -> usize;
    let analyzers: [(Analyzer, Step); 3] = [
        (Folding, folding::step),
        (Standard, lucene::standard_step),
        (Whitespace, lucene::whitespace_step),
    ];
    let mut random = fastrand::Rng::with_seed(2);
    let (mut fast, mut slow) = (Tokens::default(), Tokens::default());
    for _ in 0..3000 {
        let text = random_text(&mut random);
        for (analyzer, step) in &analyzers {
            analyzer.analyze(&text, &mut fast);
            slow.reset(&text, *analyzer != Whitespace);
            let mut at = 0;
            while at < text.len() {
                at = step(&text, at, &mut slow);
            }
            assert_eq!(listed(&fast), listed(&slow), "{analyzer:?} {text:?}");
            assert_eq!(fast.position_count(), slow.position_count());
        }
    }
}

#[test]
fn tokens_keep_their_invariants() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut tokens = Tokens::default();
    for _ in 0..1000 {
        let text = random_text(&mut random);
        for name in ["folding", "standard", "whitespace", "keyword", "english", "turkish"] {
            Analyzer::named(name).unwrap().analyze(&text, &mut tokens);
            assert!(
                tokens
                    .offsets()
                    .all(|range| text.get(range).is_some_and(|s| !s.is_empty() || text.is_empty()))
            );
            let (buffer, raw): (_, &[Token]) = tokens.raw();
            assert!(raw.iter().all(|t| (t.len > 0 || text.is_empty())
                && (t.start + t.len) as usize + 16 <= buffer.len()));
            assert!(raw.is_sorted_by_key(|token| token.position));
            assert!(raw.iter().all(|token| token.position < tokens.position_count()));
            assert_eq!(tokens.iter().collect::<std::collections::HashSet<_>>().len(), tokens.len());
        }
    }
}

#[test]
fn folding_by_table_agrees_with_folding_in_context() {
    let mut random = fastrand::Rng::with_seed(7);
    let before = ['e', 'и', 'İ', 'α', 'カ', 'ｶ', 'ᄀ', 'ㄱ', '가', 'ก', 'े', 'ে', 'ا'];
    for c in '\0'..='\u{ffff}' {
        let word = String::from_iter([before[random.usize(..before.len())], c, c]);
        let (mut by_table, mut in_context) = (String::new(), String::new());
        fold::fold(&word, &mut by_table);
        fold::fold_in_context(&word, &mut in_context);
        assert_eq!(by_table, in_context, "{word:?}");
    }
}

#[test]
fn standard_keeps_the_unicode_version_and_the_quirks_of_lucene() {
    check(
        Standard,
        &[
            ("♬ ★ a¸b", "♬ ★ a b"),
            ("a\u{870}b \u{9ff0} \u{1fae0}", "a b \u{1fae0}"),
            ("👍\u{fe0f}\u{200d}\u{200d}🏽", "👍\u{fe0f} 🏽"),
        ],
    );
}

/// New Unicode data in a library changes tokens as surely as new code does.
#[test]
fn tokens_change_only_with_the_version() {
    let (mut checksum, mut tokens) = (crc32fast::Hasher::new(), Tokens::default());
    for c in '\0'..'\u{20000}' {
        for analyzer in [Folding, Standard, Whitespace] {
            analyzer.analyze(&format!("{c} a{c}a 1{c}1"), &mut tokens);
            for (position, term) in tokens.iter() {
                checksum.update(&position.to_le_bytes());
                checksum.update(term.as_bytes());
            }
        }
    }
    assert_eq!((Analyzer::VERSION, checksum.finalize()), (1, 0x22c8df13));
}

#[test]
fn languages_drop_stop_words_and_stem() {
    for (name, text, expected) in [
        ("english", "The Runner’s possibly running as us", "runner possibl run us"),
        ("english", "analogies geology generalizations", "analog geologi gener"),
        ("french", "L'avion et les châteaux", "avion château"),
        ("german", "Die Häuser", "haus"),
        ("russian", "и книгами", "книг"),
        ("turkish", "IŞIKLAR ve Ankara'da", "ışık ankar"),
    ] {
        check(Analyzer::named(name).unwrap(), &[(text, expected), (text, expected)]);
    }
    assert_eq!(tokens(Analyzer::named("english").unwrap(), "the cats"), [(1, "cat".into())]);
}

#[test]
fn the_example_of_the_manual_holds() {
    let text = "Café's Wi-Fi™ 図書";
    check(Folding, &[(text, "cafe's wi fi 図 図書 書")]);
    check(Standard, &[(text, "café's wi fi ™ 図 書")]);
}
