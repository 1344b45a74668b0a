//! `idxtool run` and `idxtool eval`.

use std::io::Write;

use serde_json::{Map, Value, json};

use super::args::{Eval, Run};
use super::output::{Inert, Output, note};
use crate::experiment::{self, RunOptions};
use crate::{Location, Options, Result};

pub(super) fn run(arguments: &Run, output: &mut Output) -> Result<()> {
    let topics =
        experiment::read_topics(&arguments.topics, &arguments.topic_field, arguments.encoding)?;
    let options = RunOptions {
        fields: arguments.field.clone(),
        ranking: arguments.rank,
        recall: arguments.recall,
        limit: arguments.k as usize,
        k1: arguments.k1,
        b: arguments.b,
        tag: arguments.tag.clone(),
        threads: Options::default().threads,
    };
    experiment::run(&Location::parse(&arguments.target.index)?, &topics, &options, output)
}

pub(super) fn eval(arguments: &Eval, output: &mut Output) -> Result<()> {
    let Eval { run, qrels, measures, per_query, .. } = arguments;
    let evaluation = experiment::evaluate(run, qrels, measures)?;
    if evaluation.unanswered > 0 {
        note(format_args!(
            "judged queries that the run lacks, which score 0: {}",
            evaluation.unanswered
        ));
    }
    if evaluation.unjudged > 0 {
        note(format_args!(
            "queries without judgments, which are left out: {}",
            evaluation.unjudged
        ));
    }
    let queries = if *per_query { &evaluation.queries[..] } else { &[] };
    if arguments.json {
        let named = |values: &[f64]| -> Value {
            measures
                .iter()
                .zip(values)
                .map(|(measure, value)| (measure.to_string(), *value))
                .collect()
        };
        let mut reply = json!({"all": named(&evaluation.means)});
        if *per_query {
            let each: Map<_, _> =
                queries.iter().map(|(id, values)| (id.clone(), named(values))).collect();
            reply["queries"] = each.into();
        }
        return Ok(output.json(reply.to_string().as_bytes())?);
    }
    let rows = queries.iter().map(|(id, values)| (id.as_str(), values));
    for (query, values) in rows.chain([("all", &evaluation.means)]) {
        for (measure, value) in measures.iter().zip(values) {
            if *per_query {
                write!(output, "{}\t", Inert(query))?;
            }
            writeln!(output, "{measure}\t{value:.4}")?;
        }
    }
    Ok(())
}
