//! The member `highlight` of a search, and of each of its hits.

use std::collections::BTreeMap;

use nostos_engine::{Document, Fragment, FragmentOptions, Highlighter, Mapping, Query};
use serde::{Deserialize, Serialize};

use crate::query::{Compiler, matching_fields};
use crate::{Error, Json, Object, Reply, Result};

const MAX_FIELDS: usize = 1024;
const MAX_TAG_BYTES: usize = 1024;

/// Options that choose among Elasticsearch's highlighters, or tune one of them.
const HARMLESS: [&str; 6] = [
    "boundary_scanner_locale",
    "force_source",
    "fragmenter",
    "max_analyzed_offset",
    "phrase_limit",
    "type",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Highlights {
    /// The fields to highlight, in the order of their names.
    fields: Vec<(String, Style)>,
    /// Each `highlight_query`.
    queries: Vec<Query>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Style {
    tags: [String; 2],
    fragments: FragmentOptions,
    escapes_html: bool,
    requires_field_match: bool,
    orders_by_score: bool,
    no_match_size: usize,
    /// The number of its own query.
    query: Option<usize>,
}

/// Highlights the hits of one search.
pub(super) struct Marker<'a> {
    mapping: &'a Mapping,
    fields: Vec<(&'a str, &'a Style, Highlighter<'a>)>,
}

impl Highlights {
    pub fn parse(compiler: &mut Compiler, json: &Json) -> Result<Self> {
        let default = Style {
            tags: ["<em>".into(), "</em>".into()],
            fragments: FragmentOptions { size: 100, count: 5 },
            escapes_html: false,
            requires_field_match: true,
            orders_by_score: false,
            no_match_size: 0,
            query: None,
        };
        let mut options = json.object()?;
        let lists = options.take("fields").map_or(Ok(Vec::new()), |fields| fields.items())?;
        let (mut fields, mut queries, mut entries) = (BTreeMap::new(), Vec::new(), 0);
        let common = default.with(compiler, options, &mut queries)?;
        for list in lists {
            for entry in list.object()?.members() {
                entries += 1;
                if entries > MAX_FIELDS {
                    return Err(Error::argument(format!(
                        "[highlight] lists more than {MAX_FIELDS} fields"
                    )));
                }
                let style = common.clone().with(compiler, entry.object()?, &mut queries)?;
                for name in matching_fields(compiler.mapping, &entry.name)? {
                    // A field's own entry goes before a pattern.
                    if name == entry.name || !fields.contains_key(name) {
                        fields.insert(name.to_owned(), style.clone());
                    }
                }
            }
        }
        Ok(Self { fields: fields.into_iter().collect(), queries })
    }

    pub fn marker<'a>(&'a self, mapping: &'a Mapping, query: &'a Query) -> Marker<'a> {
        let fields = self.fields.iter().filter_map(|(name, style)| {
            let query = style.query.and_then(|number| self.queries.get(number)).unwrap_or(query);
            let highlighter = match style.requires_field_match {
                true => Highlighter::new(mapping, query, name),
                false => Highlighter::of_any_field(mapping, query, name),
            };
            (!highlighter.is_idle() || style.no_match_size > 0).then_some((
                &**name,
                style,
                highlighter,
            ))
        });
        Marker { mapping, fields: fields.collect() }
    }
}

impl Style {
    fn with(
        mut self,
        compiler: &mut Compiler,
        mut options: Object,
        queries: &mut Vec<Query>,
    ) -> Result<Self> {
        options.ignore(&HARMLESS);
        options.ignore_defaults(&[("boundary_scanner", "sentence"), ("tags_schema", "default")]);
        for (tag, name) in self.tags.iter_mut().zip(["pre_tags", "post_tags"]) {
            let Some(tags) = options.take(name) else { continue };
            let first = tags.items()?.first().map(Json::text).transpose()?;
            let first = first.filter(|first| first.len() <= MAX_TAG_BYTES);
            *tag = first
                .ok_or_else(|| tags.wrong(&format!("a tag of at most {MAX_TAG_BYTES} bytes")))?
                .into_owned();
        }
        let FragmentOptions { size, count } = &mut self.fragments;
        for (value, name) in [
            (size, "fragment_size"),
            (count, "number_of_fragments"),
            (&mut self.no_match_size, "no_match_size"),
        ] {
            *value = options.get(name, Json::count)?.unwrap_or(*value);
        }
        for (value, name, [off, on]) in [
            (&mut self.escapes_html, "encoder", ["default", "html"]),
            (&mut self.orders_by_score, "order", ["none", "score"]),
            (&mut self.requires_field_match, "require_field_match", ["false", "true"]),
        ] {
            *value = options
                .get(name, |json| json.choice(&[(off, false), (on, true)]))?
                .unwrap_or(*value);
        }
        if let Some(query) = options.get("highlight_query", |json| compiler.clause(json))? {
            self.query = Some(queries.len());
            queries.push(query);
        }
        options.finish().map(|()| self)
    }

    /// The fragments to show of a field's values, each after its value.
    fn choose<'t>(
        &self,
        highlighter: &mut Highlighter,
        values: &[&'t str],
    ) -> Vec<(&'t str, Fragment)> {
        let mut chosen = Vec::new();
        for &value in values {
            let fragments = highlighter.fragments(value, self.fragments);
            chosen.extend(fragments.into_iter().map(|fragment| (value, fragment)));
        }
        if self.orders_by_score || (1..chosen.len()).contains(&self.fragments.count) {
            let mut ranked: Vec<_> = chosen.into_iter().enumerate().collect();
            ranked.sort_by(|(_, a), (_, b)| b.1.score.total_cmp(&a.1.score));
            ranked.truncate(if self.fragments.count == 0 {
                usize::MAX
            } else {
                self.fragments.count
            });
            if !self.orders_by_score {
                ranked.sort_unstable_by_key(|own| own.0);
            }
            chosen = ranked.into_iter().map(|own| own.1).collect();
        }
        if chosen.is_empty() && self.no_match_size > 0 {
            let first = values.iter().find(|value| !value.trim().is_empty());
            chosen
                .extend(first.map(|&value| (value, Fragment::opening(value, self.no_match_size))));
        }
        chosen
    }

    fn write(&self, value: &str, fragment: &Fragment, reply: &mut Reply) -> Result<()> {
        reply.comma().raw("\"");
        for (piece, is_match) in fragment.pieces(value) {
            let [open, close] = if is_match { [&*self.tags[0], &self.tags[1]] } else { [""; 2] };
            let piece =
                if self.escapes_html { html_escape::encode_safe(piece) } else { piece.into() };
            [open, &piece, close].into_iter().for_each(|text| _ = reply.text(text));
            reply.check_size()?;
        }
        reply.raw("\"");
        Ok(())
    }
}

impl Marker<'_> {
    /// Appends the member `highlight` of a hit, unless there is nothing to show.
    pub fn write(&mut self, source: &str, reply: &mut Reply) -> Result<()> {
        if self.fields.is_empty() {
            return Ok(());
        }
        let document = Document::parse(source)?;
        let mut values = vec![Vec::new(); self.fields.len()];
        for (name, _, value) in self.mapping.values(&document) {
            if let Ok(index) = self.fields.binary_search_by_key(&name, |field| field.0) {
                values[index].push(value);
            }
        }
        let mut is_open = false;
        for ((name, style, highlighter), values) in self.fields.iter_mut().zip(&values) {
            let chosen = style.choose(highlighter, values);
            if !chosen.is_empty() {
                reply.raw(if std::mem::replace(&mut is_open, true) {
                    ","
                } else {
                    r#","highlight":{"#
                });
                reply.value(name).raw(":[");
                chosen
                    .iter()
                    .try_for_each(|(value, fragment)| style.write(value, fragment, reply))?;
                reply.raw("]");
            }
        }
        reply.raw(if is_open { "}" } else { "" });
        Ok(())
    }
}
