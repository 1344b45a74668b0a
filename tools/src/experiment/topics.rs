//! Reads topics: BEIR's JSON Lines, lines of an id and a text, TREC's `<top>` elements, or vectors.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::Path;

use clap::ValueEnum;
use encoding_rs::Encoding;
use nostos_api::Object;

use super::bad_line;
use crate::input::{Opened, find_tag, open_vectors_or_text};
use crate::{Error, Result};

const ID_NAMES: [&str; 5] = ["_id", "id", "qid", "query_id", "query-id"];
const TEXT_NAMES: [&str; 4] = ["text", "query", "title", "question"];
const VECTOR_NAMES: [&str; 3] = ["vector", "query_vector", "embedding"];

/// What to search for.
#[derive(Clone, Debug, PartialEq)]
pub struct Topic {
    /// Its name in runs and judgments.
    pub id: String,
    /// Plain words, none of which is syntax.
    pub text: Option<String>,
    /// What `knn` searches for, in place of the words.
    pub vector: Option<Vec<f32>>,
}

impl Topic {
    fn of_text(id: String, text: String) -> Self {
        Self { id, text: Some(text), vector: None }
    }
}

/// A part of a TREC topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum TopicField {
    /// A few words.
    Title,
    /// A sentence.
    Desc,
    /// A paragraph.
    Narr,
}

/// The topics in a file, or in a BEIR collection's folder. Of TREC's, the `parts` are joined.
pub fn read_topics(
    path: &Path,
    parts: &[TopicField],
    encoding: Option<&'static Encoding>,
) -> Result<Vec<Topic>> {
    let path = if path.is_dir() { &path.join("queries.jsonl") } else { path };
    let read = || {
        let mut bytes = Vec::new();
        match open_vectors_or_text(path, encoding)? {
            Opened::Text(mut text) => text.read_to_end(&mut bytes)?,
            Opened::Vectors(mut vectors) => {
                let (mut topics, mut row) = (Vec::new(), Vec::new());
                while vectors.next(&mut row)? {
                    let (id, vector) = (topics.len().to_string(), Some(row.clone()));
                    topics.push(Topic { id, text: None, vector });
                }
                return some(topics);
            }
        };
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1;
            bad_line(line, "this is not UTF-8; name the file's encoding with --encoding")
        })?;
        parse(&text.replace("\r\n", "\n").replace('\r', "\n"), parts)
    };
    read().map_err(Error::input(path))
}

fn parse(text: &str, parts: &[TopicField]) -> io::Result<Vec<Topic>> {
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let found: Vec<_> = match text.trim_start().chars().next() {
        Some('<') => trec(text, parts),
        Some('{') => lines.map(|(number, line)| (number, json(line))).collect(),
        Some('[') => return Err(bad_line(1, "topics in JSON go one on each line, in no array")),
        _ => {
            let columns = lines.clone().next().and_then(|(_, header)| named_columns(header));
            let rows = lines.skip(usize::from(columns.is_some()));
            rows.map(|(number, line)| (number, tabbed(line, columns))).collect()
        }
    };
    let (mut topics, mut ids) = (Vec::new(), HashSet::new());
    for (line, topic) in found {
        let topic = topic.map_err(|problem| bad_line(line, problem))?;
        if topic.id.is_empty() || topic.id.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(bad_line(line, format!("the id {:?} is not one word", topic.id)));
        } else if !ids.insert(topic.id.clone()) {
            return Err(bad_line(line, format!("an earlier topic has the id {:?} too", topic.id)));
        }
        topics.push(topic);
    }
    some(topics)
}

fn some(topics: Vec<Topic>) -> io::Result<Vec<Topic>> {
    if topics.is_empty() { Err(io::Error::other("there is no topic here")) } else { Ok(topics) }
}

fn json(line: &str) -> Result<Topic, String> {
    let mut members = Object::body(line.as_bytes()).map_err(|error| error.to_string())?;
    let vector = VECTOR_NAMES.iter().find_map(|name| members.take(name)).map(|json| {
        serde_json::from_str(json.raw).map_err(|_| json.wrong("an array of numbers").to_string())
    });
    let vector = vector.transpose()?;
    let mut first = |names: &[&str]| {
        let member = names.iter().find_map(|name| members.take(name));
        let member = member.ok_or_else(|| format!("a topic needs one of {}", names.join(", ")))?;
        member.text().map(String::from).map_err(|error| error.to_string())
    };
    let (id, text) = (first(&ID_NAMES)?, first(&TEXT_NAMES));
    Ok(Topic { id, text: if vector.is_some() { text.ok() } else { Some(text?) }, vector })
}

/// The columns of the id and the text, if `line` is a header.
fn named_columns(line: &str) -> Option<[usize; 2]> {
    let names: Vec<_> =
        line.split('\t').map(|name| name.trim().trim_matches('"').to_lowercase()).collect();
    let column =
        |known: &[&str]| known.iter().find_map(|known| names.iter().position(|name| name == known));
    let id = column(&ID_NAMES)?;
    Some([id, column(&TEXT_NAMES).or((id == 0).then_some(1))?])
}

fn tabbed(line: &str, columns: Option<[usize; 2]>) -> Result<Topic, String> {
    let cell = |column| line.split('\t').nth(column);
    let cells = columns.map_or(line.split_once('\t'), |[id, text]| cell(id).zip(cell(text)));
    let (id, text) = cells.ok_or("a topic is an id, a tab and a text")?;
    Ok(Topic::of_text(id.trim().trim_matches('"').into(), text.trim().into()))
}

/// TREC's topics are not XML: a part has no end tag, and starts with a label.
fn trec(text: &str, parts: &[TopicField]) -> Vec<(usize, Result<Topic, String>)> {
    let (mut topics, mut rest, mut line) = (Vec::new(), text, 1);
    while let Some(start) = find_tag(rest, "<top>") {
        line += rest[..start].matches('\n').count();
        let after = &rest[start + "<top>".len()..];
        let topic;
        (topic, rest) = after.split_at(find_tag(after, "<top>").unwrap_or(after.len()));
        topics.push((line, trec_topic(topic, parts)));
        line += topic.matches('\n').count();
    }
    topics
}

fn trec_topic(topic: &str, parts: &[TopicField]) -> Result<Topic, String> {
    let content = |tag: &str, label: &str| {
        let start = find_tag(topic, tag).ok_or_else(|| format!("the topic has no {tag}"))?;
        let rest = &topic[start + tag.len()..];
        let is_tag = |at: &usize| {
            let name = rest[at + 1..].trim_start_matches('/');
            let after = name.trim_start_matches(|c: char| c.is_ascii_alphabetic());
            after.len() < name.len() && after.starts_with('>')
        };
        let end = rest.match_indices('<').map(|(at, _)| at).find(is_tag).unwrap_or(rest.len());
        let content = rest[..end].trim();
        Ok::<_, String>(content.strip_prefix(label).unwrap_or(content).trim())
    };
    let texts = parts.iter().map(|part| match part {
        TopicField::Title => content("<title>", "Topic:"),
        TopicField::Desc => content("<desc>", "Description:"),
        TopicField::Narr => content("<narr>", "Narrative:"),
    });
    let id = content("<num>", "Number:")?;
    // Topic 051 is 51 in TREC's judgments.
    let id = id.parse::<u64>().map_or(id.into(), |number| number.to_string());
    Ok(Topic::of_text(id, texts.collect::<Result<Vec<_>, _>>()?.join(" ")))
}
