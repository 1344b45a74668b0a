//! NumPy's `.npy`: a header in Python's notation, and then the values. Arrays may follow one another.

use std::io::{self, BufRead, Read};

use nostos_engine::DenseVector;
use serde::Deserialize;

pub(in crate::input) const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u32 = 1 << 16;
/// An array that is stored by columns has to be held whole.
const MAX_COLUMNS_BYTES: u64 = 1 << 30;

#[derive(Deserialize)]
struct Header {
    descr: String,
    fortran_order: bool,
    shape: Vec<u64>,
}

/// The type of the values.
#[derive(Clone, Copy, Default)]
struct Element {
    /// `f`, `i`, `u` or `b`.
    kind: u8,
    bytes: usize,
    is_big_endian: bool,
}

#[derive(Default)]
pub(super) struct Array {
    element: Element,
    rows: u64,
    dims: usize,
    next_row: u64,
    /// All values, if they are stored by columns.
    columns: Vec<u8>,
    has_begun: bool,
}

impl Array {
    /// Adds the next row to `row`, with the help of `bytes`. False at the end of the file.
    pub fn next(
        &mut self,
        source: &mut impl BufRead,
        bytes: &mut Vec<u8>,
        row: &mut Vec<f32>,
    ) -> io::Result<bool> {
        while self.next_row == self.rows {
            if self.has_begun && source.fill_buf()?.is_empty() {
                return Ok(false);
            }
            *self = Self::open(source, self.has_begun)?;
        }
        let size = self.element.bytes;
        if self.columns.is_empty() {
            bytes.resize(self.dims * size, 0);
            source.read_exact(bytes)?;
        } else {
            let columns = self.columns.chunks(self.rows as usize * size);
            bytes.clear();
            bytes.extend(
                columns.flat_map(|column| &column[self.next_row as usize * size..][..size]),
            );
        }
        self.next_row += 1;
        match self.element {
            Element { kind: b'f', bytes: 4, is_big_endian: false } => {
                row.extend(super::floats(bytes))
            }
            element => row.extend(bytes.chunks(size).map(|value| element.decode(value))),
        }
        Ok(true)
    }

    fn open(source: &mut impl Read, follows: bool) -> io::Result<Self> {
        let Header { descr, fortran_order, shape } = Header::read(source, follows)?;
        let element = Element::parse(&descr).ok_or_else(|| {
            io::Error::other(format!(
                "the array holds {descr:.20?}, which is no type of real numbers"
            ))
        })?;
        let (rows, dims) = match shape[..] {
            [dims] => (1, dims),
            [rows, dims] | [rows, 1, dims] | [1, rows, dims] => (rows, dims),
            _ => (0, 0),
        };
        if !(1..=DenseVector::MAX_DIMS as u64).contains(&dims) {
            return Err(io::Error::other(format!(
                "the array has the shape {shape:?}; it needs a row for each vector, of 1 to {} values",
                DenseVector::MAX_DIMS
            )));
        }
        let mut columns = Vec::new();
        if fortran_order {
            let len = rows.saturating_mul(dims * element.bytes as u64);
            if len > MAX_COLUMNS_BYTES {
                return Err(io::Error::other(
                    "the array is in Fortran's order and over 1 GiB; save numpy.ascontiguousarray of it",
                ));
            } else if (source.take(len).read_to_end(&mut columns)? as u64) < len {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(Self { element, rows, dims: dims as usize, next_row: 0, columns, has_begun: true })
    }
}

impl Header {
    fn read(source: &mut impl Read, follows: bool) -> io::Result<Self> {
        let (mut start, mut len) = (Vec::new(), [0; 4]);
        source.take(8).read_to_end(&mut start)?;
        match start.strip_prefix(MAGIC) {
            Some([1, _]) => source.read_exact(&mut len[..2])?,
            Some([2 | 3, _]) => source.read_exact(&mut len)?,
            _ if follows => return Err(io::Error::other("the file goes on after its array")),
            None if start.starts_with(b"PK") => {
                return Err(io::Error::other("this is an .npz archive; unzip it"));
            }
            _ => return Err(io::Error::other("this is not a file that numpy.save wrote")),
        }
        let mut text = vec![0; u32::from_le_bytes(len).min(MAX_HEADER_BYTES) as usize];
        source.read_exact(&mut text)?;
        // Python's literals of this little kind differ from JSON only in their spelling.
        let spellings = [(" ", ""), ("'", "\""), ("(", "["), (")", "]"), (",]", "]"), (",}", "}")];
        let spellings = spellings.into_iter().chain([("True", "true"), ("False", "false")]);
        let text = String::from_utf8_lossy(&text);
        let json = spellings.fold(text.to_string(), |json, (from, to)| json.replace(from, to));
        serde_json::from_str(&json).map_err(|_| {
            io::Error::other(format!(
                "this header is not of an array of numbers: {:.200}",
                text.trim()
            ))
        })
    }
}

impl Element {
    fn parse(descr: &str) -> Option<Self> {
        match *descr.as_bytes() {
            [order @ (b'<' | b'>' | b'|'), kind @ b'f', size @ (b'2' | b'4' | b'8')]
            | [
                order @ (b'<' | b'>' | b'|'),
                kind @ (b'i' | b'u' | b'b'),
                size @ (b'1' | b'2' | b'4' | b'8'),
            ] => Some(Self { kind, bytes: (size - b'0').into(), is_big_endian: order == b'>' }),
            _ => None,
        }
    }

    fn decode(self, bytes: &[u8]) -> f32 {
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits = match self.is_big_endian {
            true => bytes.iter().fold(0, append),
            false => bytes.iter().rfold(0, append),
        };
        let spare = 64 - 8 * self.bytes;
        match (self.kind, self.bytes) {
            (b'f', 2) if bits >> 10 & 31 == 31 => f32::NAN,
            // A half's bits, moved to their places in a single, are 2^112 times too small.
            (b'f', 2) => {
                f32::from_bits((bits >> 15 << 31 | (bits & 0x7fff) << 13) as u32) * 2_f32.powi(112)
            }
            (b'f', 4) => f32::from_bits(bits as u32),
            (b'f', _) => f64::from_bits(bits) as f32,
            (b'i', _) => ((bits << spare) as i64 >> spare) as f32,
            _ => bits as f32,
        }
    }
}
