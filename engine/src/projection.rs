//! A frozen linear map, which shortens a field's vectors or makes vectors of its words.
//!
//! ```text
//! f32[rows][dims] | string term[rows], if it takes words
//! ```
//!
//! The file is named by its checksum, which the mapping holds, and never changes. A mapping keeps
//! the bytes in memory, so a manifest that is written to another folder brings the file with it.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::disk::{Disk, write_synced};
use crate::encoding::{Put, Reader};
use crate::{Error, InstructionSet, Result, Tokens};

pub(crate) const SUFFIX: &str = ".prj";

/// What a field's values are multiplied by before they are stored or searched for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Projection {
    method: String,
    /// The length of the vectors that it takes, or the number of terms that it knows.
    rows: usize,
    dims: usize,
    takes_words: bool,
    checksum: u32,
    #[serde(skip)]
    contents: Option<Arc<Contents>>,
}

struct Contents {
    bytes: Vec<u8>,
    /// Each term's row.
    terms: OnceLock<HashMap<Box<[u8]>, u32>>,
}

impl Projection {
    /// The most numbers that a matrix may have.
    pub const MAX_VALUES: usize = 1 << 25;

    /// `matrix` has a row of `dims` numbers for each element of a vector, or for each of `terms`.
    /// `method` says how it was found.
    pub fn new(method: &str, dims: usize, matrix: &[f32], terms: &[String]) -> Result<Self> {
        let rows = matrix.len() / dims.max(1);
        if !(1..=Self::MAX_VALUES).contains(&matrix.len())
            || matrix.len() != rows * dims
            || ![0, rows].contains(&terms.len())
            || !matrix.iter().all(|value| value.is_finite())
        {
            let most = Self::MAX_VALUES;
            return Err(Error::InvalidMapping(format!(
                "a projection needs whole rows of finite numbers, and at most {most} numbers"
            )));
        }
        let mut bytes: Vec<u8> = matrix.iter().flat_map(|value| value.to_le_bytes()).collect();
        terms.iter().for_each(|term| bytes.put_string(term.as_bytes()));
        let (method, checksum) = (method.to_owned(), crc32fast::hash(&bytes));
        let contents = Some(Arc::new(Contents { bytes, terms: OnceLock::new() }));
        Ok(Self { method, rows, dims, takes_words: !terms.is_empty(), checksum, contents })
    }

    /// How it was found.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The length of the vectors that it takes, or the number of terms that it knows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The length of the vectors that it makes.
    pub fn dims(&self) -> usize {
        self.dims
    }

    /// Each of a text's `rows` once, ascending, with 1 plus the logarithm of how often it came.
    pub fn weigh(rows: &mut [u32]) -> impl Iterator<Item = (u32, f32)> {
        rows.sort_unstable();
        rows.chunk_by(|a, b| a == b).map(|same| (same[0], 1.0 + (same.len() as f64).ln() as f32))
    }

    /// The matrix and the terms. A mapping that was sent by itself lacks them, and no index has such.
    fn parts(&self) -> (&[u8], &[u8]) {
        let parts = self.contents.as_ref().map(|all| all.bytes.split_at(4 * self.rows * self.dims));
        parts.unwrap_or_default()
    }

    pub(crate) fn takes_words(&self) -> bool {
        self.takes_words
    }

    pub(crate) fn of_vector(&self, vector: &[f32]) -> Vec<f32> {
        self.combine((0..).zip(vector.iter().copied()).collect())
    }

    /// Adds to `rows` those of the terms that it knows.
    pub(crate) fn look_up(&self, tokens: &Tokens, rows: &mut Vec<u32>) {
        let Some(contents) = &self.contents else { return };
        let terms = contents.terms.get_or_init(|| {
            let mut reader = Reader(self.parts().1);
            (0..self.rows as u32).map_while(|row| Some((reader.string()?.into(), row))).collect()
        });
        rows.extend(tokens.iter().filter_map(|(_, term)| terms.get(term.as_bytes())));
    }

    pub(crate) fn of_rows(&self, rows: &mut [u32]) -> Vec<f32> {
        self.combine(Self::weigh(rows).collect())
    }

    fn combine(&self, weights: Vec<(u32, f32)>) -> Vec<f32> {
        let mut sums = vec![0.0; self.dims];
        InstructionSet::selected().kernels().add_rows(self.parts().0, &weights, &mut sums);
        sums
    }

    pub(crate) fn checksum(&self) -> u32 {
        self.checksum
    }

    pub(crate) fn file_name(&self) -> String {
        format!("{:08x}{SUFFIX}", self.checksum)
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.contents.is_some()
    }

    pub(crate) fn load(&mut self, disk: &dyn Disk, path: &Path) -> Result<()> {
        let bytes = disk.read(path).map_err(Error::needed(path))?;
        if crc32fast::hash(&bytes) != self.checksum {
            return Err(Error::damaged(path, "it fails its checksum"));
        }
        if !(1..=bytes.len() / 4).contains(&self.rows.saturating_mul(self.dims)) {
            return Err(Error::damaged(path, "it does not fit its field"));
        }
        self.contents = Some(Arc::new(Contents { bytes, terms: OnceLock::new() }));
        Ok(())
    }

    /// Writes and syncs its file, unless `folder` has it. It gets its name only once it is whole.
    pub(crate) fn save(&self, disk: &dyn Disk, folder: &Path) -> Result<()> {
        let (name, names) = (self.file_name(), disk.list(folder).map_err(Error::io(folder))?);
        match &self.contents {
            _ if names.contains(&name) => Ok(()),
            Some(contents) => {
                let (next, path) = (folder.join(format!("next{SUFFIX}")), folder.join(name));
                write_synced(disk, &next, &contents.bytes)?;
                disk.rename(&next, &path).map_err(Error::io(&path))
            }
            None => Err(Error::InvalidMapping(format!("the projection {name} is not at hand"))),
        }
    }
}

impl PartialEq for Projection {
    fn eq(&self, other: &Self) -> bool {
        (self.rows, self.dims, self.checksum) == (other.rows, other.dims, other.checksum)
    }
}

impl fmt::Debug for Projection {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} from {} to {}", self.method, self.rows, self.dims)
    }
}
