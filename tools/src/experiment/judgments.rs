//! Reads a run and its judgments, and scores each query.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use super::{Measure, bad_line, one_word};
use crate::input::open_text;
use crate::{Error, Result};

/// A value for each document of each query.
type ByQuery<T> = HashMap<String, HashMap<String, T>>;

/// A run's scores. Values are in the order of the measures.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// Each judged query's id and values. Shorter ids come first, so numbers are in order.
    pub queries: Vec<(String, Vec<f64>)>,
    /// The means over all judged queries.
    pub means: Vec<f64>,
    /// The judged queries that the run lacks, which score 0.
    pub unanswered: usize,
    /// The run's queries that have no judgment, which do not count.
    pub unjudged: usize,
}

/// Scores the TREC run in the file `run` against the judgments in `qrels`.
pub fn evaluate(run: &Path, qrels: &Path, measures: &[Measure]) -> Result<Evaluation> {
    let judged = read_judgments(qrels).map_err(Error::input(qrels))?;
    let found = read_run(run).map_err(Error::input(run))?;
    let answered = judged.keys().filter(|query| found.contains_key(*query)).count();
    if answered == 0 {
        return Err(Error::Argument("the run and the judgments have no query in common".into()));
    }
    let score = |(query, grades): (&String, &HashMap<String, u32>)| {
        // As in trec_eval, the ranks are ignored, and a tie goes to the greater id.
        let mut ranking: Vec<_> = found.get(query).into_iter().flatten().collect();
        ranking.sort_unstable_by(|a, b| b.1.total_cmp(a.1).then_with(|| b.0.cmp(a.0)));
        let ranked: Vec<_> =
            ranking.iter().map(|(id, _)| grades.get(*id).copied().unwrap_or(0)).collect();
        let mut ideal: Vec<_> = grades.values().copied().filter(|&grade| grade > 0).collect();
        ideal.sort_unstable_by(|a, b| b.cmp(a));
        (query.clone(), measures.iter().map(|measure| measure.of(&ranked, &ideal)).collect())
    };
    let mut queries: Vec<(String, Vec<f64>)> = judged.iter().map(score).collect();
    queries.sort_unstable_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
    let mean = |at: usize| {
        queries.iter().map(|(_, values)| values[at]).sum::<f64>() / queries.len() as f64
    };
    let means = (0..measures.len()).map(mean).collect();
    Ok(Evaluation {
        queries,
        means,
        unanswered: judged.len() - answered,
        unjudged: found.len() - answered,
    })
}

fn read_run(path: &Path) -> io::Result<ByQuery<f32>> {
    let mut run = ByQuery::new();
    for_each_line(path, |line| {
        let row: Vec<_> = line.split_whitespace().collect();
        let &[query, _, document, _, score, _] = &row[..] else {
            return Err("a run's columns are QUERY Q0 DOCUMENT RANK SCORE TAG".into());
        };
        let value = score.parse::<f32>().ok().filter(|score| !score.is_nan());
        let value = value.ok_or_else(|| format!("the score {score:?} is not a number"))?;
        // The sum turns -0 into 0, so that they tie.
        match insert(&mut run, query, document, value + 0.0) {
            Some(_) => Err(format!("query {query} lists {document:?} twice")),
            None => Ok(()),
        }
    })?;
    Ok(run)
}

fn read_judgments(path: &Path) -> io::Result<ByQuery<u32>> {
    let (mut judged, mut header) = (ByQuery::new(), None);
    for_each_line(path, |line| {
        let [query, document, grade] = match &header {
            None if judged.is_empty()
                && let Some(found) = Header::of(line) =>
            {
                header = Some(found);
                return Ok(());
            }
            Some(header) => header.pick(line)?,
            None => match line.split_whitespace().map(unquote).collect::<Vec<_>>()[..] {
                [query, document, grade] | [query, _, document, grade] => [query, document, grade],
                _ => {
                    return Err(
                        "a judgment's columns are QUERY 0 DOCUMENT GRADE, or QUERY DOCUMENT GRADE"
                            .into(),
                    );
                }
            },
        };
        let value = grade.parse::<f64>().ok().filter(|grade| grade.fract() == 0.0);
        let value = value
            .ok_or_else(|| format!("the grade {grade:?} is not a whole number"))?
            .max(0.0) as u32;
        match insert(&mut judged, query, &one_word(document), value) {
            Some(earlier) if earlier != value => {
                Err(format!("query {query} has another grade for {document:?} above"))
            }
            _ => Ok(()),
        }
    })?;
    Ok(judged)
}

fn insert<T>(all: &mut ByQuery<T>, query: &str, document: &str, value: T) -> Option<T> {
    all.entry(query.to_owned()).or_default().insert(document.to_owned(), value)
}

/// Where a table of judgments has its query, document and grade.
struct Header {
    delimiter: char,
    columns: [usize; 3],
}

impl Header {
    fn of(line: &str) -> Option<Self> {
        let delimiter = ['\t', ',', ';', ' '].into_iter().find(|&mark| line.contains(mark))?;
        let names: Vec<_> =
            line.split(delimiter).map(|name| unquote(name).to_lowercase()).collect();
        let column = |starts: &[&str]| {
            names.iter().position(|name| starts.iter().any(|start| name.starts_with(start)))
        };
        let query = column(&["query", "qid", "topic"])?;
        let document = column(&["corpus", "doc", "pid", "passage"])?;
        let grade = column(&["score", "rel", "grade", "label"])?;
        Some(Self { delimiter, columns: [query, document, grade] })
    }

    fn pick<'a>(&self, line: &'a str) -> Result<[&'a str; 3], String> {
        match self.columns.map(|column| line.split(self.delimiter).nth(column).map(unquote)) {
            [Some(query), Some(document), Some(grade)]
                if !query.is_empty() && !document.is_empty() =>
            {
                Ok([query, document, grade])
            }
            _ => Err("this row lacks its query, document or grade".into()),
        }
    }
}

fn unquote(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
}

/// Shows `take` each line that holds more than delimiters.
fn for_each_line(path: &Path, mut take: impl FnMut(&str) -> Result<(), String>) -> io::Result<()> {
    let is_filled =
        |line: &&str| line.contains(|c: char| !c.is_whitespace() && c != ',' && c != ';');
    for (number, line) in (1..).zip(BufReader::new(open_text(path, None)?).lines()) {
        for line in line.map_err(|cause| bad_line(number, cause))?.split('\r').filter(is_filled) {
            take(line).map_err(|problem| bad_line(number, problem))?;
        }
    }
    Ok(())
}
