//! A frame's bytes: a header of fixed size, then a payload.
//!
//! The header has a checksum of its own. Otherwise a damaged length would make the reader wait for
//! bytes that never come, on a connection that looks alive.

use bytes::{Buf, BufMut};

use crate::error::Fault;

/// The version of the protocol, the payloads' meaning included.
pub const VERSION: u8 = 1;
/// The largest request or reply.
pub const MAX_MESSAGE_BYTES: usize = 640 << 20;
/// The largest payload of one frame, and so what a small message may wait for behind a large one.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 256 << 10;
const HEADER_BYTES: usize = 34;

/// The bytes that a payload takes with its frames, before any encryption.
pub fn wire_len(payload_len: usize) -> usize {
    payload_len + payload_len.div_ceil(MAX_PAYLOAD_BYTES).max(1) * HEADER_BYTES
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Beat,
    Request,
    Reply,
    Part,
    Cancel,
    Busy,
    Failed,
}

impl Kind {
    const BY_CODE: [Self; 7] = [
        Self::Beat,
        Self::Request,
        Self::Reply,
        Self::Part,
        Self::Cancel,
        Self::Busy,
        Self::Failed,
    ];
}

#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub kind: Kind,
    pub id: u64,
    pub group: u64,
    pub remaining_ms: u32,
}

impl Header {
    pub fn new(kind: Kind, id: u64) -> Self {
        Self { kind, id, group: 0, remaining_ms: 0 }
    }
}

pub(crate) fn write(header: Header, payload: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.reserve(HEADER_BYTES + payload.len());
    out.put_u32_le(payload.len() as u32);
    out.put_u8(VERSION);
    out.put_u8(header.kind as u8);
    out.put_u64_le(header.id);
    out.put_u64_le(header.group);
    out.put_u32_le(header.remaining_ms);
    out.put_u32_le(crc32fast::hash(payload));
    out.put_u32_le(crc32fast::hash(&out[start..]));
    out.put_slice(payload);
}

/// Takes a verified frame from the front of `input`, if all of it is there.
pub(crate) fn read<'a>(input: &mut &'a [u8]) -> Result<Option<(Header, &'a [u8])>, Fault> {
    let Some((head, rest)) = input.split_at_checked(HEADER_BYTES) else { return Ok(None) };
    let (mut fields, mut checksum) = head.split_at(HEADER_BYTES - 4);
    if crc32fast::hash(fields) != checksum.get_u32_le() {
        return Err(Fault::Damaged("its header fails the checksum"));
    }
    let (length, version) = (fields.get_u32_le() as usize, fields.get_u8());
    if version != VERSION {
        return Err(Fault::Version(version));
    }
    if length > MAX_PAYLOAD_BYTES {
        return Err(Fault::Damaged("it is longer than a frame may be"));
    }
    let kind = Kind::BY_CODE.get(usize::from(fields.get_u8()));
    let header = Header {
        kind: *kind.ok_or(Fault::Damaged("its kind is unknown"))?,
        id: fields.get_u64_le(),
        group: fields.get_u64_le(),
        remaining_ms: fields.get_u32_le(),
    };
    let Some((payload, rest)) = rest.split_at_checked(length) else { return Ok(None) };
    if crc32fast::hash(payload) != fields.get_u32_le() {
        return Err(Fault::Damaged("its payload fails the checksum"));
    }
    *input = rest;
    Ok(Some((header, payload)))
}

/// Adds a frame's payload to the message that it belongs to.
pub(crate) fn append(message: &mut Vec<u8>, payload: &[u8]) -> Result<(), Fault> {
    if message.len() + payload.len() > MAX_MESSAGE_BYTES {
        return Err(Fault::Damaged("its message is longer than a message may be"));
    }
    message.extend_from_slice(payload);
    Ok(())
}
