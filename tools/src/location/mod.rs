//! Where an index is: in a folder, or behind a daemon's URL. Every command works on both.

mod remote;

use std::path::{Path, PathBuf};

use nostos_api::{Object, Params, Search};
use nostos_engine::replica::MEMBER_FOLDER;
use nostos_engine::{Effect, Index, IndexOptions, Mapping, Operation, Snapshot};

use crate::add::add;
use crate::input::Feed;
use crate::sync::sync;
use crate::{Error, Observer, Options, Result, Summary};
pub(crate) use remote::Remote;

/// An index, which need not exist yet.
pub struct Location(Place);

enum Place {
    Folder(PathBuf),
    Url(Remote),
}

/// What came of each operation of a write, or why it was refused.
pub(crate) type Effects = Vec<Result<Effect, String>>;

/// An index that is open for writing.
pub(crate) enum Writer<'a> {
    Folder(Index),
    Url(&'a Remote),
}

/// An index that is open for reading.
pub(crate) enum Reader<'a> {
    Folder(Box<Snapshot>),
    Url(&'a Remote),
}

impl Location {
    /// Reads a command's DIR: a folder, or a URL such as `http://127.0.0.1:9200/books`.
    pub fn parse(place: &Path) -> Result<Self> {
        let url = place.to_str().filter(|text| {
            text.split_once("://")
                .is_some_and(|(scheme, _)| scheme.bytes().all(|b| b.is_ascii_alphabetic()))
        });
        Ok(Self(match url {
            Some(url) => Place::Url(Remote::parse(url)?),
            // The index of this name, if there is one, is among the node's replicas.
            None if !place.exists() && place.with_file_name(MEMBER_FOLDER).exists() => {
                return Err(nostos_engine::Error::Replicated(place.to_owned()).into());
            }
            None => Place::Folder(place.to_owned()),
        }))
    }

    /// Whether a daemon does the work.
    pub fn is_remote(&self) -> bool {
        matches!(self.0, Place::Url(_))
    }

    /// Builds a new, fully merged index, as [`build`](crate::build()) does. A daemon serves it while
    /// it loads, and deletes it again after an error.
    pub fn build(&self, inputs: &[PathBuf], options: Options) -> Result<Summary> {
        let remote = match &self.0 {
            Place::Folder(folder) => return crate::build(folder, inputs, options),
            Place::Url(remote) => remote,
        };
        let feed = Feed::new(inputs, &options)?;
        remote.create(&feed.new_mapping()?)?;
        let built = add(&Writer::Url(remote), feed, None, options.observer).and_then(|summary| {
            self.compact(options.observer).map(|()| Summary { is_new: true, ..summary })
        });
        // The first error is the one to report.
        built.inspect_err(|_| drop(remote.send("DELETE", "", b"")))
    }

    /// Adds or replaces documents, in an index that is made if there is none. After an error, what
    /// was written stays.
    pub fn add(&self, inputs: &[PathBuf], options: Options) -> Result<Summary> {
        let mut feed = Feed::new(inputs, &options)?;
        let (writer, is_new) = self.open_or_create(feed.new_mapping()?)?;
        if !is_new {
            self.prepare_for_vectors(&writer, &mut feed, options.reading.first_id.is_some())?;
        }
        let summary = add(&writer, feed, None, options.observer);
        let closed = writer.close();
        summary.and_then(|summary| closed.map(|()| Summary { is_new, ..summary }))
    }

    /// Like [`Self::add`], but writes only what has changed, and removes what `inputs` no longer
    /// have.
    pub fn sync(&self, inputs: &[PathBuf], options: Options) -> Result<Summary> {
        let mut feed = Feed::new(inputs, &options)?;
        let (writer, is_new) = self.open_or_create(feed.new_mapping()?)?;
        // Sources are compared as text, and are stored with their vectors as numbers.
        feed.is_legible = true;
        self.prepare_for_vectors(&writer, &mut feed, true)?;
        if let Writer::Url(remote) = writer {
            remote.send("POST", "/_refresh", b"")?;
        }
        let summary = sync(self, &writer, feed, options.observer);
        let closed = writer.close();
        summary.and_then(|summary| closed.map(|()| Summary { is_new, ..summary }))
    }

    /// The index's fields and settings.
    pub fn mapping(&self) -> Result<Mapping> {
        match &self.0 {
            Place::Folder(folder) => Ok(Snapshot::open(folder)?.mapping().clone()),
            Place::Url(remote) => remote.mapping(),
        }
    }

    /// The index as it is now, or the daemon that has to be asked.
    pub(crate) fn reader(&self) -> Result<Reader<'_>> {
        match &self.0 {
            Place::Folder(folder) => Ok(Reader::Folder(Box::new(Snapshot::open(folder)?))),
            Place::Url(remote) => Ok(Reader::Url(remote)),
        }
    }

    /// Deletes documents, and says of each whether it was there.
    pub fn delete(&self, ids: &[String], observer: &dyn Observer) -> Result<Vec<bool>> {
        let operations: Vec<_> = ids.iter().map(|id| Operation::delete(id)).collect();
        let writer = self.open()?;
        let effects = writer.write(&operations, observer)?;
        writer.close()?;
        Ok(effects.into_iter().map(|effect| effect == Ok(Effect::Deleted)).collect())
    }

    /// Merges the index into one segment without deleted documents.
    pub fn compact(&self, observer: &dyn Observer) -> Result<()> {
        match self.open()? {
            Writer::Url(remote) => remote.send("POST", "/_forcemerge", b"").map(drop),
            Writer::Folder(index) => {
                index.compact(1, |done| observer.is_to_merge_on(done))?;
                Ok(index.close()?)
            }
        }
    }

    /// Hands every document to `take` as JSON Lines, in chunks of whole lines.
    pub fn export(&self, take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match &self.0 {
            Place::Folder(folder) => nostos_api::export(&Snapshot::open(folder)?, take),
            Place::Url(remote) => remote.export(take),
        }
    }

    /// The reply of `_search` to `body`.
    pub fn search(&self, body: &str) -> Result<Vec<u8>> {
        let folder = match &self.0 {
            Place::Folder(folder) => folder,
            Place::Url(remote) => return remote.send("POST", "/_search", body.as_bytes()),
        };
        let snapshot = Snapshot::open(folder)?;
        let search = Search::parse(snapshot.mapping(), &Params::default(), body.as_bytes())?;
        Ok(search.run(&folder.file_name().unwrap_or_default().to_string_lossy(), &snapshot)?.body)
    }

    /// The reply of `_inspect`.
    pub fn inspect(&self, term: Option<&str>) -> Result<Vec<u8>> {
        match &self.0 {
            Place::Folder(folder) => Ok(nostos_api::inspect(&Snapshot::open(folder)?, term)?.body),
            Place::Url(remote) => remote.inspect(term),
        }
    }

    /// Checks every byte, and returns the number of documents.
    pub fn verify(&self) -> Result<u64> {
        let snapshot = match &self.0 {
            Place::Folder(folder) => Snapshot::open(folder)?,
            Place::Url(remote) => return remote.verify(),
        };
        snapshot.verify()?;
        Ok(snapshot.len())
    }

    /// Gives an index that exists a field for the rows of `feed`. Their ids are their numbers, so
    /// unless it `may_replace` documents, the index has to be empty.
    fn prepare_for_vectors(
        &self,
        writer: &Writer,
        feed: &mut Feed,
        may_replace: bool,
    ) -> Result<()> {
        if !feed.has_vectors() {
            return Ok(());
        }
        let (mapping, reply) =
            (self.mapping()?, self.search(r#"{"size":0,"track_total_hits":true}"#)?);
        let mut total =
            Object::body(&reply)?.require("hits")?.object()?.require("total")?.object()?;
        if let (count @ 1_u64.., false) = (total.require("value")?.count()?, may_replace) {
            return Err(Error::Argument(format!(
                "a vector's id is its row's number, and the index has {count} documents; give \
                 --first-id: a number above their ids to add to them, or 0 to replace them"
            )));
        }
        feed.fit(&mapping)?;
        match (feed.vector_mappings(&mapping), writer) {
            (None, _) => Ok(()),
            (Some(more), Writer::Folder(index)) => Ok(index.put_mapping(&more).map(drop)?),
            (Some(more), Writer::Url(remote)) => {
                remote.send("PUT", "/_mapping", more.to_string().as_bytes()).map(drop)
            }
        }
    }

    fn open(&self) -> Result<Writer<'_>> {
        match &self.0 {
            Place::Url(remote) => Ok(Writer::Url(remote)),
            Place::Folder(folder) => match Index::open(folder, IndexOptions::default()) {
                Err(nostos_engine::Error::Locked(folder)) => Err(Error::InUse(folder)),
                opened => Ok(Writer::Folder(opened?)),
            },
        }
    }

    /// Also says whether the index is new.
    fn open_or_create(&self, mapping: Mapping) -> Result<(Writer<'_>, bool)> {
        match self.open() {
            Err(Error::Engine(nostos_engine::Error::NoIndex(folder))) => {
                Ok((Writer::Folder(Index::create(folder, mapping, IndexOptions::default())?), true))
            }
            Ok(Writer::Url(remote)) => match remote.create(&mapping) {
                Err(Error::Refused { kind, .. }) if kind == "resource_already_exists_exception" => {
                    Ok((Writer::Url(remote), false))
                }
                created => created.map(|()| (Writer::Url(remote), true)),
            },
            opened => Ok((opened?, false)),
        }
    }
}

impl Writer<'_> {
    /// Performs puts and deletes, in order and durably.
    pub fn write(&self, operations: &[Operation], observer: &dyn Observer) -> Result<Effects> {
        match self {
            Self::Url(remote) => remote.write(operations, observer),
            Self::Folder(index) => {
                let outcomes = index.write(operations)?.into_iter();
                Ok(outcomes
                    .map(|outcome| outcome.map(|o| o.effect).map_err(|e| e.to_string()))
                    .collect())
            }
        }
    }

    /// Makes what was written visible, and leaves a folder as well merged as a daemon would.
    fn close(self) -> Result<()> {
        match self {
            Self::Url(remote) => remote.send("POST", "/_refresh", b"").map(drop),
            Self::Folder(index) => {
                let maintained = index.maintain();
                Ok(index.close().and(maintained)?)
            }
        }
    }
}
