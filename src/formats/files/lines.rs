//! Reads lines with any of the three line ends, in bounded memory.

use std::io::{self, BufRead};

use crate::encoding::Stream;

#[derive(Clone, Debug)]
pub struct Line {
    pub number: u64,
    /// Without the line end.
    pub bytes: Vec<u8>,
    /// The line was over the limit, and its tail is gone.
    pub is_cut: bool,
}

pub struct Lines {
    stream: Stream,
    pub limit: usize,
    number: u64,
    /// Waiting to see whether a newline follows a carriage return would stall a live stream.
    is_after_return: bool,
}

impl Lines {
    pub fn new(stream: Stream, limit: usize) -> Self {
        Self { stream, limit, number: 0, is_after_return: false }
    }

    fn read(&mut self) -> io::Result<Option<Line>> {
        if std::mem::take(&mut self.is_after_return) && self.stream.fill_buf()?.first() == Some(&b'\n') {
            self.stream.consume(1);
        }
        self.number += 1;
        let mut line = Line { number: self.number, bytes: Vec::new(), is_cut: false };
        loop {
            let buffer = self.stream.fill_buf()?;
            if buffer.is_empty() {
                return Ok((!line.bytes.is_empty()).then_some(line));
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let length = end.unwrap_or(buffer.len());
            let room = self.limit - line.bytes.len();
            line.bytes.extend(&buffer[..length.min(room)]);
            line.is_cut |= length > room;
            self.is_after_return = buffer.get(length) == Some(&b'\r');
            self.stream.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(Some(line));
            }
        }
    }
}

impl Iterator for Lines {
    type Item = io::Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
