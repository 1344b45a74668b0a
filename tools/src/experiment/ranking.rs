//! How a run ranks documents for its topics, on a folder or through a daemon.

use clap::ValueEnum;
use nostos_api::{Json, Object, Params, Search};
use nostos_engine::{
    Bool, Field, FieldKind, Hit, Knn, Mapping, Operator, Query, SearchOptions, Snapshot,
};
use serde_json::{Value, json};

use super::{RunOptions, Topic};
use crate::location::Remote;
use crate::{Error, Result};

/// What documents are ranked by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Ranking {
    /// The words of the topic.
    Bm25,
    /// The nearest vectors: to the topic's vector or, in a reduced text field, to its words.
    Knn,
    /// The two, fused by their reciprocal ranks.
    Rrf,
}

/// Each hit's id and score.
pub(super) type Hits = Vec<(String, f32)>;

/// A ranking, with the fields that it searches.
pub(super) struct Ranker {
    pub ranking: Ranking,
    texts: Vec<String>,
    vectors: String,
    limit: usize,
    recall: Option<f32>,
}

impl Ranker {
    pub fn new(mapping: &Mapping, topics: &[Topic], options: &RunOptions) -> Result<Self> {
        let wordless = topics.iter().find(|topic| topic.text.is_none());
        let ranking = options.ranking.unwrap_or(wordless.map_or(Ranking::Bm25, |_| Ranking::Knn));
        if let Some(Topic { id, .. }) = wordless.filter(|_| ranking != Ranking::Knn) {
            return Err(Error::Argument(format!(
                "topic {id} has no words, so it needs --rank knn"
            )));
        } else if ranking == Ranking::Bm25 && options.recall.is_some() {
            return Err(Error::Argument("--recall needs --rank knn or rrf".into()));
        } else if ranking != Ranking::Bm25 && !(1..=Knn::MAX_K).contains(&options.limit) {
            return Err(Error::Argument(format!("knn needs -k from 1 to {}", Knn::MAX_K)));
        }
        let fields = Fields::new(mapping, &options.fields)?;
        let texts = if ranking == Ranking::Knn { Vec::new() } else { fields.for_words()? };
        let vectors = match ranking {
            Ranking::Bm25 => String::new(),
            _ => fields.for_knn(topics.iter().any(|topic| topic.vector.is_some()))?,
        };
        Ok(Self { ranking, texts, vectors, limit: options.limit, recall: options.recall })
    }

    /// The hits of each of `topics`. Their vectors share a pass over the index.
    pub fn search(&self, index: &Snapshot, topics: &[Topic]) -> Result<Vec<Hits>> {
        let options = SearchOptions::top(self.limit.min(index.len() as usize));
        let one = |topic: &Topic| match self.ranking {
            Ranking::Bm25 => Ok(index.search(&self.words(index.mapping(), topic), &options)?.hits),
            _ => {
                let body = self.body(topic).to_string();
                let search = Search::parse(index.mapping(), &Params::default(), body.as_bytes())?;
                Ok(search.find(index)?.answer.hits)
            }
        };
        let found = if self.ranking == Ranking::Knn {
            let batch = each(topics, |topic| self.knn(index.mapping(), topic))?;
            index.nearest_batch(&Vec::from_iter(&batch), &options)?
        } else {
            each(topics, one)?
        };
        let named = |hit: &Hit| Ok((index.id(hit.doc)?, hit.score));
        found.iter().map(|hits| hits.iter().map(named).collect()).collect()
    }

    fn words(&self, mapping: &Mapping, topic: &Topic) -> Query {
        let text = topic.text.as_deref().unwrap_or_default();
        let matching = |field: &String| Query::matching(mapping, field, text, Operator::Or, |_| 1);
        Bool { should: self.texts.iter().map(matching).collect(), ..Bool::default() }.into()
    }

    fn knn(&self, mapping: &Mapping, topic: &Topic) -> Result<Knn> {
        let mut knn = Knn::new(&self.vectors, topic.vector.clone().unwrap_or_default(), self.limit);
        (knn.text, knn.recall) =
            (topic.text.clone().filter(|_| topic.vector.is_none()), self.recall);
        knn.check(mapping)?;
        Ok(knn)
    }

    /// The same search, as a request.
    fn body(&self, topic: &Topic) -> Value {
        let should = self.texts.iter().map(|field| json!({"match": {field: topic.text}}));
        let words = json!({"standard": {"query": {"bool": {"should": Vec::from_iter(should)}}}});
        let knn = json!({"knn": {
            "field": self.vectors, "k": self.limit, "recall": self.recall,
            "query_vector": topic.vector.as_deref().map(nostos_engine::DenseVector::encode),
            "query_text": topic.text.as_ref().filter(|_| topic.vector.is_none()),
        }});
        let retriever = match self.ranking {
            Ranking::Bm25 => words,
            Ranking::Knn => knn,
            Ranking::Rrf => json!({"rrf": {"retrievers": [words, knn]}}),
        };
        json!({"retriever": retriever, "size": self.limit, "_source": false, "track_total_hits": false})
    }

    /// What [`search`](Self::search) does, by one request to a daemon.
    pub fn ask(&self, daemon: &Remote, topics: &[Topic]) -> Result<Vec<Hits>> {
        let lines: Vec<_> =
            topics.iter().map(|topic| format!("{{}}\n{}\n", self.body(topic))).collect();
        let reply = daemon.send("POST", "/_msearch", lines.concat().as_bytes())?;
        let mut responses = Object::body(&reply)?.require("responses")?.items()?.into_iter();
        let hit = |hit: &Json| {
            let mut hit = hit.object()?;
            Ok((hit.require("_id")?.text()?.into_owned(), hit.require("_score")?.float()?))
        };
        each(topics, |_| {
            let response = responses.next().ok_or(Error::Argument("it has no answer".into()))?;
            let mut response = response.object()?;
            if let Some(error) = response.take("error") {
                return Err(Error::Argument(error.object()?.require("reason")?.text()?.into()));
            }
            response.require("hits")?.object()?.require("hits")?.items()?.iter().map(hit).collect()
        })
    }
}

/// Does `work` for each topic, and names the one that fails.
fn each<T>(topics: &[Topic], mut work: impl FnMut(&Topic) -> Result<T>) -> Result<Vec<T>> {
    let named = |topic: &Topic| {
        work(topic).map_err(|error| Error::Argument(format!("topic {}: {error}", topic.id)))
    };
    topics.iter().map(named).collect()
}

/// The fields that were named, or else all.
struct Fields<'a> {
    fields: Vec<(&'a str, &'a Field)>,
    are_named: bool,
}

impl<'a> Fields<'a> {
    fn new(mapping: &'a Mapping, named: &'a [String]) -> Result<Self> {
        let all = Self { fields: mapping.fields().collect(), are_named: false };
        let find = |name: &'a String| {
            mapping.field(name).map(|field| (&**name, field)).ok_or_else(|| {
                let texts = all.names(|field| field.kind == FieldKind::Text).join(", ");
                Error::Argument(format!(
                    "the index has no field {name:?}; its text fields are {texts:.400}"
                ))
            })
        };
        let fields: Vec<_> = named.iter().map(find).collect::<Result<_>>()?;
        Ok(if fields.is_empty() { all } else { Self { fields, are_named: true } })
    }

    fn names(&self, is_wanted: impl Fn(&Field) -> bool) -> Vec<String> {
        self.fields.iter().filter(|(_, field)| is_wanted(field)).map(|own| own.0.into()).collect()
    }

    fn for_words(&self) -> Result<Vec<String>> {
        let names = self.names(|field| match self.are_named {
            true => !field.kind.is_vector(),
            false => field.kind == FieldKind::Text,
        });
        match names.is_empty() {
            true => Err(Error::Argument("there is no text field to search for words".into())),
            false => Ok(names),
        }
    }

    /// A daemon's mapping does not say which text field is reduced, so there any may be.
    fn for_knn(&self, has_vectors: bool) -> Result<String> {
        let kind = if has_vectors { FieldKind::DenseVector } else { FieldKind::Text };
        let mut names = self.names(|field| field.kind == kind && field.dense.is_some());
        if names.is_empty() {
            names = self.names(|field| field.kind == kind);
        }
        match <[String; 1]>::try_from(names) {
            Ok([only]) => Ok(only),
            Err(names) => Err(Error::Argument(format!(
                "knn needs one {} field for these topics, not [{:.400}]; see --field",
                if has_vectors { "dense_vector" } else { "reduced text" },
                names.join(", ")
            ))),
        }
    }
}
