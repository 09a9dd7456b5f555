//! Finds a text table's separator, and reads its rows under its header.

use std::cmp::Reverse;
use std::io::Cursor;

use anyhow::{Result, anyhow};
use serde_json::Map;

use super::header::{self, SAMPLE_ROWS, Wanted, filled};
use super::lines::Lines;
use super::record::{Content, FileRecord, Records};
use super::rows::Rows;

pub const SEPARATORS: &[u8] = b",;\t|";
/// So many rows show the order of dates.
const ROWS_AHEAD: usize = 1000;

pub struct Header {
    separator: u8,
    /// The header and the titles above it.
    pub rows: usize,
    pub names: Vec<String>,
    /// More than the names, if every row ends with separators that the header lacks.
    width: usize,
}

/// A malformed row has no cells.
fn sample_rows(sample: &str, separator: u8, width: Option<usize>) -> impl Iterator<Item = Vec<String>> {
    let lines = Lines::new(Box::new(Cursor::new(sample.to_owned())), usize::MAX);
    let text = |cell: &Vec<u8>| String::from_utf8_lossy(cell).into_owned();
    Rows::new(lines, separator, width)
        .flatten()
        .map(move |row| row.cells.unwrap_or_default().iter().map(text).collect())
}

pub fn first_rows(sample: &str, separator: u8) -> Vec<Vec<String>> {
    sample_rows(sample, separator, None).take(SAMPLE_ROWS).collect()
}

/// The header is the first row that names a text column, under the separator that splits it most.
/// A row of one cell comes last, since a title may be the text column's name too.
pub fn find_header(sample: &str, separators: &[u8], wanted: &Wanted) -> Option<Header> {
    let mut candidates = Vec::new();
    for &separator in separators {
        let rows = first_rows(sample, separator);
        let widths = |from: usize| rows[from..].iter().filter(|cells| filled(cells) > 0).map(Vec::len);
        if let Wanted::Numbers = wanted {
            let width =
                widths(0).max_by_key(|&width| (widths(0).filter(|&other| other == width).count(), Reverse(width)))?;
            candidates.push(Header { separator, rows: 0, names: header::numbers(width), width });
            continue;
        }
        for row in wanted.candidates(&rows) {
            let (names, first) = (rows[row].clone(), widths(row + 1).next().unwrap_or(0));
            let width = if widths(row + 1).all(|width| width == first) { first.max(names.len()) } else { names.len() };
            candidates.push(Header { separator, rows: row + 1, names, width });
        }
    }
    candidates.into_iter().min_by_key(|header| {
        (header.names.len() == 1, filled(&header.names) == 1, header.rows, Reverse(header.names.len()))
    })
}

pub fn open(lines: Lines, sample: &str, separators: &[u8], wanted: &Wanted) -> Result<Records> {
    if sample.trim().is_empty() {
        return Ok(Box::new(std::iter::empty()));
    }
    let header = find_header(sample, separators, wanted).ok_or_else(|| {
        let advice =
            if sample.contains('\u{fffd}') { "; the file is not UTF-8, so name its --encoding too" } else { "" };
        anyhow!(
            wanted.not_found(&Vec::from_iter(separators.iter().map(|&separator| first_rows(sample, separator))))
                + advice
        )
    })?;
    // With one column there is no separator, and a comma is part of the text.
    let separator = if header.names.len() == 1 { b'\n' } else { header.separator };
    let first = Content::Header(
        header.names.clone(),
        sample_rows(sample, separator, Some(header.width)).skip(header.rows).take(ROWS_AHEAD).collect(),
    );
    let rows = Rows::new(lines, separator, Some(header.width)).skip(header.rows);
    let last_text = header.names.iter().rposition(|name| wanted.is_text(name));
    let table = Table { columns: header::distinct(&header.names), last_text, header };
    let records = rows.filter_map(move |row| {
        let record = |row: super::rows::Row| {
            let content = row.cells.map_or_else(|cause| Some(Content::Bad(cause)), |cells| table.row(cells));
            content.map(|content| FileRecord::at_line(row.line, content))
        };
        row.map(record).transpose()
    });
    Ok(Box::new([Ok(FileRecord { place: String::new(), content: first })].into_iter().chain(records)))
}

struct Table {
    header: Header,
    columns: Vec<String>,
    last_text: Option<usize>,
}

impl Table {
    fn row(&self, cells: Vec<Vec<u8>>) -> Option<Content> {
        let filled = 1 + cells.iter().rposition(|cell| !cell.trim_ascii().is_empty())?;
        let names = &self.header.names;
        if self.header.rows > 0 && names.len() > 1 && cells.iter().eq(names.iter().map(String::as_bytes)) {
            return None;
        }
        let has_text =
            self.last_text.and_then(|last| cells.get(last)).is_some_and(|cell| !cell.trim_ascii().is_empty());
        if !has_text && cells[0].trim_ascii().eq_ignore_ascii_case(b"total") {
            return None;
        }
        // A surplus cell, even an empty one, may come from a separator in the text.
        let has_surplus = cells.len() > self.header.width && self.last_text != Some(names.len() - 1);
        if filled > names.len()
            || has_surplus
            || self.last_text.is_some_and(|last| cells.len() <= last && cells.len() == 1)
        {
            let named = names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
            return Some(Content::Bad(format!(
                "the row has {} cells and the header {named}; a cell that holds the separator needs quotes",
                cells.len()
            )));
        }
        let (mut fields, mut garbled) = (Map::new(), Vec::new());
        for (name, cell) in self.columns.iter().zip(cells) {
            let text = String::from_utf8(cell).unwrap_or_else(|error| {
                garbled.push(name.clone());
                String::from_utf8_lossy(error.as_bytes()).into_owned()
            });
            fields.insert(name.clone(), text.into());
        }
        Some(Content::Row(fields, garbled))
    }
}
