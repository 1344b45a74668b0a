//! All rows: in memory up to a budget, and beyond it in a file without a name.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};

use crate::block::{Block, Row};
use crate::{Result, Watch, random, report};

/// A block stays in the processor's cache while it is multiplied.
const BLOCK_BYTES: usize = 1 << 20;
const BLOCK_ROWS: usize = 4096;

/// The iterative methods find their start on a sample, of this many rows for each dimension.
const SAMPLE_ROWS_PER_DIMENSION: usize = 64;
const MIN_SAMPLE_ROWS: usize = 16384;
/// A sample takes no more values than this, for itself and for its products.
const MAX_SAMPLE_VALUES: usize = 1 << 25;

/// The documents, as rows.
pub struct Matrix {
    /// The last is still being filled, and the spilled ones come before it.
    blocks: Vec<Block>,
    spare_bytes: usize,
    folder: PathBuf,
    spill: Option<File>,
    spilled: usize,
    len: usize,
    values: usize,
    sums: Vec<f64>,
    energy: f64,
    least: f32,
}

impl Matrix {
    /// A matrix of `width` columns, whose rows beyond `memory_bytes` go to a file in `folder`.
    pub fn new(width: usize, memory_bytes: usize, folder: &Path) -> Self {
        Self {
            blocks: vec![Block::default()],
            spare_bytes: memory_bytes,
            folder: folder.to_owned(),
            spill: None,
            spilled: 0,
            len: 0,
            values: 0,
            sums: vec![0.0; width],
            energy: 0.0,
            least: 0.0,
        }
    }

    /// Adds a row.
    pub fn push(&mut self, row: Row) -> Result<()> {
        assert!(row.columns.is_some() || row.values.len() == self.width());
        let last = self.blocks.len() - 1;
        let open = &mut self.blocks[last];
        if open.bytes() >= BLOCK_BYTES || open.len() == BLOCK_ROWS {
            let full = std::mem::take(open);
            self.keep(full)?;
        }
        let last = self.blocks.len() - 1;
        let open = &mut self.blocks[last];
        open.push(row);
        self.energy += open.energies[open.len() - 1];
        for (column, value) in row.entries() {
            self.sums[column] += f64::from(value);
            self.least = if value < self.least { value } else { self.least };
        }
        self.len += 1;
        self.values += row.values.len();
        Ok(())
    }

    fn keep(&mut self, full: Block) -> Result<()> {
        self.spare_bytes = self.spare_bytes.saturating_sub(full.bytes());
        if self.spare_bytes > 0 {
            // The copy has no spare capacity.
            self.blocks.insert(self.blocks.len() - 1, full.clone());
            return Ok(());
        }
        let file = match &mut self.spill {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        self.spilled += 1;
        Ok(full.write(file)?)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.sums.len()
    }

    pub(crate) fn is_sparse(&self) -> bool {
        self.values < self.len * self.width()
    }

    /// The smallest value, if that is negative.
    pub(crate) fn least(&self) -> f32 {
        self.least
    }

    pub(crate) fn mean(&self) -> Vec<f32> {
        self.sums.iter().map(|sum| (sum / self.len as f64) as f32).collect()
    }

    /// The sum of the rows' squared lengths.
    pub(crate) fn energy(&self) -> f64 {
        self.energy
    }

    /// The sum of the rows' squared distances from their mean.
    pub(crate) fn variance(&self) -> f64 {
        self.energy - self.sums.iter().map(|sum| sum * sum).sum::<f64>() / self.len as f64
    }

    /// Shows `visit` every block in order, and tells `watch` the share of the rows that is done.
    pub(crate) fn scan(
        &self,
        stage: &'static str,
        watch: Watch,
        visit: &mut dyn FnMut(&Block),
    ) -> Result<()> {
        let mut done = 0;
        let mut visit = |block: &Block| {
            visit(block);
            done += block.len();
            report(watch, stage, done as f64 / self.len as f64)
        };
        let (held, open) = self.blocks.split_at(self.blocks.len() - 1);
        held.iter().try_for_each(&mut visit)?;
        if let Some(mut file) = self.spill.as_ref() {
            let mut block = Block::default();
            file.rewind()?;
            for _ in 0..self.spilled {
                block.read(file)?;
                visit(&block)?;
            }
        }
        open.iter().try_for_each(visit)
    }

    /// Up to `count` rows, each as likely as any other, and their numbers.
    pub(crate) fn choose(&self, count: usize, watch: Watch) -> Result<(Block, Vec<usize>)> {
        let (mut chosen, mut numbers, mut random) = (Block::default(), Vec::new(), random());
        let mut next = 0;
        self.scan("sampling", watch, &mut |block| {
            for row in block.rows() {
                if random.usize(..self.len - next) < count - numbers.len() {
                    chosen.push(row);
                    numbers.push(next);
                }
                next += 1;
            }
        })?;
        Ok((chosen, numbers))
    }

    /// Enough rows to learn `dims` directions from, in bounded memory.
    pub(crate) fn sample(&self, dims: usize, watch: Watch) -> Result<Block> {
        let wanted = MIN_SAMPLE_ROWS.max(SAMPLE_ROWS_PER_DIMENSION * dims);
        Ok(self.choose(wanted.min(self.rows_in(MAX_SAMPLE_VALUES, dims)).max(dims), watch)?.0)
    }

    /// How many average rows have `values` values, if each has `more` besides its own.
    pub(crate) fn rows_in(&self, values: usize, more: usize) -> usize {
        values / (self.values.div_ceil(self.len) + more)
    }
}
