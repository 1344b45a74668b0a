//! Reading one moment of an index over many requests: scrolls and points in time.

mod cursor;
mod pins;
mod request;

pub(crate) use cursor::{Cursor, break_ties};
pub(crate) use pins::{Pin, Pins, keep_alive};
pub(crate) use request::Request;
