//! Finds a table's separator and header, and maps its rows onto reviews.

use std::io::Cursor;

use anyhow::{Result, bail, ensure};
use aspectd_core::review::Review;
use serde_json::{Map, Value};

use super::lines::Lines;
use super::record::{FileRecord, Records};
use super::rows::Rows;
use crate::bad_record::{BadRecord, utf8};
use crate::mapping::Mapping;

pub const SEPARATORS: &[u8] = b",;\t|";
const SAMPLE_ROWS: usize = 30;

pub struct Header {
    separator: u8,
    /// Rows before it are titles and notes.
    pub row: usize,
    pub names: Vec<String>,
    /// More than the names, if every row ends with separators that the header lacks.
    width: usize,
}

/// The first rows of a sample. A malformed one has no cells.
pub fn sample_rows(sample: &str, separator: u8) -> Vec<Vec<String>> {
    let lines = Lines::new(Box::new(Cursor::new(sample.to_owned())), usize::MAX);
    let text = |cell: &Vec<u8>| String::from_utf8_lossy(cell).into_owned();
    Rows::new(lines, separator, None)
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

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// Whether a table can start at this row. Below the first, it must stand out from the titles
/// above it and have its own rows under it, or a review that says "text" would pass for a header.
pub fn can_start_table(rows: &[Vec<String>], index: usize) -> bool {
    let (above, names) = (&rows[..index], &rows[index]);
    if above.iter().all(|row| filled(row) == 0) {
        return true;
    }
    let is_prose = |row: &[String]| row.iter().skip(1).all(|cell| cell.is_empty() || cell.starts_with(' '));
    let is_title =
        |row: &Vec<String>| filled(row) < filled(names) || (is_prose(row) && (index <= 2 || filled(names) == 1));
    let below: Vec<_> = rows[index + 1..].iter().filter(|row| filled(row) > 0).collect();
    let fitting = below.iter().filter(|row| names.len() == 1 || row.len() == names.len()).count();
    above.iter().rev().take_while(|row| filled(row) > 0).all(is_title) && fitting * 2 > below.len()
}

/// The header is the first row that names a text column, under the separator that splits it most.
/// A row of one cell comes last, since a title may be the text column's name too.
pub fn find_header(sample: &str, separators: &[u8], text_fields: &[String]) -> Option<Header> {
    let mut candidates = Vec::new();
    for &separator in separators {
        let rows = sample_rows(sample, separator);
        for (row, names) in rows.iter().enumerate() {
            if names.iter().any(|name| text_fields.iter().any(|field| is_same_name(name, field)))
                && can_start_table(&rows, row)
            {
                let mut widths = rows[row + 1..].iter().filter(|cells| filled(cells) > 0).map(Vec::len);
                let first = widths.next().unwrap_or(0);
                let width = if widths.all(|width| width == first) { first.max(names.len()) } else { names.len() };
                candidates.push(Header { separator, row, names: names.clone(), width });
            }
        }
    }
    candidates.into_iter().min_by_key(|header| {
        (header.names.len() == 1, filled(&header.names) == 1, header.row, std::cmp::Reverse(header.names.len()))
    })
}

pub fn open(lines: Lines, sample: &str, separators: &[u8], mapping: Mapping) -> Result<Records> {
    if sample.trim().is_empty() {
        return Ok(Box::new(std::iter::empty()));
    }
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
    Ok(Box::new(Rows::new(lines, separator, Some(table.header.width)).skip(table.header.row + 1).filter_map(
        move |row| {
            row.map(|row| match row.cells {
                Ok(cells) => table.record(row.line, &cells),
                Err(cause) => Some(FileRecord::bad(row.line, cause)),
            })
            .transpose()
        },
    )))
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
        // A surplus cell, even an empty one, may come from a separator in the text.
        let ends_with_text =
            self.columns.iter().any(|(field, index)| text_fields.contains(field) && index + 1 == names.len());
        if filled > names.len() || (cells.len() > self.header.width && !ends_with_text) || !has_text_cell {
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
