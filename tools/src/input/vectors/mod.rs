//! Files of dense vectors, in which each row is a document or a topic.

mod npy;

use std::io::{self, BufRead, BufReader, Read};

use nostos_engine::{DenseVector, Error, Result};

use super::window::READ_BYTES;
use super::{Block, Cutter, Format, Shape};
pub(super) use npy::MAGIC as NPY_MAGIC;

/// Reads one row after another.
pub(crate) struct Vectors<R> {
    source: BufReader<R>,
    /// For NumPy's format, the array that is being read.
    array: Option<npy::Array>,
    /// The rows so far, and the length of the last.
    count: u64,
    dims: usize,
    bytes: Vec<u8>,
}

impl<R: Read> Vectors<R> {
    pub fn new(source: R, format: Format) -> Self {
        let source = BufReader::with_capacity(READ_BYTES, source);
        let array = (format == Format::Npy).then(npy::Array::default);
        Self { source, array, count: 0, dims: 0, bytes: Vec::new() }
    }

    /// Replaces `row` by the next. False at the end.
    pub fn next(&mut self, row: &mut Vec<f32>) -> io::Result<bool> {
        row.clear();
        let has_row = match &mut self.array {
            Some(array) => array.next(&mut self.source, &mut self.bytes, row),
            None => self.next_fvec(row),
        };
        self.count += 1;
        has_row.map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => {
                io::Error::other(format!("the file is cut short, at vector {}", self.count))
            }
            _ => cause,
        })
    }

    /// A row of `.fvecs` is its length and its values, each in four bytes, the lowest first.
    fn next_fvec(&mut self, row: &mut Vec<f32>) -> io::Result<bool> {
        if self.source.fill_buf()?.is_empty() {
            return Ok(false);
        }
        let mut head = [0; 4];
        self.source.read_exact(&mut head)?;
        let (dims, number) = (u32::from_le_bytes(head) as usize, self.count + 1);
        if !(1..=DenseVector::MAX_DIMS).contains(&dims) || ![0, dims].contains(&self.dims) {
            let wanted = match self.dims {
                0 => format!("1 to {}", DenseVector::MAX_DIMS),
                earlier => earlier.to_string(),
            };
            return Err(io::Error::other(format!(
                "vector {number} claims {dims} dimensions, not {wanted}; is this an .fvecs file?"
            )));
        }
        self.dims = dims;
        self.bytes.resize(4 * dims, 0);
        self.source.read_exact(&mut self.bytes)?;
        row.extend(floats(&self.bytes));
        Ok(true)
    }
}

fn floats(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value))
}

impl<R: Read + Send> Cutter for Vectors<R> {
    fn cut(&mut self, block: &mut Block) -> io::Result<bool> {
        block.start(Shape::Vector);
        let mut row = Vec::new();
        while block.bytes.len() < READ_BYTES && self.next(&mut row)? {
            let start = block.bytes.len();
            block.bytes.extend(row.iter().flat_map(|value| value.to_le_bytes()));
            block.records.push((self.count, start..block.bytes.len()));
        }
        Ok(!block.is_empty())
    }
}

/// How rows become documents.
pub(super) struct Rendering {
    /// The name of their field, as JSON.
    pub key: String,
    /// Whether they are arrays of numbers. If not, they are in base64, which is far quicker.
    pub is_legible: bool,
}

impl Rendering {
    /// Writes the member of a row.
    pub fn write(&self, record: &[u8], json: &mut Vec<u8>) -> Result<()> {
        let row: Vec<f32> = floats(record).collect();
        json.extend(self.key.bytes().chain([b':']));
        if !self.is_legible {
            json.extend([&b"\""[..], DenseVector::encode(&row).as_bytes(), b"\""].concat());
        } else if let Some(at) = row.iter().position(|value| !value.is_finite()) {
            return Err(Error::InvalidDocument(format!(
                "element {at} is not a finite 32-bit float"
            )));
        } else {
            serde_json::to_writer(json, &row).expect("finite numbers are always JSON");
        }
        Ok(())
    }
}
