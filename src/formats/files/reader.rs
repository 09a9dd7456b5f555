//! The one reader of files of reviews, which every command goes through.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use aspectd_core::checksum;
use aspectd_core::review::{Origin, Review};

use super::detect::{self, FileFormat};
use super::json::{self, JsonValues};
use super::lines::Lines;
use super::record::{FileRecord, Records, too_long};
use super::{sample, table};
use crate::bad_record::BadRecord;
use crate::encoding::as_utf8;
use crate::mapping::Mapping;
use crate::settings::InputSettings;

/// Less than any sample that was not cut short, whether of a file or of a pipe.
const IDENTIFYING_BYTES: usize = 60_000;

pub struct Entry {
    pub review: Review,
    pub origin: Origin,
    /// The file and the line, for messages.
    pub place: String,
    /// Of the record as it was read.
    pub bytes: usize,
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

pub type Entries = Box<dyn Iterator<Item = Result<Entry, Problem>> + Send>;

struct Opened {
    records: Records,
    /// Of the file's start, so a copy or a second run has the same.
    identity: String,
}

#[derive(Clone)]
pub struct FileReader {
    pub mapping: Mapping,
    /// Detected if there is none.
    pub format: Option<FileFormat>,
    pub encoding: Option<&'static encoding_rs::Encoding>,
}

impl FileReader {
    pub fn new(input: InputSettings) -> Self {
        Self { mapping: Mapping(input), format: None, encoding: None }
    }

    /// Opens each file when its turn comes. `-` is standard input.
    pub fn files(&self, files: &[PathBuf]) -> Entries {
        let (reader, files) = (self.clone(), files.to_vec());
        numbered(files.into_iter().map(move |file| match file.to_str() {
            Some("-") => ("standard input".to_owned(), reader.records(io::stdin(), &file)),
            _ => (file.display().to_string(), reader.open(&file)),
        }))
    }

    /// As if `input` were the content of a file of this name.
    pub fn read(&self, input: impl Read + Send + 'static, name: &str) -> Entries {
        numbered(std::iter::once((name.to_owned(), self.records(input, Path::new(name)))))
    }

    /// One review, whatever line ends it holds.
    pub fn text(&self, text: String, name: &str) -> Entries {
        let record = FileRecord::read(1, text.into_bytes(), |bytes| self.mapping.plain_text(bytes));
        numbered(std::iter::once((
            name.to_owned(),
            Ok(Opened { records: Box::new(std::iter::once(Ok(record))), identity: String::new() }),
        )))
    }

    fn open(&self, path: &Path) -> Result<Opened> {
        ensure!(!path.is_dir(), "this is a folder; name the files in it");
        self.records(File::open(path)?, path)
    }

    fn records(&self, input: impl Read + Send + 'static, path: &Path) -> Result<Opened> {
        let (text, stream) =
            sample::take(as_utf8(input, self.encoding)?, path.is_file()).context("cannot read the start")?;
        let format = self.format.unwrap_or_else(|| detect::format(path, &text, &self.mapping.0.text_fields));
        ensure!(self.format.is_some() || text.matches('\0').count() * 20 <= text.len(), "this is not a text file");

        let mapping = self.mapping.clone();
        // JSON can spell one character in 12 bytes, and a record has other fields too.
        let limit = 12 * mapping.0.max_chars + (4 << 20);
        let records: Result<Records> = match format {
            FileFormat::Json => {
                Ok(Box::new(JsonValues::new(stream, limit).map(move |value| Ok(json::review(&mapping, value?)))))
            }
            FileFormat::Csv => table::open(Lines::new(stream, limit), &text, table::SEPARATORS, mapping),
            FileFormat::Tsv => table::open(Lines::new(stream, limit), &text, b"\t", mapping),
            FileFormat::Jsonl => Ok(each_line(Lines::new(stream, limit), move |line| mapping.json(line))),
            FileFormat::Text => Ok(each_line(Lines::new(stream, limit), move |line| mapping.plain_text(line))),
        };
        Ok(Opened { records: records?, identity: checksum(&text.as_bytes()[..text.len().min(IDENTIFYING_BYTES)]) })
    }
}

fn each_line(lines: Lines, read: impl Fn(&[u8]) -> Result<Review, BadRecord> + Send + 'static) -> Records {
    let limit = lines.limit;
    Box::new(lines.filter_map(move |line| match line {
        Ok(line) if line.is_cut => Some(Ok(FileRecord::bad(line.number, too_long(limit)))),
        Ok(line) if line.bytes.trim_ascii().is_empty() => None,
        Ok(line) => Some(Ok(FileRecord::read(line.number, line.bytes, &read))),
        Err(error) => Some(Err(error)),
    }))
}

/// Records are counted through all the files, the bad ones too.
fn numbered(mut files: impl Iterator<Item = (String, Result<Opened>)> + Send + 'static) -> Entries {
    let (mut number, mut open) = (0, None);
    Box::new(std::iter::from_fn(move || {
        loop {
            let (name, mut file) = match open.take().or_else(|| files.next())? {
                (name, Ok(file)) => (name, file),
                (name, Err(error)) => return Some(Err(Problem::File(format!("{name}: {error:#}")))),
            };
            let FileRecord { line, bytes, review } = match file.records.next() {
                Some(Ok(record)) => record,
                Some(Err(error)) => {
                    return Some(Err(Problem::File(format!("{name}: the rest cannot be read: {error}"))));
                }
                None => continue,
            };
            let place = format!("{name}: line {line}");
            number += 1;
            let origin = |review: &Review| match review.id.is_some() || review.timestamp.is_some() {
                true => Origin::numbered(number, &bytes),
                false => Origin::anonymous(&file.identity, number, &bytes),
            };
            let entry = match review {
                Ok(review) => Ok(Entry { origin: origin(&review), review, place, bytes: bytes.len() }),
                Err(cause) => Err(Problem::Record(format!("{place}: {cause}"))),
            };
            open = Some((name, Ok(file)));
            return Some(entry);
        }
    }))
}
