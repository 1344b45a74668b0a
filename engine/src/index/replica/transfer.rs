//! Moves the flushed files of a replica to another place, piece by piece.
//!
//! A download names each file by its checksum and length, and verifies it before it gets that name.
//! So one that is begun again, even with a later offer or after a crash, fetches only what it lacks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Replica;
use crate::build::Staging;
use crate::disk::{Appender, Contents, Disk, remove_if_present, write_synced};
use crate::log::{Log, Position, Recovered};
use crate::manifest::{MANIFEST, Manifest, deletions_name, segment_name};
use crate::segment::PagedFile;
use crate::{Error, Result};

/// The file that is arriving.
const PARTIAL: &str = "partial";

/// A replica's files as of one flush. They stay readable when merges remove them.
pub struct Offer {
    /// What a [`Download`] needs to know.
    pub listing: Listing,
    /// The last entry in them.
    pub position: Position,
    /// What is attached to that entry.
    pub group: Value,
    files: Vec<Contents>,
}

/// The manifest of an [`Offer`], and the length of each file that it names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    manifest: Vec<u8>,
    lengths: Vec<u64>,
}

impl Replica {
    /// The files of the last flush.
    pub fn offer(&self) -> Result<Offer> {
        let store = &self.0.0;
        let (_open, flushed) = (store.enter()?, store.flushed.lock());
        let (manifest, open) = (&flushed.manifest, |name| {
            let path = store.folder.join(name);
            store.disk().map(&path).map_err(Error::needed(&path))
        });
        let files = manifest.files().map(open).collect::<Result<Vec<_>>>()?;
        let lengths = files.iter().map(|file| file.len() as u64).collect();
        Ok(Offer {
            listing: Listing { manifest: manifest.encode(), lengths },
            position: manifest.applied,
            group: manifest.group.clone().into(),
            files,
        })
    }
}

impl Offer {
    /// Up to `most` bytes of a file, from `offset` on. The receiver verifies them.
    pub fn read(&self, file: usize, offset: u64, most: usize) -> Option<Vec<u8>> {
        let file = self.files.get(file)?;
        let rest = file.get(usize::try_from(offset).ok()?..)?;
        let piece = rest[..rest.len().min(most)].to_vec();
        file.release();
        Some(piece)
    }
}

/// One file of a listing.
#[derive(Clone, Copy, PartialEq)]
struct Wanted {
    is_segment: bool,
    checksum: u32,
    len: u64,
}

impl Wanted {
    fn name(self) -> String {
        let kind = if self.is_segment { "seg" } else { "del" };
        format!("{:08x}-{}.{kind}", self.checksum, self.len)
    }
}

/// Receives an [`Offer`] into a folder of its own, which the caller removes afterwards.
pub struct Download {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    manifest: Manifest,
    /// In the order of the listing, each with whether it is here.
    files: Vec<(Wanted, bool)>,
    /// The file that is arriving, and how much of it has.
    partial: Option<(Wanted, Box<dyn Appender>, u64)>,
}

impl Download {
    /// Starts in `folder`, with what is there and what an `earlier` download had begun.
    pub fn new(
        disk: Arc<dyn Disk>,
        folder: &Path,
        listing: &Listing,
        earlier: Option<Self>,
    ) -> Result<Self> {
        let manifest = Manifest::decode(&folder.join(MANIFEST), &listing.manifest)?;
        let checksums = manifest.segments.iter().flat_map(|entry| {
            let deletions = entry.deletions.map(|entry| (false, entry.checksum));
            deletions.into_iter().chain([(true, entry.fingerprint)])
        });
        let projections: Vec<_> =
            manifest.mapping.projections().map(|own| own.checksum()).collect();
        let checksums = checksums.chain(projections.into_iter().map(|checksum| (false, checksum)));
        if checksums.clone().count() != listing.lengths.len() {
            return Err(Error::damaged(folder, "the offer does not fit its manifest"));
        }
        disk.create_folder(folder).map_err(Error::io(folder))?;
        let present = disk.list(folder).map_err(Error::io(folder))?;
        let files = checksums.zip(&listing.lengths).map(|((is_segment, checksum), &len)| {
            let wanted = Wanted { is_segment, checksum, len };
            (wanted, present.contains(&wanted.name()))
        });
        let files: Vec<_> = files.collect();
        let is_wanted = |name: &String| files.iter().any(|(file, _)| file.name() == *name);
        for name in present.iter().filter(|name| *name != PARTIAL && !is_wanted(name)) {
            remove_if_present(&*disk, &folder.join(name))?;
        }
        let partial = earlier.and_then(|earlier| earlier.partial);
        let partial = partial.filter(|(file, ..)| files.contains(&(*file, false)));
        Ok(Self { disk, folder: folder.to_owned(), manifest, files, partial })
    }

    /// The offer's position, and what is attached to it.
    pub fn origin(&self) -> (Position, Value) {
        (self.manifest.applied, self.manifest.group.clone().into())
    }

    /// The file and the offset to read next, until all is here.
    pub fn next(&self) -> Option<(usize, u64)> {
        let is_begun = |file| self.partial.as_ref().is_none_or(|(begun, ..)| *begun == file);
        let number = self.files.iter().position(|&(file, is_here)| !is_here && is_begun(file))?;
        Some((number, self.partial.as_ref().map_or(0, |(.., len)| *len)))
    }

    /// Takes the bytes that [`next`](Self::next) asked for.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if they complete a file that fails its checksums. That file starts anew.
    pub fn write(&mut self, piece: &[u8]) -> Result<()> {
        let Some((number, offset)) = self.next() else { return Ok(()) };
        let (wanted, path) = (self.files[number].0, self.folder.join(PARTIAL));
        let mut file = match self.partial.take() {
            Some((_, file, _)) => file,
            None => {
                remove_if_present(&*self.disk, &path)?;
                self.disk.create(&path).map_err(Error::io(&path))?
            }
        };
        file.append(piece).map_err(Error::io(&path))?;
        let len = offset + piece.len() as u64;
        if len < wanted.len && !piece.is_empty() {
            self.partial = Some((wanted, file, len));
            return Ok(());
        }
        file.sync().map_err(Error::io(&path))?;
        let checksum = match wanted.is_segment {
            true => {
                let file = PagedFile::open(&*self.disk, &path)?;
                file.verify().map(|()| file.fingerprint())?
            }
            false => crc32fast::hash(&self.disk.read(&path).map_err(Error::io(&path))?),
        };
        if (checksum, len) != (wanted.checksum, wanted.len) {
            return Err(Error::damaged(&path, "it is not the file that the manifest names"));
        }
        self.disk.rename(&path, &self.folder.join(wanted.name())).map_err(Error::io(&path))?;
        self.files.iter_mut().for_each(|(file, is_here)| *is_here |= *file == wanted);
        Ok(())
    }

    /// Replaces the documents of the closed replica in `folder`, atomically. Its log stays, and
    /// has to reach back to the offer's position, unless it ends before that.
    pub fn install(self, folder: &Path) -> Result<()> {
        let (disk, first) = (self.disk.clone(), Manifest::read(&*self.disk, folder)?.next_file);
        self.move_to(folder, first)?.replace(&*disk, folder)
    }

    /// Whether the log in `folder` could go on from the offer's position.
    pub fn fits_log(&self, folder: &Path) -> bool {
        let position = self.manifest.applied;
        position.index > 0 && Recovered::find(&*self.disk, folder, position).is_ok()
    }

    /// Makes one ordinary index in `folder` of the downloads of all the columns of an index, with
    /// `mapping`, which includes theirs.
    pub fn combine(columns: Vec<Self>, mapping: crate::Mapping, folder: &Path) -> Result<()> {
        let disk = columns.first().ok_or_else(|| Error::NoIndex(folder.to_owned()))?.disk.clone();
        let (staging, mut whole) = (Staging::create(disk.clone(), folder)?, None::<Manifest>);
        for column in columns {
            let first = whole.as_ref().map_or(1, |whole| whole.next_file);
            let mut manifest = column.move_to(&staging.path, first)?;
            if let Some(earlier) = whole.take() {
                manifest.segments.extend(earlier.segments);
                manifest.next_seq_no = manifest.next_seq_no.max(earlier.next_seq_no);
            }
            whole = Some(manifest);
        }
        let whole = whole.expect("there is a column");
        let mapping = Arc::unwrap_or_clone(Arc::new(mapping).with_matrices(&whole.mapping));
        let whole = Manifest { group: None, mapping, ..whole };
        Log::create(disk.clone(), &staging.path, whole.applied)?;
        whole.replace(&*disk, &staging.path)?;
        staging.publish()
    }

    /// Moves the files to `folder`, with numbers from `first` on, and returns their manifest.
    fn move_to(self, folder: &Path, first: u64) -> Result<Manifest> {
        let Self { disk, mut manifest, .. } = self;
        let mut sources = self.files.iter().map(|(file, _)| self.folder.join(file.name()));
        let mut source = || sources.next().expect("each file of the manifest is listed");
        manifest.next_file = first;
        for entry in &mut manifest.segments {
            (entry.number, manifest.next_file) = (manifest.next_file, manifest.next_file + 2);
            // Two segments may have the same deletions, so these are copied.
            if let Some(deletions) = &mut entry.deletions {
                let (from, number) = (source(), entry.number + 1);
                let bytes = disk.read(&from).map_err(Error::io(&from))?;
                write_synced(&*disk, &folder.join(deletions_name(number)), &bytes)?;
                deletions.number = number;
            }
            let from = source();
            disk.rename(&from, &folder.join(segment_name(entry.number)))
                .map_err(Error::io(&from))?;
        }
        manifest.mapping.projections_mut().try_for_each(|own| own.load(&*disk, &source()))?;
        Ok(manifest)
    }
}
