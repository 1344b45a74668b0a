//! The fields at the top of a page: YAML between lines of `---`, or TOML between lines of `+++`.

use std::collections::HashMap;

use nostos_engine::Document;
use toml::de::{DeTable, DeValue};
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use crate::input::json::{push_comma, push_key, push_string};
use crate::input::table::is_plain_number;

/// How much YAML's aliases may copy in all.
const MAX_ALIASED_BYTES: usize = 1 << 20;

/// Each field's name, and its value as JSON.
type Fields = Vec<(String, Vec<u8>)>;

/// A page's front matter, and the text after it. Lines end in LF.
pub(super) fn split(text: &str) -> Result<(Fields, &str), String> {
    let mut lines = text.split_inclusive('\n');
    let first = lines.next().unwrap_or_default();
    let (fence @ ("---" | "+++"), mut end) = (first.trim_end(), first.len()) else {
        return Ok((Vec::new(), text));
    };
    let Some(last) = lines.inspect(|line| end += line.len()).find(|line| line.trim_end() == fence)
    else {
        return Ok((Vec::new(), text));
    };
    // It keeps the first line's end, so that the parsers count lines as the file does.
    let matter = &text[fence.len()..end - last.len()];
    let fields = if fence == "---" { Yaml::fields(matter) } else { toml_fields(matter).map(Some) };
    Ok(match fields.map_err(|cause| format!("the front matter is not valid: {cause}"))? {
        Some(fields) => (fields.into_iter().filter_map(fit).collect(), &text[end..]),
        None => (Vec::new(), text),
    })
}

/// Makes a field fit in with those that every page has.
fn fit((name, value): (String, Vec<u8>)) -> Option<(String, Vec<u8>)> {
    match name.to_lowercase().as_str() {
        _ if value == b"null" => None,
        "path" | "headings" | "body" => Some((format!("page_{name}"), value)),
        "title" if value.starts_with(b"\"") => Some(("title".into(), value)),
        "title" => {
            let mut text = Vec::new();
            push_string(&mut text, &String::from_utf8_lossy(&value));
            Some(("title".into(), text))
        }
        _ => Some((name, value)),
    }
}

struct Yaml<'a> {
    parser: Parser<std::str::Chars<'a>>,
    anchors: HashMap<usize, Vec<u8>>,
    aliased_bytes: usize,
}

impl<'a> Yaml<'a> {
    /// None if it is no mapping, but prose between two rules.
    fn fields(matter: &'a str) -> Result<Option<Fields>, String> {
        let parser = Parser::new_from_str(matter);
        let mut yaml = Self { parser, anchors: HashMap::new(), aliased_bytes: 0 };
        loop {
            match yaml.next() {
                Ok(Event::StreamStart | Event::DocumentStart) => {}
                Ok(Event::MappingStart(..)) => break,
                _ => return Ok(None),
            }
        }
        let mut fields = Vec::new();
        while let Some(name) = yaml.key()? {
            let (event, mut value) = (yaml.next()?, Vec::new());
            yaml.write(event, 1, &mut value)?;
            fields.push((name, value));
        }
        Ok(Some(fields))
    }

    fn next(&mut self) -> Result<Event, String> {
        let error = |error: yaml_rust2::ScanError| {
            format!("{} on line {}", error.info(), error.marker().line())
        };
        self.parser.next_token().map(|(event, _)| event).map_err(error)
    }

    fn key(&mut self) -> Result<Option<String>, String> {
        match self.next()? {
            Event::MappingEnd => Ok(None),
            Event::Scalar(name, ..) => Ok(Some(name)),
            _ => Err("a key is not plain text".into()),
        }
    }

    /// Writes the value that starts with `event`.
    fn write(&mut self, event: Event, depth: usize, json: &mut Vec<u8>) -> Result<(), String> {
        if depth > Document::MAX_DEPTH {
            return Err(format!("it nests deeper than {} levels", Document::MAX_DEPTH));
        }
        let start = json.len();
        let anchor = match event {
            Event::Scalar(text, style, anchor, tag) => {
                write_scalar(&text, style == TScalarStyle::Plain && tag.is_none(), json);
                anchor
            }
            Event::SequenceStart(anchor, _) => {
                json.push(b'[');
                while let Some(item) = Some(self.next()?).filter(|e| *e != Event::SequenceEnd) {
                    push_comma(json);
                    self.write(item, depth + 1, json)?;
                }
                json.push(b']');
                anchor
            }
            Event::MappingStart(anchor, _) => {
                json.push(b'{');
                while let Some(name) = self.key()? {
                    push_key(json, &name);
                    let value = self.next()?;
                    self.write(value, depth + 1, json)?;
                }
                json.push(b'}');
                anchor
            }
            Event::Alias(anchor) => {
                json.extend(self.anchors.get(&anchor).ok_or("an alias refers to itself")?);
                self.aliased_bytes += json.len() - start;
                0
            }
            _ => return Err("it ends within a value".into()),
        };
        if anchor != 0 {
            self.aliased_bytes += json.len() - start;
            self.anchors.insert(anchor, json[start..].to_vec());
        }
        if self.aliased_bytes > MAX_ALIASED_BYTES {
            return Err(format!("its aliases stand for more than {MAX_ALIASED_BYTES} bytes"));
        }
        Ok(())
    }
}

fn write_scalar(text: &str, is_plain: bool, json: &mut Vec<u8>) {
    match text.to_ascii_lowercase().as_str() {
        "" | "~" | "null" if is_plain => json.extend(b"null"),
        flag @ ("true" | "false") if is_plain => json.extend(flag.as_bytes()),
        _ if is_plain && is_plain_number(text) => json.extend(text.as_bytes()),
        _ => push_string(json, text),
    }
}

fn toml_fields(matter: &str) -> Result<Fields, String> {
    let table = DeTable::parse(matter).map_err(|error| {
        let before = &matter.as_bytes()[..error.span().map_or(0, |span| span.start)];
        format!("{} on line {}", error.message(), memchr::memchr_iter(b'\n', before).count() + 1)
    })?;
    let fields = table.get_ref().iter().map(|(name, value)| {
        let mut json = Vec::new();
        write_toml(value.get_ref(), &mut json);
        (name.get_ref().to_string(), json)
    });
    Ok(fields.collect())
}

/// The parser has bounded the depth.
fn write_toml(value: &DeValue, json: &mut Vec<u8>) {
    match value {
        DeValue::String(text) => push_string(json, text),
        DeValue::Integer(number) => write_scalar(&number.to_string(), true, json),
        DeValue::Float(number) => write_scalar(number.as_str(), true, json),
        DeValue::Boolean(flag) => write_scalar(&flag.to_string(), true, json),
        DeValue::Datetime(moment) => push_string(json, &moment.to_string()),
        DeValue::Array(items) => {
            json.push(b'[');
            for item in items.iter() {
                push_comma(json);
                write_toml(item.get_ref(), json);
            }
            json.push(b']');
        }
        DeValue::Table(members) => {
            json.push(b'{');
            for (name, member) in members.iter() {
                push_key(json, name.get_ref());
                write_toml(member.get_ref(), json);
            }
            json.push(b'}');
        }
    }
}
