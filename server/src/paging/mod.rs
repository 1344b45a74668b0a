//! Reading one moment of an index over many requests: scrolls and points in time.

mod cursor;
mod pins;

pub(crate) use cursor::{Cursor, break_ties};
pub(crate) use pins::{Pin, Pins, keep_alive};
