//! Cuts a JSON array, or a run of JSON values, into records without holding it all.
//!
//! Only brackets and quotes are followed, so one malformed value spoils no other.

use std::io::{self, BufRead};

use super::{FileRecord, too_long};
use crate::format::Mapping;
use crate::format::encoding::Stream;

pub struct JsonValues {
    stream: Stream,
    limit: usize,
    mapping: Mapping,
    line: u64,
    is_in_array: bool,
}

impl JsonValues {
    pub fn new(stream: Stream, limit: usize, mapping: Mapping) -> Self {
        Self { stream, limit, mapping, line: 1, is_in_array: false }
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.stream.fill_buf()?.first().copied())
    }

    fn take(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\n');
        self.stream.consume(1);
    }

    fn read(&mut self) -> io::Result<Option<FileRecord>> {
        loop {
            let Some(byte) = self.peek()? else {
                let is_cut = std::mem::take(&mut self.is_in_array);
                return Ok(is_cut.then(|| FileRecord::bad(self.line, "the file ends before its array is closed")));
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
        if bytes.len() > self.limit {
            return Ok(Some(FileRecord::bad(line, too_long(self.limit))));
        }
        Ok(Some(FileRecord::read(line, bytes, |bytes| match serde_json::from_slice::<String>(bytes) {
            Ok(text) => self.mapping.plain_text(text.as_bytes()),
            Err(_) => self.mapping.json(bytes),
        })))
    }

    fn value(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let (mut depth, mut is_in_string, mut is_escaped) = (0_usize, false, false);
        while let Some(byte) = self.peek()? {
            if depth == 0 && !is_in_string && !bytes.is_empty() && matches!(byte, b',' | b']' | b'\n') {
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
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth <= 1 => break,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
        }
        Ok(bytes)
    }
}

impl Iterator for JsonValues {
    type Item = io::Result<FileRecord>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
