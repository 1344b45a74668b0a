//! Other names for indexes. An alias stands for exactly one index.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nostos_api::{Error, Result};
use nostos_engine::wildcard_matches;
use serde::{Deserialize, Serialize};

use super::{Catalog, check_name};

const MAX_ALIASES: usize = 10_000;

const INVALID: &str = "invalid_alias_name_exception";

/// The index of each alias.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Aliases(BTreeMap<String, String>);

/// Changes that take effect together.
#[derive(Default)]
pub(crate) struct AliasChanges {
    /// Aliases and their indexes.
    pub added: Vec<(String, String)>,
    pub removed: Vec<Removal>,
    pub deleted_indexes: BTreeSet<String>,
}

pub(crate) struct Removal {
    /// A name or a pattern.
    pub alias: String,
    pub indexes: Arc<BTreeSet<String>>,
    pub must_exist: Option<bool>,
}

impl Aliases {
    pub fn target(&self, alias: &str) -> Option<&str> {
        self.0.get(alias).map(String::as_str)
    }

    /// The aliases of an index.
    pub fn of<'a>(&'a self, index: &'a str) -> impl Iterator<Item = &'a str> {
        self.iter().filter(move |(_, target)| *target == index).map(|(alias, _)| alias)
    }

    /// Each alias with its index.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(alias, index)| (alias.as_str(), index.as_str()))
    }

    /// Refuses an alias that `index` could not be given.
    pub fn check_free(&self, alias: &str, index: &str) -> Result<()> {
        check_name(alias, INVALID)?;
        match self.target(alias) {
            Some(other) if other != index => Err(Error::argument(format!(
                "an alias stands for one index, and [{alias}] stands for [{other}]; \
                 remove it there in the same request to [_aliases]"
            ))),
            None if self.0.len() >= MAX_ALIASES => {
                Err(Error::validation(format!("{MAX_ALIASES} aliases exist, which is the limit")))
            }
            _ if alias == index => Err(taken(alias)),
            _ => Ok(()),
        }
    }

    pub(super) fn remove_index(&mut self, index: &str) {
        self.0.retain(|_, target| target != index);
    }

    /// Returns whether there was anything to remove.
    fn remove(&mut self, removal: &Removal, may_remove: &impl Fn(&str) -> bool) -> bool {
        let before = self.0.len();
        self.0.retain(|alias, index| {
            !(removal.indexes.contains(index)
                && wildcard_matches(&removal.alias, alias)
                && may_remove(alias))
        });
        self.0.len() < before
    }
}

impl Catalog {
    /// Makes all of the changes or none, and then deletes the indexes that they name.
    ///
    /// An alias hides an index of its name, so it takes the place of a deleted one without a gap.
    pub fn change_aliases(
        &self,
        changes: &AliasChanges,
        may_remove: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let AliasChanges { added, removed, deleted_indexes } = changes;
        let stays = |index: &str| !deleted_indexes.contains(index) && self.exists(index);
        self.aliases.update(|aliases| {
            for removal in removed {
                let is_alone = added.is_empty() && deleted_indexes.is_empty() && removed.len() == 1;
                if !aliases.remove(removal, &may_remove) && removal.must_exist.unwrap_or(is_alone) {
                    let reason = format!("aliases [{:.255}] missing", removal.alias);
                    return Err(Error::new(404, "aliases_not_found_exception", reason));
                }
            }
            deleted_indexes.iter().for_each(|index| aliases.remove_index(index));
            for (alias, index) in added {
                aliases.check_free(alias, index)?;
                if stays(alias) {
                    return Err(taken(alias));
                }
                if !stays(index) {
                    return Err(Error::no_index(index));
                }
                aliases.0.insert(alias.clone(), index.clone());
            }
            Ok(())
        })?;
        deleted_indexes.iter().try_for_each(|index| self.delete(index))
    }

    /// Refuses an alias that a new index of this name could not be given.
    pub fn check_alias(&self, alias: &str, index: &str) -> Result<()> {
        self.aliases.get().check_free(alias, index)?;
        if self.exists(alias) { Err(taken(alias)) } else { Ok(()) }
    }
}

fn taken(alias: &str) -> Error {
    Error::new(400, INVALID, format!("[{alias}] is the name of an index"))
}
