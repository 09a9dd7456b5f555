//! What the reader of each format gives.

use std::io;

use aspectd_core::review::Review;

use crate::bad_record::{BadRecord, Code};

#[derive(Debug)]
pub struct FileRecord {
    /// Where the record starts, from 1.
    pub line: u64,
    /// What its event's id is made from.
    pub bytes: Vec<u8>,
    /// The review, or what is wrong with the record.
    pub review: Result<Review, String>,
}

impl FileRecord {
    pub fn bad(line: u64, cause: impl Into<String>) -> Self {
        Self { line, bytes: Vec::new(), review: Err(cause.into()) }
    }

    pub fn read(line: u64, bytes: Vec<u8>, read: impl FnOnce(&[u8]) -> Result<Review, BadRecord>) -> Self {
        let review = read(&bytes).map_err(|error| match error.code {
            Code::InvalidUtf8 => format!("{error}; if the file has another encoding, name it with --encoding"),
            _ => error.message,
        });
        Self { line, bytes, review }
    }
}

/// After an error, nothing more can be read from the file.
pub type Records = Box<dyn Iterator<Item = io::Result<FileRecord>> + Send>;

pub fn too_long(limit: usize) -> String {
    past_limit(limit) + ", which is more than input.max_chars allows"
}

pub fn past_limit(limit: usize) -> String {
    format!("the record is longer than {limit} bytes")
}
