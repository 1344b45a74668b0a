//! The bytes of one log file. `format-spec/log.md` is the specification.
//!
//! ```text
//! header  magic | u32 version | salt | u64 term | u64 index | u32 checksum
//! frame   salt | u64 durable | u64 length | u32 body checksum | u32 checksum | body
//! body    (varint term | varint length | payload) per entry
//! ```
//!
//! Each frame says how much of the file was durable when it was written. So a bad frame is damage
//! if a later one vouches for it, and a torn tail otherwise.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use super::{Entry, Position};
use crate::encoding::{Put, Reader};
use crate::{Error, FORMAT_VERSION, Result};

const MAGIC: [u8; 8] = *b"NOSTOLOG";
const HEADER_BYTES: usize = 40;
const FRAME_HEAD_BYTES: usize = 32;

/// Starts every frame of one file. It is random, so that no payload can pass for a frame.
#[derive(Clone, Copy)]
pub(super) struct Salt([u8; 8]);

impl Salt {
    pub fn new() -> Self {
        Self(RandomState::new().hash_one(()).to_le_bytes())
    }

    /// The header of a file whose first entry follows `previous`.
    pub fn header(self, previous: Position) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &self.0].concat();
        bytes.extend([previous.term, previous.index].map(u64::to_le_bytes).as_flattened());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// A frame for a file whose first `durable` bytes are synced. Without entries it is a *mark*.
    pub fn frame(self, durable: u64, entries: &[Entry]) -> Vec<u8> {
        let most: usize = entries.iter().map(|entry| entry.payload.len() + 18).sum();
        let mut bytes = Vec::with_capacity(FRAME_HEAD_BYTES + most);
        bytes.resize(FRAME_HEAD_BYTES, 0);
        for entry in entries {
            bytes.put_varint(entry.position.term);
            bytes.put_string(&entry.payload);
        }
        let (head, body) = bytes.split_at_mut(FRAME_HEAD_BYTES);
        let mut fields =
            [self.0, durable.to_le_bytes(), (body.len() as u64).to_le_bytes()].concat();
        fields.extend(crc32fast::hash(body).to_le_bytes());
        fields.extend(crc32fast::hash(&fields).to_le_bytes());
        head.copy_from_slice(&fields);
        bytes
    }

    fn read_head(self, bytes: &[u8]) -> Option<FrameHead> {
        let mut reader = checked::<FRAME_HEAD_BYTES>(bytes)?;
        (reader.array()? == self.0).then_some(())?;
        Some(FrameHead { durable: reader.u64()?, len: reader.u64()?, checksum: reader.u32()? })
    }

    /// A frame's `durable`, and its body.
    fn read_frame(self, bytes: &[u8]) -> Option<(u64, &[u8])> {
        let head = self.read_head(bytes)?;
        let body = bytes[FRAME_HEAD_BYTES..].get(..head.len.try_into().ok()?)?;
        (crc32fast::hash(body) == head.checksum).then_some((head.durable, body))
    }
}

struct FrameHead {
    durable: u64,
    len: u64,
    checksum: u32,
}

/// The first `N` bytes, if they end in their checksum.
fn checked<const N: usize>(bytes: &[u8]) -> Option<Reader<'_>> {
    let (fields, checksum) = bytes.get(..N)?.split_last_chunk()?;
    (crc32fast::hash(fields).to_le_bytes() == *checksum).then_some(Reader(fields))
}

/// What a file holds, up to its torn tail.
pub(super) struct Parsed {
    /// The entry before the first.
    pub previous: Position,
    pub entries: Vec<Entry>,
    /// How many of the entries a later frame shows to have been synced.
    pub vouched: usize,
}

impl Parsed {
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self> {
        let header = checked::<HEADER_BYTES>(bytes).and_then(|mut reader| {
            (reader.array()? == MAGIC).then_some(())?;
            let (version, salt) = (reader.u32()?, Salt(reader.array()?));
            let previous = Position { term: reader.u64()?, index: reader.u64()? };
            previous.is_storable().then_some((version, salt, previous))
        });
        let (found, salt, previous) =
            header.ok_or_else(|| Error::damaged(path, "its header fails its checksum"))?;
        if found != FORMAT_VERSION {
            let (path, supported) = (path.to_owned(), FORMAT_VERSION);
            return Err(Error::Unsupported { path, what: "format", found, supported });
        }
        let (mut parsed, mut at) =
            (Self { previous, entries: Vec::new(), vouched: 0 }, HEADER_BYTES);
        while let Some((durable, body)) = salt.read_frame(&bytes[at..]) {
            // At most a mark is unsynced before a frame, which ties the frame to its place.
            if ![at, at - FRAME_HEAD_BYTES].iter().any(|&start| start as u64 == durable) {
                return Err(Error::damaged(path, format!("the frame at byte {at} is misplaced")));
            }
            parsed.push_frame(body).ok_or_else(|| {
                Error::damaged(path, format!("the frame at byte {at} is malformed"))
            })?;
            at += FRAME_HEAD_BYTES + body.len();
        }
        let rest = &bytes[at..];
        let mut heads = memchr::memmem::find_iter(rest, &salt.0)
            .filter_map(|start| salt.read_head(&rest[start..]));
        if heads.any(|head| head.durable > at as u64) {
            let detail = format!("the frame at byte {at} was synced, and fails its checksum");
            return Err(Error::damaged(path, detail));
        }
        Ok(parsed)
    }

    fn push_frame(&mut self, body: &[u8]) -> Option<()> {
        self.vouched = self.entries.len();
        let mut reader = Reader(body);
        while !reader.is_empty() {
            let position = Position { term: reader.varint()?, index: self.last().index + 1 };
            self.entries.push(Entry { position, payload: reader.string()?.to_vec() });
        }
        Some(())
    }

    /// The position after the first `count` entries.
    pub fn after(&self, count: usize) -> Position {
        self.entries[..count].last().map_or(self.previous, |entry| entry.position)
    }

    pub fn last(&self) -> Position {
        self.after(self.entries.len())
    }
}
