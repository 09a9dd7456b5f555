//! What a file gives.

use aspectd_core::review::{Origin, Review};
use serde_json::{Map, Value};

pub struct Entry {
    pub review: Review,
    pub origin: Origin,
    /// The file and the line, for messages.
    pub place: String,
    /// Of the record as it was read.
    pub bytes: usize,
    /// All the record's fields, if the reader was told to keep them.
    pub columns: Map<String, Value>,
}

/// Each message starts with its place.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// The records after this one are still read.
    #[error("{0}")]
    Record(String),
    /// Nothing more of this file can be read.
    #[error("{0}")]
    File(String),
}
