//! Queries made of other queries.

use nostos_engine::{Bool, Query};

use super::Compiler;
use super::minimum::Minimum;
use crate::{Object, Result};

impl Compiler<'_> {
    pub(super) fn boolean(&mut self, options: &mut Object) -> Result<Query> {
        options.ignore_defaults(&[("adjust_pure_negative", "true")]);
        let mut clauses = Bool {
            must: self.list(options, "must")?,
            filter: self.list(options, "filter")?,
            should: self.list(options, "should")?,
            must_not: self.list(options, "must_not")?,
            minimum_should_match: 0,
        };
        let minimum = options.get("minimum_should_match", Minimum::parse)?;
        if clauses == Bool::default() {
            return Ok(Query::All);
        }
        clauses.minimum_should_match = minimum.unwrap_or_default().of(clauses.should.len() as u32);
        Ok(clauses.into())
    }

    pub(super) fn dis_max(&mut self, options: &mut Object) -> Result<Query> {
        let tie_breaker = options.get("tie_breaker", super::text::tie_breaker)?.unwrap_or(0.0);
        Ok(Query::best_of(self.list(options, "queries")?, tie_breaker))
    }

    /// Compiles one clause, or an array of them.
    pub(super) fn list(&mut self, options: &mut Object, name: &str) -> Result<Vec<Query>> {
        let Some(list) = options.take(name) else { return Ok(Vec::new()) };
        list.items()?.iter().map(|clause| self.clause(clause)).collect()
    }
}
