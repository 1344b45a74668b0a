//! Undoes gzip and zstd, which are known by their first bytes.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::source::Source;

pub(super) fn decompress<'a>(raw: impl Read + Send + 'a) -> io::Result<Source<'a>> {
    let mut raw = BufReader::new(raw);
    Ok(match raw.fill_buf()? {
        [] => Box::new(io::empty()),
        [0x1f, 0x8b, ..] => Box::new(Named("gzip", MultiGzDecoder::new(raw))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(Named("zstd", Zstd { raw, frame: FrameDecoder::new(), is_in_frame: false }))
        }
        _ => Box::new(raw),
    })
}

/// A decoder whose errors say what was being decoded.
struct Named<R>(&'static str, R);

impl<R: Read> Read for Named<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer).map_err(|cause| {
            io::Error::other(format!("the {} data is damaged or cut short: {cause}", self.0))
        })
    }
}

/// All frames of a zstd stream, each checked against its checksum.
struct Zstd<R> {
    raw: R,
    frame: FrameDecoder,
    is_in_frame: bool,
}

impl<R: BufRead> Zstd<R> {
    fn start_frame(&mut self) -> io::Result<()> {
        match self.frame.reset(&mut self.raw) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => io::copy(&mut self.raw.by_ref().take(length.into()), &mut io::sink()).map(drop),
            started => started.map(|()| self.is_in_frame = true).map_err(io::Error::other),
        }
    }
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if !self.is_in_frame {
                if self.raw.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                self.start_frame()?;
            } else if self.frame.can_collect() > 0 {
                return self.frame.read(buffer);
            } else if !self.frame.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.raw, one_block).map_err(io::Error::other)?;
            } else {
                let stored = self.frame.get_checksum_from_data();
                if stored.is_some() && stored != self.frame.get_calculated_checksum() {
                    return Err(io::Error::other("wrong checksum"));
                }
                self.is_in_frame = false;
            }
        }
    }
}
