//! Finds a table's separator and header, and maps its rows onto reviews.

use std::io::Cursor;

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use super::lines::Lines;
use super::rows::Rows;
use super::{FileFormat, FileRecord, Records};
use crate::format::{BadRecord, Mapping, utf8};
use crate::review::Review;

pub const SEPARATORS: &[u8] = b",;\t|";
const SAMPLE_ROWS: usize = 30;

pub struct Header {
    separator: u8,
    /// Rows before it are titles and notes.
    pub row: usize,
    pub names: Vec<String>,
}

/// The first rows of a sample. A malformed one has no cells.
pub fn sample_rows(sample: &str, separator: u8) -> Vec<Vec<String>> {
    let lines = Lines::new(Box::new(Cursor::new(sample.to_owned())), usize::MAX);
    let text = |cell: &Vec<u8>| String::from_utf8_lossy(cell).into_owned();
    Rows::new(lines, separator)
        .take(SAMPLE_ROWS)
        .flatten()
        .map(|row| row.cells.unwrap_or_default().iter().map(text).collect())
        .collect()
}

/// Letter case, outer blanks, and the choice among space, `_` and `-` make no difference.
fn is_same_name(header: &str, field: &str) -> bool {
    let plain =
        |name: &str| name.to_lowercase().replace(['_', '-'], " ").split_whitespace().collect::<Vec<_>>().join(" ");
    plain(header) == plain(field)
}

/// The header is the first row that names a text column, under the separator that splits it most.
pub fn find_header(sample: &str, separators: &[u8], text_fields: &[String]) -> Option<Header> {
    let under = |&separator: &u8| {
        let names_text = |(_, names): &(usize, Vec<String>)| {
            names.iter().any(|name| text_fields.iter().any(|field| is_same_name(name, field)))
        };
        let mut candidates = sample_rows(sample, separator)
            .into_iter()
            .enumerate()
            .filter(names_text)
            .map(|(row, names)| Header { separator, row, names });
        let first = candidates.next()?;
        // A title that happens to be the text column's name stands alone in its row.
        let is_lone = |header: &Header| header.names.iter().filter(|name| !name.trim().is_empty()).count() == 1;
        Some(if is_lone(&first) {
            candidates.find(|next| !is_lone(next) && next.row <= first.row + 3).unwrap_or(first)
        } else {
            first
        })
    };
    separators
        .iter()
        .rev()
        .filter_map(under)
        .max_by_key(|header| (header.names.len() > 1, std::cmp::Reverse(header.row), header.names.len()))
}

pub fn open(lines: Lines, sample: &str, format: FileFormat, mapping: Mapping) -> Result<Records> {
    if sample.trim().is_empty() {
        return Ok(Box::new(std::iter::empty()));
    }
    let separators = if format == FileFormat::Tsv { b"\t" } else { SEPARATORS };
    let settings = &mapping.0;
    let Some(header) = find_header(sample, separators, &settings.text_fields) else {
        bail!(
            "no column is named {:?}{}; --text-field names the column that holds the text",
            settings.text_fields.join(", "),
            likely_columns(sample)
        );
    };
    let mut columns = Vec::new();
    let required = || settings.text_fields.iter().chain(&settings.meta_fields);
    for field in required().chain([&settings.id_field, &settings.lang_field, &settings.timestamp_field]) {
        let mut found = (0..header.names.len()).filter(|&index| is_same_name(&header.names[index], field));
        let column = found.next();
        ensure!(found.next().is_none(), "two columns are named {field:?}; rename one");
        ensure!(
            column.is_some() || required().all(|name| name != field),
            "no column is named {field:?}; the columns are {:?}",
            header.names
        );
        columns.extend(column.map(|index| (field.clone(), index)));
    }
    let table = Table { header, columns, mapping };
    // With one column there is no separator, and a comma is part of the text.
    let separator = if table.header.names.len() == 1 { b'\n' } else { table.header.separator };
    Ok(Box::new(Rows::new(lines, separator).skip(table.header.row + 1).filter_map(move |row| {
        row.map(|row| match row.cells {
            Ok(cells) => table.record(row.line, &cells),
            Err(cause) => Some(FileRecord::bad(row.line, cause)),
        })
        .transpose()
    })))
}

/// Short cells with no sentence marks, as names are and reviews are not.
pub fn looks_like_names(cells: &[String]) -> bool {
    cells.iter().all(|cell| {
        cell.chars().count() <= 40 && !cell.ends_with(['.', '!', '?']) && cell.split_whitespace().count() <= 4
    })
}

fn likely_columns(sample: &str) -> String {
    let rows = SEPARATORS.iter().flat_map(|&separator| sample_rows(sample, separator).into_iter().take(5).enumerate());
    let widest = rows
        .max_by_key(|(index, cells)| (cells.iter().filter(|cell| !cell.is_empty()).count(), std::cmp::Reverse(*index)));
    widest.filter(|(_, cells)| looks_like_names(cells)).map_or(String::new(), |(_, names)| format!(", among {names:?}"))
}

struct Table {
    header: Header,
    /// Each mapped field and its column.
    columns: Vec<(String, usize)>,
    mapping: Mapping,
}

impl Table {
    fn record(&self, line: u64, cells: &[Vec<u8>]) -> Option<FileRecord> {
        let filled = 1 + cells.iter().rposition(|cell| !cell.trim_ascii().is_empty())?;
        let names = &self.header.names;
        let is_header_again =
            cells.len() == names.len() && cells.iter().zip(names).all(|(cell, name)| utf8(cell) == Ok(name));
        if is_header_again && names.len() > 1 {
            return None;
        }
        let text_fields = &self.mapping.0.text_fields;
        let has_text_cell =
            self.columns.iter().any(|(field, index)| text_fields.contains(field) && *index < cells.len());
        let named = names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
        if filled > names.len() || !has_text_cell {
            let cause = format!(
                "the row has {} cells and the header {named}; a cell that holds the separator needs quotes",
                cells.len()
            );
            return Some(FileRecord::bad(line, cause));
        }
        let mapped = self.columns.iter().map(|(_, index)| cells.get(*index).map_or(&[][..], Vec::as_slice));
        Some(FileRecord::read(line, mapped.collect::<Vec<_>>().join(&0x1f), |_| self.review(cells)))
    }

    fn review(&self, cells: &[Vec<u8>]) -> Result<Review, BadRecord> {
        let mut fields = Map::new();
        for (field, cell) in self.columns.iter().filter_map(|(field, index)| Some((field, cells.get(*index)?))) {
            let is_text = self.mapping.0.text_fields.contains(field);
            fields.insert(field.clone(), if is_text { utf8(cell)? } else { utf8(cell)?.trim() }.into());
        }
        self.mapping.value(&Value::Object(fields))
    }
}
