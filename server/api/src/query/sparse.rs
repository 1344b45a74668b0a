//! The query `sparse_vector`.

use nostos_engine::{FieldKind, Query};

use super::{Compiler, check_size};
use crate::{Error, Json, Object, Result};

impl Compiler<'_> {
    pub(super) fn sparse_vector(&self, options: &mut Object) -> Result<Query> {
        let field = options.require("field")?.text()?;
        if let Some(json) = options.take("inference_id").or(options.take("query")) {
            return Err(Error::argument(format!(
                "[{}] in [sparse_vector] is not supported, as no model runs here; give [query_vector]",
                json.name
            )));
        }
        // They allow terms to be dropped, and the answer is exact without that.
        options.ignore(&["prune", "pruning_config"]);
        let vector = options.require("query_vector")?.object()?;
        check_size(vector.members().len())?;
        let weight = |json: &Json| match json.float()? {
            weight @ 0.0.. => Ok((json.name.to_string(), weight)),
            _ => Err(json.wrong("a weight from 0 up")),
        };
        let weights = vector.members().iter().map(weight).collect::<Result<Vec<_>>>()?;
        match self.mapping.field(&field).map(|field| field.kind) {
            None => Ok(Query::Nothing),
            Some(FieldKind::SparseVector) => Ok(Query::sparse_vector(&field, weights)),
            Some(other) => Err(Error::argument(format!(
                "[sparse_vector] needs a field of that type, and [{field:.80}] is {}",
                other.name()
            ))),
        }
    }
}
