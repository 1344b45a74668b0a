//! The same documents in one index, and dealt to several.

use std::sync::Arc;

use nostos_api::{Error, Export, Params, Reply, Result, Search, Spread, Step, answer, export};
use nostos_engine::{Index, IndexOptions, Mapping, Operation};
use nostos_oracle::disk::SimulatedDisk;
use serde_json::Value;

pub struct Grid {
    pub whole: Index,
    /// Each maps only what its own documents bring.
    pub columns: Vec<Index>,
}

pub struct Checked {
    pub is_answered: bool,
    pub reply: Value,
    pub rounds: usize,
    /// The bytes of the largest answer.
    pub largest: usize,
}

type Parser = fn(&Mapping, &Params, &[u8]) -> Result<Search>;

pub fn create(body: &Value) -> Index {
    let mut options = IndexOptions::default();
    (options.disk, options.background) = (Arc::new(SimulatedDisk::new(0)), false);
    Index::create("/index", Mapping::parse(body).unwrap(), options).unwrap()
}

impl Grid {
    pub fn new(body: &Value, columns: usize) -> Self {
        Self { whole: create(body), columns: (0..columns).map(|_| create(body)).collect() }
    }

    /// Puts a document, or deletes it.
    pub fn write(&self, column: usize, id: &str, source: Option<&Value>) {
        let source = source.map(Value::to_string);
        for index in [&self.whole, &self.columns[column]] {
            let operation =
                source.as_ref().map_or(Operation::delete(id), |s| Operation::put(id, s));
            index.write(&[operation]).unwrap().remove(0).unwrap();
        }
    }

    pub fn refresh(&self) {
        self.columns.iter().chain([&self.whole]).for_each(|index| index.refresh().unwrap());
    }

    pub fn check(&self, body: &Value) -> Checked {
        self.compare(Search::parse, body)
    }

    pub fn check_count(&self, body: &Value) -> Checked {
        self.compare(Search::parse_count, body)
    }

    fn compare(&self, parse: Parser, body: &Value) -> Checked {
        let (whole, mut rounds, mut largest) = (self.whole.snapshot(), 0, 0);
        let search = || parse(whole.mapping(), &Params::default(), body.to_string().as_bytes());
        let expected = search().and_then(|search| search.run("index", &whole));
        let reply = self.spread(search(), &mut rounds, &mut largest);
        let is_answered = reply.is_ok();
        let (reply, expected) = (without_time(reply), without_time(expected));
        if reply != expected {
            let same = reply.bytes().zip(expected.bytes()).take_while(|(a, b)| a == b).count();
            let [reply, expected] =
                [&reply, &expected].map(|text| &text[same.saturating_sub(300)..]);
            panic!("{body}\n\nthe columns: {reply:.600}\n\none snapshot: {expected:.600}");
        }
        Checked { is_answered, reply: serde_json::from_str(&reply).unwrap(), rounds, largest }
    }

    pub fn run(&self, body: &Value) -> Value {
        let search =
            Search::parse(&self.whole.mapping(), &Params::default(), body.to_string().as_bytes());
        serde_json::from_slice(&self.spread(search, &mut 0, &mut 0).unwrap().body).unwrap()
    }

    fn spread(
        &self,
        search: Result<Search>,
        rounds: &mut usize,
        largest: &mut usize,
    ) -> Result<Reply> {
        let (mut spread, mut answers) = (Spread::new(search?, self.columns.len()), Vec::new());
        loop {
            let questions = match spread.step("index", answers)? {
                Step::Ask(questions) => questions,
                Step::Done(reply) => return Ok(check_paging(&spread, reply)),
            };
            let ask = |(column, question): (&Index, Option<Vec<u8>>)| {
                question.map(|bytes| answer("index", &column.snapshot(), &bytes)).transpose()
            };
            let sent = |error: Error| postcard::from_bytes(&postcard::to_allocvec(&error).unwrap());
            let all: Result<Vec<_>> = self.columns.iter().zip(questions).map(ask).collect();
            answers = all.map_err(|error| -> Error { sent(error).unwrap() })?;
            *largest = answers.iter().flatten().map(Vec::len).fold(*largest, usize::max);
            *rounds += 1;
        }
    }

    /// Gives the number of lines.
    pub fn check_export(&self) -> usize {
        let (mut expected, mut lines) = (Vec::new(), Vec::new());
        let take =
            |bytes: &[u8]| std::io::Write::write_all(&mut expected, bytes).or(Ok::<_, Error>(()));
        export(&self.whole.snapshot(), take).unwrap();
        for column in &self.columns {
            let mut export = Export::default();
            while let Some(question) = export.question() {
                let answer = answer("index", &column.snapshot(), &question).unwrap();
                lines.extend(export.take(&answer).unwrap());
            }
        }
        let [lines, expected] = [&lines, &expected].map(|bytes| {
            let mut lines: Vec<_> = str::from_utf8(bytes).unwrap().lines().collect();
            lines.sort_unstable();
            lines
        });
        assert!(lines == expected);
        lines.len()
    }
}

/// What a finished search tells has to be what its reply shows.
fn check_paging(spread: &Spread, reply: Reply) -> Reply {
    let json: Value = serde_json::from_slice(&reply.body).unwrap();
    if let Some(hits) = json["hits"]["hits"].as_array() {
        assert!(
            spread.hits().map(|hit| &*hit.id).eq(hits.iter().flat_map(|hit| hit["_id"].as_str()))
        );
        assert_eq!(spread.total().is_some(), json["hits"].get("total").is_some());
    }
    reply
}

pub fn without_time(reply: Result<Reply>) -> String {
    let text = String::from_utf8(reply.unwrap_or_else(|error| error.reply()).body).unwrap();
    match text.strip_prefix(r#"{"took":"#) {
        Some(rest) => format!("{{{}", rest.split_once(',').unwrap().1),
        None => text,
    }
}
