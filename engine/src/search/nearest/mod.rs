//! Finds the documents whose dense vectors are nearest to a query's.

mod allowed;
mod best;

use crate::kernels::dense::Target;
use crate::{Hit, Knn, Query, Result, SearchOptions, Snapshot, cache};
use allowed::Allowed;
use best::Best;

impl Snapshot {
    /// The neighbours that `knn` asks for, by falling score and then by id. Of `options`, the limit
    /// and the count are not used.
    pub fn nearest(&self, knn: &Knn, options: &SearchOptions) -> Result<Vec<Hit>> {
        let knn = &*knn.projected(self.mapping())?;
        cache::scope(|| self.scan_vectors(knn, options))
    }

    /// The neighbours for each of `batch`. Exact searches of one field share a pass over it.
    pub fn nearest_batch(&self, batch: &[&Knn], options: &SearchOptions) -> Result<Vec<Vec<Hit>>> {
        batch.iter().map(|knn| self.nearest(knn, options)).collect()
    }

    /// The query that matches `hits` with their scores, in any snapshot that has their ids.
    pub fn given(&self, hits: &[Hit]) -> Result<Query> {
        self.prefetch(hits.iter().map(|hit| hit.doc), false)?;
        let named = hits.iter().map(|hit| Ok((self.id(hit.doc)?, hit.score)));
        named.collect::<Result<_>>().map(Query::Given)
    }

    fn scan_vectors(&self, knn: &Knn, options: &SearchOptions) -> Result<Vec<Hit>> {
        let Some(dense) = knn.check(self.mapping())? else { return Ok(Vec::new()) };
        let (similarity, set) = (dense.similarity, options.instruction_set);
        let allowed = knn.filter.as_ref().map(|filter| Allowed::new(self, filter, set));
        let (allowed, target) = (allowed.transpose()?, Target::new(similarity, &knn.vector));
        let floor = knn.similarity.map_or(0.0, |limit| similarity.score_at_limit(limit));
        let mut best = Best::new(knn.k, floor);
        for (number, part) in self.parts.iter().enumerate() {
            let Some(column) = part.segment.dense(&knn.field) else { continue };
            crate::checkpoint()?;
            for row in 0..column.len {
                let address = column.address(&part.segment, row)?;
                let is_live = !part.deletions.contains(address);
                if allowed.as_ref().map_or(is_live, |allowed| allowed.contains(part, address)) {
                    let stored = column.vector(&part.segment.file, row)?;
                    let score = similarity.score(set.kernels().measure(&target, stored));
                    if score >= best.floor {
                        best.add(self, score, number, address)?;
                    }
                }
            }
        }
        best.finish(self)
    }
}
