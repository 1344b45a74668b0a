//! Reads and writes documents in the catalog's indexes.

use nostos_api::{Error, Refresh, Result, Store};
use nostos_engine::{Action, Operation, Outcome, StoredDocument};

use super::Catalog;

impl Store for Catalog {
    fn write(
        &self,
        name: &str,
        operations: &[Operation],
        refresh: Refresh,
    ) -> Result<Vec<nostos_engine::Result<Outcome>>> {
        let only_deletes = operations.iter().all(|operation| operation.action == Action::Delete);
        let index = if only_deletes { self.get(name) } else { self.get_or_create(name) }?;
        let outcomes =
            index.write(operations).map_err(|error| Error::from(error).in_index(name))?;
        let refreshed = match refresh {
            Refresh::Later => Ok(()),
            Refresh::Now => index.refresh(),
            Refresh::Wait => index.wait_for_refresh(),
        };
        // Whatever the cause, the status must not tell the client that nothing was written.
        refreshed.map(|()| outcomes).map_err(|cause| {
            let reason = format!("the write is durable, but the refresh failed: {cause}");
            Error::new(500, "refresh_failed_engine_exception", reason).in_index(name)
        })
    }

    fn get(&self, name: &str, id: &str) -> Result<Option<StoredDocument>> {
        self.get(name)?.get(id).map_err(|error| Error::from(error).in_index(name))
    }
}
