//! The messages that wait to be written. They take turns by the frame, so that a large one does not
//! hold up the others.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::frame::{Header, Kind, MAX_PAYLOAD_BYTES};

#[derive(Default)]
pub(crate) struct Outbox(VecDeque<(Header, Bytes)>);

impl Outbox {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, header: Header, payload: Bytes) {
        self.0.push_back((header, payload));
    }

    /// Queues a frame without a payload, ahead of all messages.
    pub fn signal(&mut self, kind: Kind, id: u64) {
        self.0.push_front((Header::new(kind, id), Bytes::new()));
    }

    /// Forgets what is left of a message.
    pub fn remove(&mut self, id: u64) {
        self.0.retain(|(header, _)| header.id != id);
    }

    pub fn next_frame(&mut self) -> Option<(Header, Bytes)> {
        let (header, mut payload) = self.0.pop_front()?;
        if payload.len() <= MAX_PAYLOAD_BYTES {
            return Some((header, payload));
        }
        let part = payload.split_to(MAX_PAYLOAD_BYTES);
        self.0.push_back((header, payload));
        Some((Header::new(Kind::Part, header.id), part))
    }
}
