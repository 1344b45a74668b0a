//! Counts of what calls have sent and received.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::frame::wire_len;

/// The frames of a [`Peers`](crate::Peers)' calls, with their headers. Handshakes, beats and the
/// overhead of TLS are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Traffic {
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub frames_sent: u64,
    pub frames_received: u64,
}

#[derive(Default)]
pub(crate) struct Meters {
    pub sent: Meter,
    pub received: Meter,
}

impl Meters {
    pub fn read(&self) -> Traffic {
        Traffic {
            bytes_sent: self.sent.bytes.load(Relaxed),
            bytes_received: self.received.bytes.load(Relaxed),
            frames_sent: self.sent.frames.load(Relaxed),
            frames_received: self.received.frames.load(Relaxed),
        }
    }
}

#[derive(Default)]
pub(crate) struct Meter {
    bytes: AtomicU64,
    frames: AtomicU64,
}

impl Meter {
    pub fn count_frame(&self, payload: &[u8]) {
        self.bytes.fetch_add(wire_len(payload.len()) as u64, Relaxed);
        self.frames.fetch_add(1, Relaxed);
    }
}
