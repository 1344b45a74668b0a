//! The member `aggs` of a request, and `aggregations` of its reply.

mod buckets;
mod histogram;
mod write;

use nostos_engine::{
    Aggregated, Aggregation, AggregationKind, Figure, Input, Query, SearchOptions, Snapshot,
};

use super::values::Column;
use crate::query::Compiler;
use crate::{Error, Json, Object, Reply, Result};

const FIGURES: [(&str, Figure); 5] = [
    ("count", Figure::Count),
    ("min", Figure::Min),
    ("max", Figure::Max),
    ("avg", Figure::Avg),
    ("sum", Figure::Sum),
];

/// The aggregations of a request.
#[derive(Debug)]
pub(super) struct Aggregations {
    /// The request's query, without its `post_filter`.
    pub query: Query,
    level: Level,
    /// Whether each name in the reply has its type before it.
    has_typed_keys: bool,
}

/// Aggregations that have one parent: what the engine computes, and how each is shown.
#[derive(Debug, Default)]
struct Level {
    requests: Vec<Aggregation>,
    shapes: Vec<Shape>,
}

#[derive(Debug)]
struct Shape {
    name: String,
    /// Its type, for `typed_keys`.
    kind: String,
    meta: Option<String>,
    form: Form,
    children: Vec<Shape>,
}

/// A bucket's name, and its members before `doc_count`.
type Label = (String, String);

#[derive(Debug)]
enum Form {
    /// One figure, or all.
    Metric(Column, Option<Figure>),
    Terms(Column),
    Histogram {
        column: Column,
        is_keyed: bool,
        order: (nostos_engine::BucketOrder, bool),
    },
    Listed {
        buckets: Vec<Label>,
        is_keyed: bool,
    },
    Single,
}

impl Aggregations {
    pub fn of_request(
        compiler: &mut Compiler,
        query: &Query,
        params: &mut Object,
        body: &mut Object,
    ) -> Result<Option<Self>> {
        let has_typed_keys = params.get("typed_keys", Json::flag)?.unwrap_or(false);
        let level = Level::parse(compiler, body, 0)?;
        Ok((!level.shapes.is_empty()).then(|| Self { query: query.clone(), level, has_typed_keys }))
    }

    pub fn requests(&self) -> &[Aggregation] {
        &self.level.requests
    }

    /// The query of a fusion is known only now, and then takes the place of its own.
    pub fn run(
        &self,
        snapshot: &Snapshot,
        fused: Option<&Query>,
        min_score: Option<f32>,
        options: &SearchOptions,
    ) -> Result<Vec<Aggregated>> {
        Ok(snapshot.aggregate(
            fused.unwrap_or(&self.query),
            min_score,
            &self.level.requests,
            options.instruction_set,
        )?)
    }

    pub fn write(&self, results: &[Aggregated], reply: &mut Reply) -> Result<()> {
        self.write_level(&self.level.shapes, results, reply.raw(r#","aggregations":{"#))?;
        reply.raw("}");
        Ok(())
    }
}

impl Level {
    /// Takes the member `aggs` or `aggregations` out of `parent`.
    fn parse(compiler: &mut Compiler, parent: &mut Object, depth: usize) -> Result<Self> {
        let mut level = Self::default();
        let Some(all) = parent.take("aggs").or_else(|| parent.take("aggregations")) else {
            return Ok(level);
        };
        let all = all.object()?;
        if depth == Aggregation::MAX_DEPTH || all.members().len() > Aggregation::MAX_PARTS {
            let (most, deepest) = (Aggregation::MAX_PARTS, Aggregation::MAX_DEPTH);
            return Err(Error::argument(format!(
                "there are more than {most} aggregations, or more than {deepest} levels"
            )));
        }
        for member in all.members() {
            let mut body = member.object()?;
            let meta = body.get("meta", |meta| meta.object().map(|_| meta.raw.to_owned()))?;
            let (children, request) =
                (Self::parse(compiler, &mut body, depth + 1)?, body.only("type of aggregation")?);
            let (kind, form) = parse_kind(compiler, &request, &children.shapes)?;
            if matches!(form, Form::Metric(..)) && !children.shapes.is_empty() {
                return Err(Error::argument(format!(
                    "[{:.80}] has no buckets, so it takes no [aggs]",
                    member.name
                )));
            }
            level.requests.push(Aggregation { kind, children: children.requests });
            let kind = match &form {
                Form::Terms(column) if column.has_fractions() => "dterms",
                Form::Terms(column) if column.kind.is_some_and(|kind| !kind.has_terms()) => {
                    "lterms"
                }
                Form::Terms(_) => "sterms",
                _ => &request.name,
            };
            level.shapes.push(Shape {
                name: member.name.to_string(),
                kind: kind.to_owned(),
                meta,
                form,
                children: children.shapes,
            });
        }
        Ok(level)
    }
}

fn parse_kind(
    compiler: &mut Compiler,
    request: &Json,
    children: &[Shape],
) -> Result<(AggregationKind, Form)> {
    if request.name == "filter" {
        return Ok((AggregationKind::Filters(vec![compiler.clause(request)?]), Form::Single));
    }
    let mut options = request.object()?;
    let mut metric = |kind: fn(Input) -> AggregationKind, figure| {
        options.ignore(&["precision_threshold", "execution_hint"]);
        input(compiler, &mut options)
            .map(|(input, column)| (kind(input), Form::Metric(column, figure)))
    };
    let parsed = match &*request.name {
        "min" | "max" | "avg" | "sum" => metric(AggregationKind::Stats, figure(&request.name)),
        "stats" => metric(AggregationKind::Stats, None),
        "value_count" => metric(AggregationKind::Count, Some(Figure::Count)),
        "cardinality" => metric(AggregationKind::Cardinality, Some(Figure::Count)),
        "terms" => buckets::terms(compiler, &mut options, children),
        "range" | "date_range" => buckets::ranges(compiler, &mut options),
        "filters" => buckets::filters(compiler, &mut options),
        "missing" => buckets::missing(compiler, &mut options),
        "histogram" => histogram::of_numbers(compiler, &mut options),
        "date_histogram" => histogram::of_dates(compiler, &mut options),
        other => Err(Error::parsing(format!("the aggregation [{other:.80}] is not supported"))),
    }?;
    options.finish().map(|()| parsed)
}

fn figure(name: &str) -> Option<Figure> {
    FIGURES.iter().find(|(known, _)| *known == name).map(|&(_, figure)| figure)
}

/// Reads `field`, `missing`, `format` and `time_zone`.
fn input(compiler: &Compiler, options: &mut Object) -> Result<(Input, Column)> {
    let field = options.require("field")?;
    let (name, dates) = (field.text()?, compiler.dates(options)?);
    if name == "_id" || name == "_index" {
        return Err(Error::argument(format!("an aggregation on [{name}] is not supported")));
    }
    let column = Column::new(compiler.mapping, &name, dates)?;
    if column.dates.format.is_some()
        && column.kind.is_some_and(|kind| kind != nostos_engine::FieldKind::Date)
    {
        return Err(Error::argument(format!(
            "[format] is supported only for dates, not for [{name}]"
        )));
    }
    let missing = options.get("missing", |json| column.read(json))?;
    Ok((Input { field: column.name.clone(), missing }, column))
}
