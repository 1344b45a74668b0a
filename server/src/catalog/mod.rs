//! The indexes, by name: those of the data `folder` on a lone node, and else the cluster's.

mod aliases;
mod folder;
mod name;
mod report;
mod served;
mod view;

use std::io;
use std::path::Path;

use nostos_api::{Error, Result};
use nostos_engine::Mapping;

use crate::member::Member;
use crate::record::{ALIASES, Keeping, Record};
pub(crate) use aliases::{AliasChanges, Aliases, Removal};
pub(crate) use folder::Folder;
pub(crate) use name::check_name;
pub(crate) use report::{HEALTHS, Overview, Report, health_name};
pub(crate) use served::Served;
pub(crate) use view::View;

/// Its calls block, unless they say otherwise.
pub(crate) struct Catalog {
    pub aliases: Record<Aliases>,
    pub member: Option<Member>,
    folder: Folder,
}

impl Catalog {
    pub fn new(folder: Folder, member: Option<Member>, keeping: &Keeping) -> io::Result<Self> {
        Ok(Self { aliases: Record::open(keeping, ALIASES)?, member, folder })
    }

    /// The index, if it is at hand. This does not block.
    pub fn peek(&self, name: &str) -> Option<Served> {
        let Some(member) = &self.member else { return self.folder.peek(name).map(Served::Alone) };
        let index = member.cluster.meta().indexes.get(name)?.clone();
        Some(Served::Spread(member.clone(), index))
    }

    pub fn get(&self, name: &str) -> Result<Served> {
        match self.member {
            None => self.folder.get(name).map(Served::Alone),
            Some(_) => name::check_existing(name).and(self.peek(name).ok_or(Error::no_index(name))),
        }
    }

    /// Whether there is an index of this name, even one that cannot be opened.
    pub fn exists(&self, name: &str) -> bool {
        self.get(name).map_or_else(|error| error.status >= 500, |_| true)
    }

    /// The names that may be indexes.
    pub fn names(&self) -> Result<Vec<String>> {
        match &self.member {
            None => self.folder.names(),
            Some(member) => Ok(member.cluster.meta().indexes.keys().cloned().collect()),
        }
    }

    pub fn get_or_create(&self, name: &str) -> Result<Served> {
        match self.get(name) {
            Err(error) if error.status == 404 => match self.create(name, Mapping::default()) {
                // Another request may have come first.
                Err(error) => self.get(name).map_err(|_| error),
                Ok(()) => self.get(name),
            },
            found => found,
        }
    }

    pub fn create(&self, name: &str, mapping: Mapping) -> Result<()> {
        self.check_no_alias(name)?;
        let Some(member) = &self.member else { return self.folder.create(name, mapping) };
        self.check_vacant(name)?;
        member.wait(member.cluster.create_index(name, &mapping))
    }

    /// Refuses a name that a new index may not have, or that is taken.
    pub fn check_vacant(&self, name: &str) -> Result<()> {
        if self.peek(name).is_some() {
            return Err(Error::index_exists(name));
        }
        name::check_new(name)?;
        self.check_no_alias(name)?;
        self.folder.check_vacant(name)
    }

    /// Makes an index of the copy in `backup`. It appears when it is whole.
    pub fn restore(&self, name: &str, backup: &Path) -> Result<()> {
        self.check_vacant(name)?;
        self.folder.restore(name, backup)?;
        let Some(member) = &self.member else { return self.get(name).map(drop) };
        match member.wait(member.cluster.adopt_index(name)) {
            // After any other error the cluster may yet take it, if only at the next start.
            Err(error) if error.status < 500 => self.folder.delete(name).and(Err(error)),
            adopted => adopted,
        }
    }

    /// Deletes an index, even a damaged one.
    pub fn delete(&self, name: &str) -> Result<()> {
        match self.peek(name) {
            Some(Served::Spread(member, index)) => member.wait(member.cluster.delete_index(&index)),
            _ if self.member.is_some() => Err(Error::no_index(name)),
            _ => self.folder.delete(name),
        }?;
        self.aliases.update(|aliases| {
            aliases.remove_index(name);
            Ok(())
        })
    }

    /// Flushes and closes every index, so that the next start has no log to replay.
    pub fn close(&self) -> Result<()> {
        let left = self.member.iter().try_for_each(|member| member.wait(member.cluster.stop()));
        left.and(self.folder.close())
    }

    fn check_no_alias(&self, name: &str) -> Result<()> {
        if self.aliases.get().target(name).is_some() {
            let reason = format!("[{name}] is the name of an alias");
            return Err(Error::new(400, "invalid_index_name_exception", reason).in_index(name));
        }
        Ok(())
    }
}
