//! Checks stored codes by making them again, from the stored mean, centroids and basis.

use super::super::codes::{Codes, Section, width};
use super::super::{Rows, floats};
use super::basis::Basis;
use super::encoder::Encoder;
use super::points::Points;
use super::{Placer, encode_rows};
use crate::segment::{Extent, PagedFile};
use crate::{InstructionSet, Result};

impl Codes {
    /// Whether these are the codes of their `rows`, so that their bounds hold.
    pub(in crate::segment::dense) fn are_sound(
        &self,
        file: &PagedFile,
        rows: &mut Rows,
    ) -> Result<bool> {
        let (kernels, width) = (InstructionSet::selected().kernels(), width(rows.dims));
        let basis = Basis {
            matrix: self.read(file, Section::Basis)?.to_vec(),
            steps: floats(self.read(file, Section::Steps)?).collect(),
        };
        let (is_orthonormal, mut are_same, mut next) =
            (basis.is_orthonormal(kernels, width), true, [0; 5]);
        let centroids = Points::from_blocks(width, self.read(file, Section::Centroids)?);
        let mut encoder =
            Encoder::new(kernels, rows.similarity, self.shape, centroids, basis, self.rows.len());
        let mut placer = Placer::new(kernels, floats(self.read(file, Section::Mean)?).collect());
        let mut compare = |section: Section, bytes: &[u8]| {
            let (whole, done) = (self.extent(section), &mut next[section as usize]);
            let part = Extent::new(whole.start + *done, bytes.len() as u64);
            *done += part.len;
            are_same &= *done <= whole.len && file.read(part)? == bytes;
            if section != Section::Records {
                file.release();
            }
            Ok(())
        };
        let range = self.rows.start as usize..self.rows.end as usize;
        let (_, blocks) = encode_rows(rows, range, &mut placer, &mut encoder, None, &mut compare)?;
        Ok(is_orthonormal && are_same && blocks == self.shape.blocks)
    }
}
