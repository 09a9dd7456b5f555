//! A table that is being written.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use aspectd_core::text::clipped;
use aspectd_system::files;
use rust_xlsxwriter::{Format, Workbook};
use serde_json::{Map, Value};

use super::parquet;
use super::spool::{Kind, Spool, text};

const EXCEL_ROWS: u64 = 1_048_575;
/// Excel's limit is 32,767 units of UTF-16, and a character can take two.
const EXCEL_CELL_UNITS: usize = 32_767;
const STARTS_OF_FORMULAS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    Csv,
    Xlsx,
    Parquet,
}

pub struct Table {
    format: TableFormat,
    spool: Spool,
}

impl Table {
    pub fn new(format: TableFormat) -> Result<Self> {
        Ok(Self { format, spool: Spool::new()? })
    }

    /// So that a table with no rows still has a header.
    pub fn start_with(&mut self, columns: &[&str]) -> Result<()> {
        columns.iter().try_for_each(|name| self.spool.column(name).map(drop))
    }

    pub fn add(&mut self, row: &Map<String, Value>) -> Result<()> {
        let has_room = self.format != TableFormat::Xlsx || self.spool.length < EXCEL_ROWS;
        ensure!(has_room, "a workbook holds {EXCEL_ROWS} rows; write CSV or Parquet, or take a --sample");
        self.spool.add(row)
    }

    /// To standard output if there is no file.
    pub fn save(self, out: Option<&Path>) -> Result<()> {
        files::copy(self.draft()?, out)
    }

    /// For a table that is known to be small.
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let (mut draft, mut bytes) = (self.draft()?, Vec::new());
        draft.rewind()?;
        draft.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn draft(self) -> Result<File> {
        let draft = files::temporary()?;
        match self.format {
            TableFormat::Csv => write_csv(self.spool, &draft)?,
            TableFormat::Xlsx => write_xlsx(self.spool, &draft)?,
            TableFormat::Parquet => parquet::write(self.spool, &draft)?,
        }
        Ok(draft)
    }
}

/// A spreadsheet would run such a text as a formula, were it not for the apostrophe.
fn guarded(text: String) -> String {
    let is_formula = text.trim_start_matches([' ', '\'']).starts_with(STARTS_OF_FORMULAS);
    let is_number = text
        .strip_prefix('-')
        .is_some_and(|digits| digits.starts_with(|it: char| it.is_ascii_digit()) && text.parse::<f64>().is_ok());
    if is_formula && !is_number { format!("'{text}") } else { text }
}

/// The text of a cell that this module wrote to CSV.
pub fn without_guard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| guarded((*text).to_owned()) == cell).unwrap_or(cell)
}

fn write_csv(spool: Spool, mut out: &File) -> Result<()> {
    if spool.columns.is_empty() {
        return Ok(());
    }
    // Without the mark, Excel takes the file for its region's old encoding.
    out.write_all("\u{feff}".as_bytes())?;
    // Where the region's separator is a semicolon, an unquoted one would start a cell of its own.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out);
    writer.write_record(spool.columns.iter().map(|(name, _)| guarded(name.clone())))?;
    for row in spool.rows()? {
        writer.write_record(row?.iter().map(|cell| guarded(text(cell))))?;
    }
    Ok(writer.flush()?)
}

fn write_xlsx(spool: Spool, out: &File) -> Result<()> {
    let (mut book, columns, mut cut) = (Workbook::new(), spool.columns.clone(), 0);
    let sheet = book.add_worksheet_with_constant_memory()?;
    let mut fitting = |text: String| match text.encode_utf16().count() {
        ..=EXCEL_CELL_UNITS => text,
        units => {
            cut += 1;
            clipped(&text, if units == text.chars().count() { EXCEL_CELL_UNITS } else { EXCEL_CELL_UNITS / 2 })
        }
    };
    sheet.set_freeze_panes(1, 0)?;
    for (column, (name, _)) in (0..).zip(&columns) {
        sheet.write_string_with_format(0, column, fitting(name.clone()), &Format::new().set_bold())?;
        sheet.set_column_width(column, 20)?;
    }
    for (number, row) in (1..).zip(spool.rows()?) {
        for ((column, cell), (_, kind)) in (0..).zip(row?).zip(&columns) {
            match cell.as_f64().filter(|_| *kind != Kind::Text) {
                Some(value) => sheet.write_number(number, column, value)?,
                None => sheet.write_string(number, column, fitting(text(&cell)))?,
            };
        }
    }
    if cut > 0 {
        tracing::warn!("{cut} cells are longer than Excel allows, and were cut");
    }
    Ok(book.save_to_writer(out)?)
}
