//! Compiles Elasticsearch's query language to the engine's query tree.
//!
//! Each kind of query is one method of [`Compiler`], named in [`Compiler::clause`].

mod compound;
mod field_list;
mod knn;
mod minimum;
mod patterns;
mod sparse;
mod syntax;
mod text;
mod values;

use std::cell::OnceCell;

use nostos_engine::{Knn, Mapping, MatchKind, Query};

use crate::{Error, Json, Object, Result};
pub(crate) use field_list::matching_fields;

/// The deepest that compound queries may nest.
const MAX_DEPTH: usize = 30;

/// Room for a clause around each of the most terms that the engine takes, and for their parents.
const MAX_CLAUSES: usize = 4 * Query::MAX_TERMS;

/// The query of a request: its parameter `q`, else its member `query`, else all documents. The
/// neighbours of its member `knn` match too, or alone, and add their scores.
pub(crate) fn of_request(
    mapping: &Mapping,
    params: &mut Object,
    body: &mut Object,
) -> Result<Query> {
    Compiler::new(mapping).request(params, body)
}

pub(crate) struct Compiler<'a> {
    pub mapping: &'a Mapping,
    depth: usize,
    /// The clauses so far, and their terms, so that a huge query is refused before it is built.
    clauses: usize,
    now: OnceCell<i64>,
    knn_clauses: usize,
    /// The `k` of a `knn` that names none: the hits that the request asks for.
    pub default_k: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(mapping: &'a Mapping) -> Self {
        Self { mapping, depth: 0, clauses: 0, now: OnceCell::new(), knn_clauses: 0, default_k: 10 }
    }

    /// Takes the default `k` from a request.
    pub fn note_size(&mut self, params: &Object, body: &Object) {
        let count = |name| {
            let given =
                params.members().iter().chain(body.members()).find(|json| json.name == name);
            given.and_then(|json| json.count::<usize>().ok())
        };
        let size = count("size").filter(|&size| size > 0).unwrap_or(self.default_k);
        self.default_k = size.saturating_add(count("from").unwrap_or(0)).min(Knn::MAX_K);
    }

    /// See [`of_request`].
    pub fn request(&mut self, params: &mut Object, body: &mut Object) -> Result<Query> {
        self.note_size(params, body);
        let (in_body, mut clauses) = (body.take("query"), self.knn_members(body)?);
        let query = match params.take("q") {
            Some(text) => Some(self.parameter(&text, params)?),
            None => in_body.map(|query| self.clause(&query)).transpose()?,
        };
        if clauses.is_empty() {
            return Ok(query.unwrap_or(Query::All));
        }
        clauses.extend(query);
        Ok(Query::any_of(clauses))
    }

    /// Compiles an object such as `{"match": ...}`.
    pub fn clause(&mut self, json: &Json) -> Result<Query> {
        if self.depth > MAX_DEPTH {
            return Err(Error::argument(format!("queries nest more than {MAX_DEPTH} deep")));
        }
        let clause = json.object()?.only("query")?;
        let clauses_before = self.clauses;
        self.depth += 1;
        let query = match &*clause.name {
            "bool" => with_options(clause.object()?, |options| self.boolean(options)),
            "constant_score" => {
                with_options(clause.object()?, |options| self.constant_score(options))
            }
            "exists" => with_options(clause.object()?, |options| self.exists(options)),
            "ids" => with_options(clause.object()?, Self::ids),
            "knn" => self.knn(&clause),
            "range" => self.range(&clause),
            "dis_max" => with_options(clause.object()?, |options| self.dis_max(options)),
            "fuzzy" => self.on_field(&clause, "value", Self::fuzzy),
            "match" => self.matching(&clause, MatchKind::Words),
            "match_all" => with_options(clause.object()?, |_| Ok(Query::All)),
            "match_none" => with_options(clause.object()?, |_| Ok(Query::Nothing)),
            "match_bool_prefix" => self.matching(&clause, MatchKind::WordsPrefix),
            "match_phrase" => self.matching(&clause, MatchKind::Phrase),
            "match_phrase_prefix" => self.matching(&clause, MatchKind::PhrasePrefix),
            "multi_match" => with_options(clause.object()?, |options| self.multi_match(options)),
            "prefix" => self.on_field(&clause, "value", Self::prefix),
            "query_string" => with_options(clause.object()?, |options| self.query_string(options)),
            "simple_query_string" => {
                with_options(clause.object()?, |options| self.simple_query_string(options))
            }
            "sparse_vector" => {
                with_options(clause.object()?, |options| self.sparse_vector(options))
            }
            "wildcard" => self.on_field(&clause, "value", Self::wildcard),
            "search_box" => with_options(clause.object()?, |options| self.search_box(options)),
            "term" => self.on_field(&clause, "value", Self::term),
            "terms" => self.terms(&clause),
            kind => Err(Error::parsing(format!("the query [{kind:.80}] is not supported"))),
        }?;
        self.depth -= 1;
        let is_compound = self.clauses > clauses_before;
        self.clauses += 1 + if is_compound { 0 } else { query.size() };
        if self.clauses > MAX_CLAUSES {
            let reason = format!("the query has more than {MAX_CLAUSES} clauses and terms");
            return Err(Error::new(400, "too_many_clauses", reason));
        }
        Ok(query)
    }

    /// Compiles `{FIELD: VALUE}` or `{FIELD: {key: VALUE, OPTIONS}}`.
    fn on_field(
        &self,
        clause: &Json,
        key: &str,
        compile: impl FnOnce(&Self, &str, &str, &mut Object) -> Result<Query>,
    ) -> Result<Query> {
        let field = clause.object()?.only("field")?;
        if (field.name == "_id" && clause.name != "term") || field.name == "_index" {
            return Err(Error::argument(format!("a query on [{}] is not supported", field.name)));
        }
        let (value, options) = if field.is_object() {
            let mut options = field.object()?;
            let alias = (clause.name == "wildcard").then(|| options.take("wildcard")).flatten();
            (alias.map_or_else(|| options.require(key), Ok)?.text()?, options)
        } else {
            (field.text()?, Object::empty())
        };
        with_options(options, |options| compile(self, &field.name, &value, options))
    }
}

/// Reads the options that every query has, and refuses those that `compile` leaves.
fn with_options(
    mut options: Object,
    compile: impl FnOnce(&mut Object) -> Result<Query>,
) -> Result<Query> {
    let boost = options.get("boost", Json::float)?.unwrap_or(1.0);
    let query = compile(&mut options)?;
    options.finish()?;
    Ok(query.boosted(boost))
}

/// Refuses a clause of `size` terms while it is built, if the engine would afterwards.
fn check_size(size: usize) -> Result<()> {
    if size > Query::MAX_TERMS {
        let reason = format!("the query has more than {} terms", Query::MAX_TERMS);
        return Err(Error::new(400, "too_many_clauses", reason));
    }
    Ok(())
}
