use serde_json::{Value, json};

use super::*;

fn scalars(source: &str) -> Vec<String> {
    let document = Document::parse(source).unwrap();
    let scalars = document.entries().filter(|entry| !matches!(entry.1, Kind::Array | Kind::Object));
    scalars.map(|(path, _, text)| format!("{path}={text}")).collect()
}

#[track_caller]
fn refusal(source: &str) -> String {
    match Document::parse(source) {
        Err(Error::InvalidDocument(message)) => message,
        other => panic!("{other:?}"),
    }
}

#[test]
fn values_are_flattened_in_order() {
    let source = r#" {"z": [1, [], {"b": "x\ny"}, [true]], "\u00e9": {"c": {"d": ""}}, "": null} "#;
    assert_eq!(scalars(source), ["z=1", "z.b=x\ny", "z=true", "é.c.d=", "=null"]);
}

#[test]
fn numbers_keep_their_text() {
    let source = r#"{"n": [9007199254740993, 1.50, 1e400, -0]}"#;
    assert_eq!(scalars(source), ["n=9007199254740993", "n=1.50", "n=1e400", "n=-0"]);
}

#[test]
fn a_refusal_names_its_cause() {
    for (source, expected) in [
        ("", "has to be a JSON object"),
        ("[{}]", "has to be a JSON object"),
        ("\u{feff}{}", "byte-order mark"),
        (r#"{"a": tru}"#, "at column 10"),
        ("{\n\"a\" 1}", "line 2 column 5"),
        (r#"{"a": 1} x"#, "trailing characters at column 10"),
        (r#"{"a": "\ud800"}"#, "hex escape at column 14"),
        (r#"{"a": 1, "\u0061": 2}"#, "duplicate field \"a\""),
        (r#"{"o": [{"a": null, "a": {}}]}"#, "duplicate field \"o.a\""),
    ] {
        assert!(refusal(source).contains(expected), "{source}: {}", refusal(source));
    }
}

#[test]
fn duplicates_are_found_among_many_keys() {
    let keys: String = (0..50_000).map(|key| format!("\"{key}\":0,")).collect();
    assert_eq!(scalars(&format!("{{{keys}\"x\":0}}")).len(), 50_001);
    assert!(refusal(&format!("{{{keys}\"777\":0}}")).contains("duplicate field \"777\""));
}

#[test]
fn limits_are_enforced() {
    let nested = |depth| format!("{{\"a\":{}1{}}}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(scalars(&nested(Document::MAX_DEPTH - 1)), ["a=1"]);
    assert!(refusal(&nested(Document::MAX_DEPTH)).contains("nest more than 100"));
    assert!(refusal(&format!("{{\"{}\":1}}", "k".repeat(4097))).contains("longer than 4096"));
    assert!(refusal(&" ".repeat(Document::MAX_BYTES + 1)).contains("the limit is"));
    assert!(check_id(&"x".repeat(512)).is_ok());
    assert!(check_id(&"x".repeat(513)).is_err() && check_id("").is_err());
}

#[test]
fn an_id_is_one_string_or_number() {
    let source = r#"{"s":"007","n":7,"o":{"k":"v","d":1},"o.d":2,"a":["x"],"b":true,"z":null}"#;
    let document = Document::parse(source).unwrap();
    for (path, id) in
        [("s", Some("007")), ("n", Some("7")), ("o.k", Some("v")), ("z", None), ("y", None)]
    {
        assert_eq!(document.scalar(path).unwrap(), id);
    }
    for path in ["o", "a", "b", "o.d"] {
        assert!(document.scalar(path).is_err(), "{path}");
    }
}

fn random_value(random: &mut fastrand::Rng, depth: u32) -> Value {
    let text = |random: &mut fastrand::Rng| -> String {
        (0..random.usize(..4))
            .filter_map(|_| random.choice(['a', 'é', '"', '\\', '{', ']', ',']))
            .collect()
    };
    let children = 0..random.usize(..4);
    match if depth == 0 { 0 } else { random.u32(depth / 4 * 2..6) } {
        0 => children.map(|_| (text(random), random_value(random, depth + 1))).collect(),
        1 => children.map(|_| random_value(random, depth + 1)).collect(),
        2 => json!(random.i32(..)),
        3 => json!(random.choice([Some(true), Some(false), None])),
        _ => json!(text(random)),
    }
}

fn walk(path: Option<&str>, value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Object(object) => object.iter().for_each(|(key, child)| {
            walk(Some(&path.map_or(key.clone(), |path| format!("{path}.{key}"))), child, found);
        }),
        Value::Array(array) => array.iter().for_each(|child| walk(path, child, found)),
        Value::String(text) => found.push(format!("{}={text}", path.unwrap())),
        _ => found.push(format!("{}={value}", path.unwrap())),
    }
}

#[test]
fn flattening_agrees_with_a_walk_of_the_tree() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..3000 {
        let (value, mut expected) = (random_value(&mut random, 0), Vec::new());
        walk(None, &value, &mut expected);
        let mut source = if random.bool() { format!("{value}") } else { format!("{value:#}") };
        assert_eq!(scalars(&source), expected, "{source}");

        source.remove(source.floor_char_boundary(random.usize(..source.len())));
        if serde_json::from_str::<Value>(&source).is_err() {
            assert!(Document::parse(&source).is_err(), "{source}");
        }
    }
}
