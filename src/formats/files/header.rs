//! Finds the row that names a table's columns.

use std::collections::HashSet;

use crate::exports;

/// So many rows are searched for the header.
pub const SAMPLE_ROWS: usize = 30;

/// What tells a header from the rows around it.
#[derive(Clone)]
pub enum Wanted {
    /// Any of the usual names for a text.
    Usual,
    Named(Vec<String>),
    /// There is no header, and the columns are numbered from 1.
    Numbers,
}

impl Wanted {
    pub fn is_text(&self, name: &str) -> bool {
        match self {
            Self::Named(fields) => fields.iter().any(|field| is_same_name(name, field)),
            _ => exports::is_text(name),
        }
    }

    /// Each row that could be the header.
    pub fn candidates(&self, rows: &[Vec<String>]) -> impl Iterator<Item = usize> {
        let is_header = move |&row: &usize| {
            let texts = (0..rows[row].len()).filter(|&column| self.is_text(&rows[row][column]));
            let (answers, whole): (Vec<_>, Vec<_>) =
                texts.partition(|&column| matches!(self, Self::Usual) && exports::is_answer(&rows[row][column]));
            let has_answers = answers.len() > 1 && answers.iter().all(|&column| may_be_prose(&rows[row + 1..], column));
            (has_answers || !whole.is_empty()) && can_start_table(rows, row)
        };
        (0..rows.len().min(SAMPLE_ROWS)).filter(is_header)
    }

    /// `tables` are the ways to read the first rows.
    pub fn not_found(&self, tables: &[Vec<Vec<String>>]) -> String {
        let rows = tables.iter().flat_map(|rows| rows.iter().take(5).enumerate());
        let widest = rows.max_by_key(|(index, cells)| (filled(cells), std::cmp::Reverse(*index)));
        let names = widest.filter(|(_, cells)| looks_like_names(cells)).map(|(_, names)| format!(", among {names:?}"));
        let (wanted, names) =
            (if let Self::Named(fields) = self { fields.join(", ") } else { "text".into() }, names.unwrap_or_default());
        format!(
            "no column is named {wanted:?}{names}; --text-field names the column that holds the text, or with --no-header numbers it"
        )
    }
}

pub fn may_be_prose(rows: &[Vec<String>], column: usize) -> bool {
    let mut cells = rows.iter().filter_map(|row| row.get(column)).filter(|cell| !cell.trim().is_empty()).peekable();
    cells.peek().is_none() || cells.any(|cell| exports::is_prose(cell))
}

pub fn numbers(width: usize) -> Vec<String> {
    (1..=width).map(|number| number.to_string()).collect()
}

/// A column with no name, or with an earlier one's, gets its number.
pub fn distinct(names: &[String]) -> Vec<String> {
    let mut seen = HashSet::new();
    let own = |(number, name): (usize, &String)| match name.trim() {
        name if !name.is_empty() && seen.insert(name.to_owned()) => name.to_owned(),
        name => format!("{name} (column {number})").trim().to_owned(),
    };
    (1..).zip(names).map(own).collect()
}

/// Letter case, outer blanks, and the choice among space, `_` and `-` make no difference.
pub fn is_same_name(header: &str, field: &str) -> bool {
    let plain =
        |name: &str| name.to_lowercase().replace(['_', '-'], " ").split_whitespace().collect::<Vec<_>>().join(" ");
    plain(header) == plain(field)
}

pub fn filled(cells: &[String]) -> usize {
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
    let below: Vec<_> = rows[index + 1..].iter().take(SAMPLE_ROWS).filter(|row| filled(row) > 0).collect();
    let fitting = below.iter().filter(|row| names.len() == 1 || row.len() == names.len()).count();
    above.iter().rev().take_while(|row| filled(row) > 0).all(is_title) && fitting * 2 > below.len()
}

/// Short cells with no sentence marks, as names are and reviews are not.
pub fn looks_like_names(cells: &[String]) -> bool {
    cells.iter().all(|cell| {
        cell.chars().count() <= 40 && !cell.ends_with(['.', '!', '?']) && cell.split_whitespace().count() <= 4
    })
}
