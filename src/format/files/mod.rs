//! Streams reviews from files as people save them.

mod detect;
mod json;
mod lines;
mod rows;
mod sample;
mod table;

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Mapping;
use super::encoding::as_utf8;
use crate::review::Review;
pub use json::JsonValues;
use lines::Lines;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum FileFormat {
    /// One JSON object a line
    #[value(alias = "ndjson")]
    Jsonl,
    /// An array of objects, or objects one after another
    Json,
    /// A table with a header, separated by commas, semicolons, tabs or bars
    Csv,
    /// A table with a header, separated by tabs
    Tsv,
    /// One review a line
    #[value(alias = "txt")]
    Text,
}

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
    fn bad(line: u64, cause: impl Into<String>) -> Self {
        Self { line, bytes: Vec::new(), review: Err(cause.into()) }
    }

    fn read(line: u64, bytes: Vec<u8>, read: impl FnOnce(&[u8]) -> Result<Review, super::BadRecord>) -> Self {
        let review = read(&bytes).map_err(|error| match error.code {
            super::Code::InvalidUtf8 => format!("{error}; if the file has another encoding, name it with --encoding"),
            _ => error.message,
        });
        Self { line, bytes, review }
    }
}

/// After an error, nothing more can be read from the file.
pub type Records = Box<dyn Iterator<Item = io::Result<FileRecord>> + Send>;

#[derive(Clone)]
pub struct FileReader {
    pub mapping: Mapping,
    pub format: Option<FileFormat>,
    pub encoding: Option<&'static encoding_rs::Encoding>,
}

impl FileReader {
    /// `-` is standard input.
    pub fn open(&self, path: &Path) -> Result<Records> {
        if path == Path::new("-") {
            return self.read(io::stdin(), path);
        }
        ensure!(!path.is_dir(), "this is a folder; name the files in it");
        self.read(File::open(path)?, path)
    }

    pub fn read(&self, input: impl io::Read + Send + 'static, path: &Path) -> Result<Records> {
        let (text, stream) =
            sample::take(as_utf8(input, self.encoding)?, path.is_file()).context("cannot read the start")?;
        let format = self.format.unwrap_or_else(|| detect::format(path, &text, &self.mapping.0.text_fields));
        ensure!(self.format.is_some() || text.matches('\0').count() * 20 <= text.len(), "this is not a text file");

        let mapping = self.mapping.clone();
        // JSON can spell one character in 12 bytes, and a record has other fields too.
        let limit = 12 * mapping.0.max_chars + (4 << 20);
        Ok(match format {
            FileFormat::Json => {
                Box::new(JsonValues::new(stream, limit).map(move |value| Ok(json::review(&mapping, value?))))
            }
            FileFormat::Csv | FileFormat::Tsv => table::open(Lines::new(stream, limit), &text, format, mapping)?,
            FileFormat::Jsonl | FileFormat::Text => Box::new(Lines::new(stream, limit).filter_map(move |line| {
                let read = |bytes: &[u8]| {
                    if format == FileFormat::Text { mapping.plain_text(bytes) } else { mapping.json(bytes) }
                };
                match line {
                    Ok(line) if line.is_cut => Some(Ok(FileRecord::bad(line.number, too_long(limit)))),
                    Ok(line) if line.bytes.trim_ascii().is_empty() => None,
                    Ok(line) => Some(Ok(FileRecord::read(line.number, line.bytes, read))),
                    Err(error) => Some(Err(error)),
                }
            })),
        })
    }
}

fn too_long(limit: usize) -> String {
    format!("the record is longer than {limit} bytes, which is more than input.max_chars allows")
}
