//! The indexes as one request sees them: through its key, and through the aliases of one moment.
//!
//! A name is checked against the key before it is looked up, so a refusal does not tell whether
//! the index exists.

use std::collections::BTreeSet;
use std::sync::Arc;

use nostos_api::{Error, Json, Object, Refresh, Result, Store};
use nostos_engine::{Action, Operation, Outcome, StoredDocument, wildcard_matches};

use super::{Key, Role, forbidden};
use crate::catalog::{Aliases, Served};
use crate::node::Node;

/// The most names and patterns in one list.
const MAX_NAMES: usize = 1024;

#[derive(Clone)]
pub(crate) struct Scope {
    node: Arc<Node>,
    /// `None` where no key is needed.
    pub key: Option<Arc<Key>>,
    /// What the request does to its indexes.
    role: Role,
    pub aliases: Arc<Aliases>,
}

/// What becomes of names that find no index.
#[derive(Clone, Copy)]
pub(crate) struct Selection {
    pub skips_missing: bool,
    pub may_be_empty: bool,
}

impl Default for Selection {
    fn default() -> Self {
        Self { skips_missing: false, may_be_empty: true }
    }
}

impl Selection {
    pub const PARAMS: [&str; 3] = ["allow_no_indices", "expand_wildcards", "ignore_unavailable"];

    pub fn parse(options: &mut Object) -> Result<Self> {
        Self::default().overridden(options)
    }

    pub fn overridden(self, options: &mut Object) -> Result<Self> {
        Ok(Self {
            skips_missing: options
                .get("ignore_unavailable", Json::flag)?
                .unwrap_or(self.skips_missing),
            may_be_empty: options.get("allow_no_indices", Json::flag)?.unwrap_or(self.may_be_empty),
        })
    }

    /// The indexes of `names`, a list of names and of patterns, which exclude if they start with
    /// `-`. An empty list is every index. `find` is given each, and returns its indexes.
    pub fn apply(
        self,
        names: &str,
        mut find: impl FnMut(&str) -> Result<Vec<String>>,
    ) -> Result<BTreeSet<String>> {
        if names.split(',').count() > MAX_NAMES {
            return Err(Error::argument(format!("a list may have at most {MAX_NAMES} names")));
        }
        let mut chosen = BTreeSet::<String>::new();
        for name in (if matches!(names, "" | "_all") { "*" } else { names }).split(',') {
            if let Some(excluded) = name.strip_prefix('-').filter(|_| name != names) {
                chosen.retain(|index| !wildcard_matches(excluded, index));
                continue;
            }
            let found = find(name)?;
            if found.is_empty() && !self.skips_missing && !name.contains('*') {
                return Err(Error::no_index(name));
            }
            chosen.extend(found);
        }
        if chosen.is_empty() && !self.may_be_empty {
            Err(Error::no_index(names))
        } else {
            Ok(chosen)
        }
    }
}

impl Scope {
    pub fn new(node: Arc<Node>, key: Option<Arc<Key>>, role: Role) -> Self {
        Self { aliases: node.catalog.aliases.get(), node, key, role }
    }

    /// This scope, with the aliases as they are now.
    pub fn renewed(&self) -> Self {
        Self::new(self.node.clone(), self.key.clone(), self.role)
    }

    /// The id of the key, which is empty without one.
    pub fn owner(&self) -> &str {
        self.key.as_ref().map_or("", |key| &key.id)
    }

    /// Whether the key covers this very name.
    pub fn covers(&self, name: &str) -> bool {
        self.key.as_ref().is_none_or(|key| key.covers(name))
    }

    /// A key for an alias searches and writes the index behind it, but does not administer it.
    pub fn allows(&self, index: &str) -> bool {
        self.covers(index)
            || self.role < Role::Admin && self.aliases.of(index).any(|alias| self.covers(alias))
    }

    /// Refuses a name that the key does not cover itself.
    pub fn check_name(&self, name: &str) -> Result<()> {
        if self.covers(name) { Ok(()) } else { Err(refusal(name)) }
    }

    /// The index that an index's or alias's name stands for, if the key allows it.
    pub fn target<'a>(&'a self, name: &'a str) -> Result<&'a str> {
        let index = self.aliases.target(name).unwrap_or(name);
        if self.allows(index) { Ok(index) } else { Err(refusal(name)) }
    }

    /// The indexes that a list of names and patterns stands for, damaged ones too. This blocks.
    pub fn select(&self, names: &str, selection: Selection) -> Result<BTreeSet<String>> {
        let catalog = &self.node.catalog;
        let folders = if is_plain(names) { Vec::new() } else { catalog.names()? };
        selection.apply(names, |name| {
            let mut found = Vec::new();
            if name.contains('*') {
                let all =
                    folders.iter().map(|index| (&**index, &**index)).chain(self.aliases.iter());
                let matching = all.filter(|(known, _)| wildcard_matches(name, known));
                found.extend(matching.map(|(_, index)| index).filter(|index| self.allows(index)));
            } else {
                found.push(self.target(name)?);
            }
            Ok(found.into_iter().filter(|index| catalog.exists(index)).map(str::to_owned).collect())
        })
    }

    /// The indexes that `names` stands for, each with its name.
    pub async fn open(
        &self,
        names: &str,
        selection: impl FnOnce() -> Result<Selection>,
    ) -> Result<Vec<(String, Served)>> {
        if is_plain(names) {
            let name = self.target(names)?;
            if let Some(index) = self.node.catalog.peek(name) {
                return Ok(vec![(name.to_owned(), index)]);
            }
        }
        let (mut scope, names, selection) = (self.clone(), names.to_owned(), selection()?);
        let open = move || loop {
            let open = |name: String| scope.node.catalog.get(&name).map(|index| (name, index));
            let opened: Result<Vec<_>> =
                scope.select(&names, selection).and_then(|all| all.into_iter().map(open).collect());
            // The alias may have moved on from an index that was then deleted.
            let latest = scope.node.catalog.aliases.get();
            if opened.as_ref().is_ok_and(|all| !all.is_empty())
                || Arc::ptr_eq(&latest, &scope.aliases)
            {
                return opened;
            }
            scope.aliases = latest;
        };
        self.node.blocking(open).await
    }

    /// The one index that `names` stands for, with its name, or `None` if `selection` allows that.
    pub async fn single(
        &self,
        names: &str,
        selection: impl FnOnce() -> Result<Selection>,
    ) -> Result<Option<(String, Served)>> {
        let mut found = self.open(names, selection).await?;
        if found.len() > 1 {
            let first: Vec<_> = found.iter().take(3).map(|(name, _)| name.as_str()).collect();
            return Err(Error::argument(format!(
                "this request reads one index, and [{names:.200}] stands for {}, such as [{}]",
                found.len(),
                first.join(", ")
            )));
        }
        Ok(found.pop())
    }

    /// Like [`Self::single`], where there has to be an index.
    pub async fn index(&self, names: &str) -> Result<(String, Served)> {
        let found = self.single(names, || Ok(Selection::default())).await?;
        found.ok_or_else(|| Error::no_index(names))
    }
}

impl Store for Scope {
    fn behind_alias(&self, name: &str) -> Option<&str> {
        self.aliases.target(name).filter(|index| self.allows(index))
    }

    fn write(
        &self,
        name: &str,
        operations: &[Operation],
        refresh: Refresh,
    ) -> Result<Vec<Result<Outcome>>> {
        let (name, catalog) = (self.target(name)?, &self.node.catalog);
        // A write through an alias must not bring back an index that was deleted meanwhile.
        let creates = operations.iter().any(|operation| operation.action != Action::Delete)
            && self.aliases.of(name).next().is_none();
        let index = if creates { catalog.get_or_create(name) } else { catalog.get(name) }?;
        index.write(operations, refresh).map_err(|error| error.in_index(name))
    }

    fn get(&self, name: &str, id: &str) -> Result<Option<StoredDocument>> {
        let name = self.target(name)?;
        self.node.catalog.get(name)?.get(id).map_err(|error| error.in_index(name))
    }
}

/// Whether this is one name, and no list or pattern.
fn is_plain(names: &str) -> bool {
    !matches!(names, "" | "_all") && !names.contains([',', '*'])
}

fn refusal(name: &str) -> Error {
    forbidden(format!("the key does not allow this for [{name:.255}]"))
}
