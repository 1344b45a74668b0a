//! Who may do what: `keys` tells who sent a request, and `scope` which indexes that one reaches.

mod keys;
mod scope;

use nostos_api::Error;
use serde::{Deserialize, Serialize};

pub(crate) use keys::{Key, Keys, random_hex};
pub(crate) use scope::{Scope, Selection};

/// What a key may do. Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Search,
    Write,
    Admin,
}

impl Role {
    pub const NAMES: [(&str, Self); 3] =
        [("search", Self::Search), ("write", Self::Write), ("admin", Self::Admin)];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

pub(crate) fn forbidden(reason: impl Into<String>) -> Error {
    Error::new(403, "security_exception", reason)
}
