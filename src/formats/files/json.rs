//! Cuts a JSON array, or a run of JSON values, into records without holding it all.
//!
//! Only brackets and quotes are followed, so one malformed value spoils no other.

use std::io::{self, BufRead};

use super::record::{FileRecord, past_limit};
use crate::encoding::Stream;
use crate::mapping::Mapping;

/// A value's line, and its bytes or why it has none.
pub type JsonValue = (u64, Result<Vec<u8>, String>);

pub fn review(mapping: &Mapping, (line, value): JsonValue) -> FileRecord {
    let read = |bytes: &[u8]| match serde_json::from_slice::<String>(bytes) {
        Ok(text) => mapping.plain_text(text.as_bytes()),
        Err(_) => mapping.json(bytes),
    };
    value.map_or_else(|cause| FileRecord::bad(line, cause), |bytes| FileRecord::read(line, bytes, read))
}

pub struct JsonValues {
    stream: Stream,
    limit: usize,
    line: u64,
    is_in_array: bool,
}

impl JsonValues {
    pub fn new(stream: Stream, limit: usize) -> Self {
        Self { stream, limit, line: 1, is_in_array: false }
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.stream.fill_buf()?.first().copied())
    }

    fn take(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\n');
        self.stream.consume(1);
    }

    fn read(&mut self) -> io::Result<Option<JsonValue>> {
        loop {
            let Some(byte) = self.peek()? else {
                let is_cut = std::mem::take(&mut self.is_in_array);
                return Ok(is_cut.then(|| (self.line, Err("the file ends before its array is closed".to_owned()))));
            };
            match byte {
                b'[' if !self.is_in_array => self.is_in_array = true,
                b']' if self.is_in_array => self.is_in_array = false,
                b',' | b' ' | b'\t' | b'\r' | b'\n' => {}
                _ => break,
            }
            self.take(byte);
        }
        let line = self.line;
        let bytes = self.value()?;
        Ok(Some((line, if bytes.len() > self.limit { Err(past_limit(self.limit)) } else { Ok(bytes) })))
    }

    fn value(&mut self) -> io::Result<Vec<u8>> {
        let (mut bytes, mut open) = (Vec::new(), Vec::new());
        let (mut previous, mut is_in_string, mut is_escaped) = (0, false, false);
        while let Some(byte) = self.peek()? {
            let is_past_end = match open.last() {
                None => !bytes.is_empty() && matches!(byte, b',' | b']' | b'\n'),
                // These can only mean that it was never closed.
                Some(b'{') => byte == b']' || (byte == b'{' && previous != b':'),
                Some(_) => byte == b'{' && !matches!(previous, b'[' | b','),
            };
            if is_past_end && !is_in_string {
                break;
            }
            self.take(byte);
            if bytes.len() <= self.limit {
                bytes.push(byte);
            }
            match byte {
                _ if is_escaped => is_escaped = false,
                b'\\' if is_in_string => is_escaped = true,
                b'"' => is_in_string = !is_in_string,
                // No string holds a raw newline, so a quote is missing on this line alone.
                b'\n' => is_in_string = false,
                _ if is_in_string => {}
                b'{' | b'[' if open.len() < self.limit => open.push(byte),
                b'}' | b']' if open.len() <= 1 => break,
                b'}' | b']' => drop(open.pop()),
                _ => {}
            }
            previous = if byte.is_ascii_whitespace() { previous } else { byte };
        }
        Ok(bytes)
    }
}

impl Iterator for JsonValues {
    type Item = io::Result<JsonValue>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
