//! The one reader of files of reviews, which every command goes through.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, ensure};
use aspectd_core::checksum;
use aspectd_system::files;
use serde_json::Value;

use super::detect::{self, FileFormat};
use super::entry::{Entry, Problem};
use super::fields::Choices;
use super::header::Wanted;
use super::json::JsonValues;
use super::lines::Lines;
use super::record::{Content, FileRecord, Records, too_long};
use super::reviews::Reviews;
use super::selection::Selection;
use super::{csv, parquet, sample, source, workbook};
use crate::bad_record::utf8;
use crate::encoding::{Input, Stream, as_utf8, peek};
use crate::json;
use crate::settings::InputSettings;

/// Less than any sample that was not cut short, whether of a file or of a pipe.
const IDENTIFYING_BYTES: usize = 60_000;
const PART_BYTES: usize = 1 << 20;
/// A file that lists its reviews column by column is one record.
const LARGEST_COLUMNS_BYTES: usize = 24 << 20;
const LARGEST_EVENT_BYTES: usize = 64 << 20;

pub type Entries = Box<dyn Iterator<Item = Result<Entry, Problem>> + Send>;

struct Opened {
    records: Records,
    start: Vec<u8>,
}

#[derive(Clone)]
pub struct FileReader {
    pub choices: Choices,
    /// Of a text file. Detected if there is none.
    pub format: Option<FileFormat>,
    pub encoding: Option<&'static encoding_rs::Encoding>,
    pub selection: Selection,
}

impl FileReader {
    pub fn new(input: InputSettings) -> Self {
        let is_text_given = !input.all_text_fields().eq(InputSettings::default().all_text_fields());
        let choices = Choices { input, is_text_given, ..Choices::default() };
        Self { choices, format: None, encoding: None, selection: Selection::default() }
    }

    /// Opens each file when its turn comes. `-` is standard input.
    pub fn files(&self, names: &[PathBuf]) -> Entries {
        let reader = self.clone();
        let listed = |name: PathBuf| match source::files(&name) {
            Ok(files) => files.into_iter().map(|file| (file, Ok(()))).collect(),
            Err(error) => vec![(name, Err(error))],
        };
        self.entries(Vec::from(names).into_iter().flat_map(listed).map(move |(file, listing)| match file.to_str() {
            Some("-") => ("standard input".to_owned(), reader.open(Box::new(io::stdin()), &file)),
            _ => {
                let opened = listing.and_then(|()| File::open(&file)).map_err(Error::from);
                (file.display().to_string(), opened.and_then(|input| reader.open(Box::new(input), &file)))
            }
        }))
    }

    /// As if `input` were the content of a file of this name.
    pub fn read(&self, input: impl Read + Send + 'static, name: &str) -> Entries {
        self.entries([(name.to_owned(), self.open(Box::new(input), Path::new(name)))].into_iter())
    }

    /// One review, whatever line ends it holds.
    pub fn text(&self, text: String, name: &str) -> Entries {
        let records = Box::new([Ok(FileRecord::at_line(1, Content::Text(text.into_bytes())))].into_iter());
        self.entries([(name.to_owned(), Ok(Opened { records, start: Vec::new() }))].into_iter())
    }

    fn open(&self, input: Input, path: &Path) -> Result<Opened> {
        let (magic, mut input) = peek(input)?;
        let wanted = self.choices.wanted();
        let open: fn(File, Wanted) -> Result<Records> = match &magic[..] {
            b"PK\x03\x04" => workbook::open_xlsx,
            b"\xd0\xcf\x11\xe0" => workbook::open_xls,
            b"PAR1" => |file, _| parquet::open(file),
            _ => return self.open_text(input, path, &wanted),
        };
        // These formats are read from their end, which a pipe does not allow.
        let mut file = if path.is_file() { File::open(path)? } else { files::temporary()? };
        if !path.is_file() {
            io::copy(&mut input, &mut file)?;
        }
        // Their ends hold the checksums or the sizes of all their parts.
        file.seek(io::SeekFrom::Start(file.metadata()?.len().saturating_sub(IDENTIFYING_BYTES as u64)))?;
        let mut end = Vec::new();
        file.read_to_end(&mut end).and_then(|_| file.rewind())?;
        Ok(Opened { records: open(file, wanted)?, start: checksum(end).into_bytes() })
    }

    fn open_text(&self, input: Input, path: &Path, wanted: &Wanted) -> Result<Opened> {
        let (text, stream) =
            sample::take(as_utf8(input, self.encoding)?, path.is_file()).context("cannot read the start")?;
        let format = self.format.unwrap_or_else(|| detect::format(path, &text, wanted));
        ensure!(self.format.is_some() || text.matches('\0').count() * 20 <= text.len(), "this is not a text file");
        let is_python = text.trim_start_matches(['[', ' ', '\r', '\n']).starts_with("{'");
        ensure!(!is_python || self.format == Some(FileFormat::Text), json::PRINTED_PYTHON);
        // JSON can spell one character in 12 bytes, and a record has other fields too.
        let limit = 12 * self.choices.input.max_chars + (4 << 20);
        let records = match format {
            FileFormat::Json => Box::new(JsonValues::new(stream, limit.max(LARGEST_COLUMNS_BYTES), PART_BYTES)),
            FileFormat::Csv => csv::open(Lines::new(stream, limit), &text, csv::SEPARATORS, wanted)?,
            FileFormat::Tsv => csv::open(Lines::new(stream, limit), &text, b"\t", wanted)?,
            FileFormat::Jsonl => each_line(stream, limit, Content::Json),
            FileFormat::Text => each_line(stream, limit, Content::Text),
        };
        Ok(Opened { records, start: text.into_bytes() })
    }

    fn entries(&self, mut files: impl Iterator<Item = (String, Result<Opened>)> + Send + 'static) -> Entries {
        let (choices, mut count) = (self.choices.clone(), 0);
        let (mut open, mut ready) = (None::<(Reviews, Records)>, VecDeque::new());
        self.selection.of(std::iter::from_fn(move || {
            loop {
                if let Some(next) = ready.pop_front() {
                    open.take_if(|_| matches!(next, Err(Problem::File(_))));
                    return Some(next);
                }
                let Some((reviews, records)) = &mut open else {
                    match files.next()? {
                        (name, Ok(Opened { records, start })) => {
                            let identity = checksum(&start[..start.len().min(IDENTIFYING_BYTES)]);
                            let sample = String::from_utf8_lossy(&start).into_owned();
                            open = Some((Reviews::new(name, &choices, identity, sample, count), records));
                        }
                        (name, Err(error)) => ready.push_back(Err(Problem::File(format!("{name}: {error:#}")))),
                    }
                    continue;
                };
                match records.next() {
                    Some(Ok(record)) => {
                        ready.extend(reviews.read(record));
                        count = reviews.count;
                    }
                    Some(Err(error)) => {
                        let rest = if reviews.has_begun() { "; the rest cannot be read" } else { "" };
                        ready.push_back(Err(Problem::File(format!("{}: {error}{rest}", reviews.name))));
                    }
                    None => open = None,
                }
            }
        }))
    }
}

fn each_line(stream: Stream, limit: usize, content: fn(Vec<u8>) -> Content) -> Records {
    Box::new(Lines::new(stream, limit).filter_map(move |line| match line {
        Ok(line) if line.is_cut => Some(Ok(FileRecord::at_line(line.number, Content::Bad(too_long(limit))))),
        Ok(line) if line.bytes.trim_ascii().is_empty() => None,
        Ok(line) => Some(Ok(FileRecord::at_line(line.number, content(line.bytes)))),
        Err(error) => Some(Err(error)),
    }))
}

/// The records of JSON Lines or of a JSON array, whatever they hold, each with its place.
pub fn json_records(path: &Path) -> Result<impl Iterator<Item = Result<(String, Result<Value>)>>> {
    let input: Input = if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let (text, stream) = sample::take(as_utf8(input, None)?, path.is_file())?;
    let records = match detect::format(Path::new(""), &text, &Wanted::Usual) {
        FileFormat::Json => Box::new(JsonValues::new(stream, LARGEST_EVENT_BYTES, usize::MAX)),
        _ => each_line(stream, LARGEST_EVENT_BYTES, Content::Json),
    };
    let parsed = |content| match content {
        Content::Json(bytes) => Ok(json::parse(&utf8(&bytes)?)?.0),
        _ => Err(anyhow!(too_long(LARGEST_EVENT_BYTES))),
    };
    Ok(records.map(move |record| Ok(record.map(|FileRecord { place, content }| (place, parsed(content)))?)))
}
