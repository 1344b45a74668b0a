//! Changes a real index's segment, and repairs every checksum that would give the change away.

use std::fs;
use std::path::Path;

const SEGMENT: &str = "000001.seg";
const MANIFEST: &str = "manifest";
const LOG: &str = "000001.log";
const PAGE_BYTES: usize = 4096;
const PADDING_BYTES: usize = 256;
const TRAILER_BYTES: usize = 44;

/// One change: its kind, a 24-bit offset, and two bytes that make its value.
pub type Edit = [u8; 6];

/// An index of one segment, taken apart.
#[derive(Clone)]
pub struct Forgery {
    /// The segment's data before its directory.
    heap: Vec<u8>,
    directory: Vec<u8>,
    trailer: [u8; TRAILER_BYTES],
    manifest: Vec<u8>,
    log: Vec<u8>,
}

impl Forgery {
    pub fn read(folder: &Path) -> Self {
        let [bytes, manifest, log] =
            [SEGMENT, MANIFEST, LOG].map(|name| fs::read(folder.join(name)).unwrap());
        let trailer: [u8; TRAILER_BYTES] = *bytes.last_chunk().unwrap();
        let [start, len] = [0, 1].map(|at| u64::from_le_bytes(trailer.as_chunks().0[at]) as usize);
        let (heap, directory) = (bytes[..start].to_vec(), bytes[start..][..len].to_vec());
        Self { heap, directory, trailer, manifest, log }
    }

    /// The directory is small and locates all else, so it gets a quarter of the edits.
    pub fn edit(&mut self, [kind, low, middle, high, first, second]: Edit) {
        let in_directory = kind >> 6 == 0;
        let bytes = if in_directory { &mut self.directory } else { &mut self.heap };
        let at = u32::from_le_bytes([low, middle, high, 0]) as usize % bytes.len();
        let new = match kind & 7 {
            0 | 1 => vec![first],
            2 => vec![bytes[at] ^ 1 << (first & 7)],
            3 => vec![bytes[at].wrapping_add(first & 7).wrapping_sub(4)],
            4 => vec![[0, 0xff, first][usize::from(second % 3)]; 1 + usize::from(second / 4)],
            5 => bytes.iter().skip(at ^ usize::from(first)).take(second.into()).copied().collect(),
            _ => varint_near_a_power_of_two(first, second),
        };
        if in_directory && kind & 7 >= 6 {
            // The directory is read from front to back, so a longer number may move the rest.
            let old_len = bytes[at..].iter().position(|&byte| byte < 0x80).unwrap_or(0) + 1;
            bytes.splice(at..at + old_len, new);
        } else {
            bytes[at..].iter_mut().zip(new).for_each(|(byte, new)| *byte = new);
        }
    }

    pub fn write(&self, folder: &Path) {
        let data = [&self.heap, &self.directory, &[0; PADDING_BYTES][..]].concat();
        let pages = data.chunks(PAGE_BYTES);
        let checksums: Vec<_> =
            pages.flat_map(|page| crc32fast::hash(page).to_le_bytes()).collect();
        let fingerprint = crc32fast::hash(&checksums);
        let sizes = [self.heap.len(), self.directory.len(), data.len()];
        let sizes = sizes.map(|size| (size as u64).to_le_bytes());
        let trailer = [sizes.as_flattened(), &fingerprint.to_le_bytes(), &self.trailer[28..40]];
        let segment = [data, checksums, sealed(trailer.concat())].concat();
        fs::write(folder.join(SEGMENT), segment).unwrap();
        fs::write(folder.join(LOG), &self.log).unwrap();

        let old = u32::from_le_bytes(*self.trailer[24..].first_chunk().unwrap());
        let manifest = str::from_utf8(&self.manifest[..self.manifest.len() - 4]).unwrap();
        let [old, new] = [old, fingerprint].map(|value| format!("\"fingerprint\":{value}"));
        fs::write(folder.join(MANIFEST), sealed(manifest.replace(&old, &new).into())).unwrap();
    }
}

/// `bytes`, followed by their checksum.
fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Limits lie near the powers of two.
fn varint_near_a_power_of_two(power: u8, offset: u8) -> Vec<u8> {
    let mut value = (1_u64 << (power % 64)).wrapping_add_signed(i64::from(offset as i8 / 32));
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
