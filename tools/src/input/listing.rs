//! Turns the inputs that a user names into the files that are read.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::format::{plain_name, starts_with};
use super::{Format, compressed, source};
use crate::{Error, Options, Result};

/// Folders that hold a site's tools, or second copies of its pages.
const SIDE_FOLDERS: [&str; 3] = ["node_modules", "_sources", "_static"];

/// A file to read.
pub(super) struct Entry {
    pub path: PathBuf,
    /// How many of the path's components are no part of its [`Self::name`].
    root_len: usize,
    /// What `--format` or the extension says.
    pub format: Option<Format>,
    /// Its size, unless it is a stream.
    pub bytes: Option<u64>,
    /// Whether it was found in a folder, so that its failure does not stop the load.
    pub is_found: bool,
}

impl Entry {
    /// A page's `path`. Bytes that are not UTF-8 are written as `%XX`, so that names stay distinct.
    pub fn name(&self) -> String {
        let parts = self.path.components().skip(self.root_len);
        let path: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
        let mut name = String::new();
        for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
            name.push_str(chunk.valid());
            name.extend(
                chunk.invalid().iter().map(|&byte| percent_encoding::percent_encode_byte(byte)),
            );
        }
        name
    }

    pub fn is_page(&self) -> bool {
        self.format.is_some_and(Format::is_page)
    }

    pub fn is_vectors(&self) -> bool {
        self.format.is_some_and(Format::is_vectors)
    }
}

/// All files of `inputs`, those of a folder in the order of their paths.
pub(super) fn list(inputs: &[PathBuf], options: &Options) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for path in inputs {
        if !source::is_standard_input(path) && path.is_dir() {
            // Two folders may each have an index.html.
            let root_len = if inputs.len() == 1 { path.components().count() } else { 0 };
            entries.extend(list_folder(path, root_len, options).map_err(Error::input(path))?);
        } else {
            let bytes = source::size(path).map_err(Error::input(path))?;
            let format = options.reading.format.or(Format::of_name(path));
            entries.push(Entry { path: path.clone(), root_len: 0, format, bytes, is_found: false });
        }
    }
    Ok(entries)
}

fn list_folder(root: &Path, root_len: usize, options: &Options) -> io::Result<Vec<Entry>> {
    let is_wanted = |found: &walkdir::DirEntry| {
        let name = found.file_name().to_string_lossy();
        let path = found.path().strip_prefix(root).unwrap_or(found.path());
        let mut excluded = options.reading.exclude.iter();
        !name.starts_with('.')
            && !SIDE_FOLDERS.contains(&&*name)
            && !excluded.any(|glob| glob.matches(&name) || glob.matches_path(path))
    };
    let (mut entries, mut skipped) = (Vec::new(), BTreeMap::<String, u64>::new());
    let walk = WalkDir::new(root).min_depth(1).sort_by_file_name();
    for found in walk.into_iter().filter_entry(is_wanted) {
        let found = found.map_err(io::Error::other)?;
        if found.file_type().is_file() {
            let (bytes, path) = (Some(found.metadata()?.len()), found.into_path());
            let format = options.reading.format.or(Format::of_name(&path));
            entries.push(Entry { path, root_len, format, bytes, is_found: true });
        } else if !found.file_type().is_dir() {
            // A link may lead out of the folder, to a file that was never meant to be published.
            *skipped.entry("links or special files".into()).or_default() += 1;
        }
    }
    for entry in remove_unread(root, &mut entries, options.reading.format.is_some()) {
        let name = plain_name(&entry.path);
        let kind = name.rfind('.').map_or("without an extension", |dot| &name[dot..]);
        *skipped.entry(kind.to_owned()).or_default() += 1;
    }
    let mut skipped: Vec<_> = skipped.into_iter().collect();
    skipped.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let kinds = skipped.iter().take(8).map(|(kind, count)| format!("{count} {kind}"));
    let kinds = kinds.chain((skipped.len() > 8).then(|| "others".into())).collect::<Vec<_>>();
    if !kinds.is_empty() {
        options.observer.note(&format!("{}: files not read: {}", root.display(), kinds.join(", ")));
    }
    if entries.is_empty() {
        return Err(io::Error::other("the folder has no file of a known format; see --format"));
    }
    Ok(entries)
}

/// Takes out the files that hold no documents.
fn remove_unread(root: &Path, entries: &mut Vec<Entry>, wants_vectors: bool) -> Vec<Entry> {
    let is_top = |entry: &Entry, name: &str| {
        entry.path.parent() == Some(root) && plain_name(&entry.path) == name
    };
    let has = |name| entries.iter().any(|entry| is_top(entry, name));
    let is_beir = has("corpus.jsonl") && has("queries.jsonl");
    let is_site = entries.iter().filter(|entry| entry.is_page()).any(|entry| {
        let name = plain_name(&entry.path);
        !name.starts_with("readme") && !name.starts_with("licen")
    });
    let is_unread = |entry: &mut Entry| match entry.format {
        _ if is_beir => !is_top(entry, "corpus.jsonl"),
        // Among pages, these are settings and the data of scripts.
        Some(Format::Json) => is_site,
        // Beside a collection's vectors lie those of its queries, and its answers.
        Some(Format::Npy | Format::Fvecs) => !wants_vectors,
        Some(_) => false,
        None => is_site || !is_trec(&entry.path),
    };
    entries.extract_if(.., is_unread).collect()
}

/// The files of TREC collections have names such as `la010189`.
fn is_trec(path: &Path) -> bool {
    let mut head = Vec::new();
    let file = std::fs::File::open(path).and_then(compressed::decompress);
    // The reader will report a file that cannot be read.
    file.and_then(|file| file.take(256).read_to_end(&mut head)).is_err()
        || starts_with(head.trim_ascii_start(), "<doc>")
}
