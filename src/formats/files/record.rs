//! What the reader of each format gives.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use aspectd_system::threads;
use serde_json::{Map, Value};

pub enum Content {
    /// One review, with no fields.
    Text(Vec<u8>),
    Json(Vec<u8>),
    /// A stretch of a long array in an object, after the fields that come before that array.
    PartOfJson(Vec<u8>),
    /// The row's cells by their columns' names, and the names of those that are not UTF-8.
    Row(Map<String, Value>, Vec<String>),
    /// The rows that follow have these columns. Their first rows come with them, to show how they write dates.
    Header(Vec<String>, Vec<Vec<String>>),
    Bad(String),
}

pub struct FileRecord {
    /// Such as `line 7`.
    pub place: String,
    pub content: Content,
}

impl FileRecord {
    pub fn at_line(line: u64, content: Content) -> Self {
        Self { place: format!("line {line}"), content }
    }
}

/// After an error, nothing more can be read from the file.
pub type Records = Box<dyn Iterator<Item = io::Result<FileRecord>> + Send>;

/// For a library that calls back, or that panics on a damaged file. Sending fails once nobody reads.
pub fn in_background(
    read: impl FnOnce(&dyn Fn(FileRecord) -> Result<()>) -> Result<()> + Send + 'static,
) -> Result<Records> {
    let (sender, records) = crossbeam_channel::bounded(16);
    threads::spawn("file", move || {
        let send = |record| sender.send(Ok(record)).map_err(|_| anyhow!("nobody reads"));
        let ended = catch_unwind(AssertUnwindSafe(|| read(&send)));
        if let Err(error) =
            ended.unwrap_or_else(|_| Err(anyhow!("the file is damaged, or has a type that is not read")))
        {
            let _ = sender.send(Err(io::Error::other(format!("{error:#}"))));
        }
    })?;
    Ok(Box::new(records.into_iter()))
}

pub fn too_long(limit: usize) -> String {
    format!("the record is longer than {limit} bytes")
}
