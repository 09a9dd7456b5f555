//! Cuts a JSON array, or a run of JSON values, into records without holding it all. `serde_json`
//! finds where each value ends.

use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::record::{Content, FileRecord, too_long};
use crate::encoding::Stream;
use crate::json::{NOT_A_NUMBER, PRINTED_PYTHON};

pub struct JsonValues {
    stream: Stream,
    limit: usize,
    /// An array of objects within an object is cut into parts of about this size. Any other may be a column.
    part_bytes: usize,
    line: u64,
    is_in_array: bool,
    /// What has been read of the present record.
    taken: Vec<u8>,
    /// How much of that leads up to an array that is still open.
    head: Option<usize>,
}

impl Read for JsonValues {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Some(slot), Some(byte)) = (buffer.first_mut(), self.peek()?) else { return Ok(0) };
        if self.taken.len() >= self.limit {
            return Err(io::Error::other(too_long(self.limit) + "; save it as JSON Lines"));
        }
        *slot = byte;
        self.taken.push(byte);
        self.pass(byte);
        Ok(1)
    }
}

impl JsonValues {
    pub fn new(stream: Stream, limit: usize, part_bytes: usize) -> Self {
        Self { stream, limit, part_bytes, line: 1, is_in_array: false, taken: Vec::new(), head: None }
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.stream.fill_buf()?.first().copied())
    }

    fn pass(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\n');
        self.stream.consume(1);
    }

    fn record(&mut self) -> io::Result<Option<FileRecord>> {
        while self.head.is_none() {
            let Some(byte) = self.peek()? else {
                return if self.is_in_array {
                    Err(io::Error::other("the file ends before its array is closed"))
                } else {
                    Ok(None)
                };
            };
            match byte {
                b'[' if !self.is_in_array => self.is_in_array = true,
                b']' if self.is_in_array => self.is_in_array = false,
                b',' | b' ' | b'\t' | b'\r' | b'\n' => {}
                _ => break,
            }
            self.pass(byte);
        }
        let (line, is_outer_object) =
            (self.line, self.head.is_some() || (!self.is_in_array && self.peek()? == Some(b'{')));
        let content = match is_outer_object {
            true => self.object()?,
            false => self.value().map(|()| Content::Json(std::mem::take(&mut self.taken)))?,
        };
        Ok(Some(FileRecord::at_line(line, content)))
    }

    /// Whoever parses the result checks the punctuation that this only copies.
    fn object(&mut self) -> io::Result<Content> {
        loop {
            let byte = self.peek()?.ok_or_else(|| io::Error::other("the file ends before its object is closed"))?;
            match (byte, self.head) {
                (b'[', None) => self.head = Some(self.taken.len() + 1),
                (b']', Some(_)) => self.head = None,
                (b'}', None) => {
                    return self.read_exact(&mut [0]).map(|()| Content::Json(std::mem::take(&mut self.taken)));
                }
                (b',', Some(head))
                    if self.taken.len() - head > self.part_bytes && self.taken.trim_ascii_end().ends_with(b"}") =>
                {
                    self.pass(byte);
                    let part = [&self.taken[..], b"]}"].concat();
                    self.taken.truncate(head);
                    return Ok(Content::PartOfJson(part));
                }
                (b',' | b':' | b' ' | b'\t' | b'\r' | b'\n', _) => {}
                _ if self.taken.is_empty() => {}
                _ => {
                    self.value()?;
                    continue;
                }
            }
            self.read_exact(&mut [0])?;
        }
    }

    fn value(&mut self) -> io::Result<()> {
        // Only the byte after a number shows its end, and `serde_json` would keep that byte.
        if matches!(self.peek()?, Some(b'-' | b'0'..=b'9')) {
            while self.peek()?.is_some_and(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte)) {
                self.read_exact(&mut [0])?;
            }
            return Ok(());
        }
        let parsed = IgnoredAny::deserialize(&mut serde_json::Deserializer::from_reader(&mut *self));
        parsed.map(drop).map_err(|error| match self.taken.last() {
            _ if error.is_io() => error.into(),
            _ if error.is_eof() => io::Error::other("the file ends within a record"),
            Some(b'N' | b'I') => io::Error::other(NOT_A_NUMBER),
            Some(b'\'') => io::Error::other(PRINTED_PYTHON),
            _ => io::Error::other(format!(
                "not valid JSON: {}",
                error.to_string().split(" at line").next().unwrap_or_default()
            )),
        })
    }
}

impl Iterator for JsonValues {
    type Item = io::Result<FileRecord>;

    fn next(&mut self) -> Option<Self::Item> {
        self.record().map_err(|error| io::Error::other(format!("line {}: {error}", self.line))).transpose()
    }
}
