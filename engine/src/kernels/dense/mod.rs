//! The inner loops of dense vectors.

pub(super) mod measure;

pub(crate) use measure::{Target, total};
