//! Splits lines into rows of cells.
//!
//! The `csv` crate lets one unclosed quote swallow the rows below it without a word. Here such a
//! row is an error, and reading goes on from its second line.

use std::collections::VecDeque;
use std::io;

use super::lines::{Line, Lines};
use super::record::too_long;

pub struct Row {
    pub line: u64,
    pub cells: Result<Vec<Vec<u8>>, String>,
}

pub struct Rows {
    lines: Lines,
    separator: u8,
    /// The cells in a row, once the header is known.
    width: Option<usize>,
    unread: VecDeque<Line>,
    /// Whether a quote has been seen to follow a backslash within a cell, as Spark writes it.
    is_backslashed: bool,
}

enum Quoted {
    /// The cell ends at this offset, at a separator or the end of the line.
    Closed(usize),
    Open,
    Malformed,
}

impl Rows {
    pub fn new(lines: Lines, separator: u8, width: Option<usize>) -> Self {
        Self { lines, separator, width, unread: VecDeque::new(), is_backslashed: false }
    }

    fn next_line(&mut self) -> io::Result<Option<Line>> {
        self.unread.pop_front().map(Ok).or_else(|| self.lines.next()).transpose()
    }

    fn read(&mut self) -> io::Result<Option<Row>> {
        let Some(first) = self.next_line()? else { return Ok(None) };
        let line = first.number;
        if first.is_cut {
            return Ok(Some(Row { line, cells: Err(too_long(self.lines.limit)) }));
        }
        let mut used = vec![first];
        let mut cells = self.cells(&mut used)?;
        // Tab-separated files often quote nothing, and a review seldom holds a tab on every line.
        let width = self.width;
        let is_whole_row = |line: &Line| Some(line.bytes.split(|&byte| byte == b'\t').count()) == width;
        if self.separator == b'\t' && used.len() > 1 && used.iter().all(is_whole_row) {
            cells = None;
        }
        if cells.is_none() {
            used.drain(1..).rev().for_each(|line| self.unread.push_front(line));
            let plain = || used[0].bytes.split(|&byte| byte == b'\t').map(<[u8]>::to_vec).collect();
            cells = (self.separator == b'\t' && is_whole_row(&used[0])).then(plain);
        }
        Ok(Some(Row { line, cells: cells.ok_or_else(|| "a quote opens here and is never properly closed".to_owned()) }))
    }

    /// Reads the row that starts in `used`, and adds to it each further line that the row takes.
    fn cells(&mut self, used: &mut Vec<Line>) -> io::Result<Option<Vec<Vec<u8>>>> {
        let mut cells = Vec::new();
        let (mut at, mut size) = (0, 0);
        loop {
            let rest = &used[used.len() - 1].bytes[at..];
            let indent = rest.iter().take_while(|&&byte| byte == b' ').count();
            let mut cell = Vec::new();
            let quoted = (rest.get(indent) == Some(&b'"')).then(|| self.unquote(&rest[indent + 1..], &mut cell));
            match quoted {
                Some(Quoted::Closed(end)) => at += indent + 1 + end,
                // A cell like `"Great" food` was written by something that does not quote at all.
                None | Some(Quoted::Malformed) => {
                    cell = rest.iter().copied().take_while(|&byte| byte != self.separator).collect();
                    at += cell.len();
                }
                Some(Quoted::Open) => loop {
                    let Some(line) = self.next_line()? else { return Ok(None) };
                    cell.push(b'\n');
                    size += line.bytes.len() + 64;
                    let state =
                        if size > self.lines.limit { Quoted::Malformed } else { self.unquote(&line.bytes, &mut cell) };
                    used.push(line);
                    match state {
                        Quoted::Closed(end) => break at = end,
                        Quoted::Open => {}
                        Quoted::Malformed => return Ok(None),
                    }
                },
            }
            cells.push(cell);
            if at == used[used.len() - 1].bytes.len() {
                return Ok(Some(cells));
            }
            if used.len() > 1 && self.width.is_some_and(|width| cells.len() > width + 8) {
                return Ok(None);
            }
            at += 1;
        }
    }

    fn unquote(&mut self, bytes: &[u8], cell: &mut Vec<u8>) -> Quoted {
        let mut at = 0;
        while let Some(quote) = bytes[at..].iter().position(|&byte| byte == b'"') {
            cell.extend(&bytes[at..at + quote]);
            at += quote + 1;
            let ends_cell = |at: usize| bytes.get(at).is_none_or(|&byte| byte == self.separator);
            let is_doubled = bytes.get(at) == Some(&b'"') && !ends_cell(at + 1);
            let backslashes = bytes[..at - 1].iter().rev().take_while(|&&byte| byte == b'\\').count();
            if backslashes % 2 == 1 && (self.is_backslashed || !(ends_cell(at) || is_doubled)) {
                self.is_backslashed = true;
                cell.pop();
                cell.push(b'"');
                continue;
            }
            if bytes.get(at) != Some(&b'"') {
                at += bytes[at..].iter().take_while(|&&byte| byte == b' ').count();
                return if bytes.get(at).is_none_or(|&byte| byte == self.separator) {
                    Quoted::Closed(at)
                } else {
                    Quoted::Malformed
                };
            }
            cell.push(b'"');
            at += 1;
        }
        cell.extend(&bytes[at..]);
        Quoted::Open
    }
}

impl Iterator for Rows {
    type Item = io::Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
