//! Errors, with the statuses and type names that Elasticsearch's clients look for.

use std::borrow::Cow;

use nostos_engine::Error as EngineError;
use serde::{Deserialize, Serialize};

use crate::Reply;

/// The result of a request.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request, or one item of it, failed.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{reason}")]
#[non_exhaustive]
pub struct Error {
    /// The HTTP status.
    pub status: u16,
    /// The `type` of the reply.
    pub kind: Cow<'static, str>,
    /// The cause, for people.
    pub reason: String,
    /// The index concerned.
    pub index: Option<String>,
}

impl Error {
    /// An error of any status and type.
    pub fn new(status: u16, kind: impl Into<Cow<'static, str>>, reason: impl Into<String>) -> Self {
        Self { status, kind: kind.into(), reason: reason.into(), index: None }
    }

    /// A body does not have the shape that is needed.
    pub fn parsing(reason: impl Into<String>) -> Self {
        Self::new(400, "parsing_exception", reason)
    }

    /// A value is wrong or not supported.
    pub fn argument(reason: impl Into<String>) -> Self {
        Self::new(400, "illegal_argument_exception", reason)
    }

    /// A request lacks something that it needs.
    pub fn validation(reason: impl Into<String>) -> Self {
        Self::new(400, "action_request_validation_exception", reason)
    }

    /// There is no such index.
    pub fn no_index(name: &str) -> Self {
        Self::new(404, "index_not_found_exception", format!("no such index [{name:.255}]"))
            .in_index(name)
    }

    /// An index of this name is there already.
    pub fn index_exists(name: &str) -> Self {
        let reason = format!("index [{name}] already exists");
        Self::new(400, "resource_already_exists_exception", reason).in_index(name)
    }

    /// Whether the fault is with the files of one copy, so that another copy might do.
    pub fn is_about_files(&self) -> bool {
        matches!(&*self.kind, "corrupt_index_exception" | "i_o_exception")
    }

    /// The server has too much to do, and the client should try again.
    pub fn busy(reason: impl Into<String>) -> Self {
        Self::new(429, "es_rejected_execution_exception", reason)
    }

    /// This error, said of the index `name`.
    #[must_use]
    pub fn in_index(self, name: &str) -> Self {
        Self { index: Some(format!("{name:.255}")), ..self }
    }

    /// The whole reply to a request that failed.
    pub fn reply(&self) -> Reply {
        let mut reply = Reply::new(self.status);
        self.write_with_root_cause(reply.raw("{"));
        reply.raw(r#","status":"#).value(&self.status).raw("}");
        reply
    }

    /// Appends the member `error`, as a whole request has it.
    pub(crate) fn write_with_root_cause(&self, reply: &mut Reply) {
        self.write_members(reply.comma().raw(r#""error":{"root_cause":[{"#));
        self.write_members(reply.raw("}],"));
        reply.raw("}");
    }

    /// Appends the member `error`, as an item of `_bulk` has it.
    pub(crate) fn write(&self, reply: &mut Reply) {
        self.write_members(reply.comma().raw(r#""error":{"#));
        reply.raw("}");
    }

    fn write_members(&self, reply: &mut Reply) {
        reply.raw(r#""type":"#).value(&self.kind).raw(r#","reason":"#).value(&self.reason);
        if let Some(index) = &self.index {
            reply.raw(r#","index":"#).value(index);
        }
    }
}

impl From<EngineError> for Error {
    fn from(error: EngineError) -> Self {
        let (status, kind) = match &error {
            EngineError::InvalidDocument(_) => (400, "document_parsing_exception"),
            EngineError::InvalidMapping(_) => (400, "mapper_parsing_exception"),
            EngineError::InvalidQuery(_) => (400, "query_shard_exception"),
            EngineError::TooManyBuckets(_) => (400, "too_many_buckets_exception"),
            EngineError::NoIndex(_) => (404, "index_not_found_exception"),
            EngineError::Occupied(_) => (400, "resource_already_exists_exception"),
            EngineError::Locked(_) => (503, "lock_obtain_failed_exception"),
            EngineError::Conflict(_) => (409, "version_conflict_engine_exception"),
            EngineError::DocumentMissing(_) => (404, "document_missing_exception"),
            EngineError::Busy(_) => return Self::busy(error.to_string()),
            EngineError::TimedOut => (504, "timeout_exception"),
            EngineError::Closed | EngineError::Cancelled => (503, "index_closed_exception"),
            EngineError::Stopped(_) => (503, "cluster_block_exception"),
            // Elasticsearch answers so too, and its clients then try again.
            _ if error.is_disk_full() => (429, "cluster_block_exception"),
            EngineError::Damaged { .. } => (500, "corrupt_index_exception"),
            EngineError::Unsupported { .. } => (500, "index_format_too_new_exception"),
            EngineError::Io { .. } => (500, "i_o_exception"),
            _ => (500, "exception"),
        };
        Self::new(status, kind, error.to_string())
    }
}
