//! Reads the rows of an Excel workbook: of each visible sheet that has a column for the text.

use std::fs::File;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use calamine::{Cell, Data, Reader, SheetType, SheetVisible, Xls, Xlsx};
use serde_json::{Map, Value};

use super::header::{self, Wanted, filled};
use super::record::{Content, FileRecord, Records, in_background};

/// Sheets stream, but the other parts are held in memory, as is all of an `.xls` file.
const MOST_SHEET_BYTES: u64 = 2 << 30;
const MOST_HELD_BYTES: u64 = 128 << 20;
const MOST_COLUMNS: u32 = 16_384;
/// So many rows are read ahead, to find the header and the order of dates.
const ROWS_AHEAD: usize = 500;

type Cells<'a> = &'a mut dyn Iterator<Item = Result<Cell<Data>>>;
type Send<'a> = &'a dyn Fn(FileRecord) -> Result<()>;

pub fn open_xlsx(file: File, wanted: Wanted) -> Result<Records> {
    check_size(&file)?;
    in_background(move |send| {
        let mut book = Xlsx::new(BufReader::new(file))?;
        each_sheet(visible(&book), &wanted, send, |name, read| {
            let mut cells = book.worksheet_cells_reader(name)?;
            let owned = |cell: Cell<calamine::DataRef>| Cell::new(cell.get_position(), cell.get_value().clone().into());
            read(&mut std::iter::from_fn(|| cells.next_cell().transpose()).map(|cell| Ok(owned(cell?))))
        })
    })
}

pub fn open_xls(file: File, wanted: Wanted) -> Result<Records> {
    ensure!(file.metadata()?.len() <= MOST_HELD_BYTES / 2, too_large(MOST_HELD_BYTES / 2));
    in_background(move |send| {
        let mut book = Xls::new(BufReader::new(file)).context("cannot open the workbook, which may have a password")?;
        each_sheet(visible(&book), &wanted, send, |name, read| {
            let range = book.worksheet_range(name)?;
            let (top, left) = range.start().unwrap_or_default();
            let cell = |(row, column, data): (usize, usize, &Data)| {
                Cell::new((top + row as u32, left + column as u32), data.clone())
            };
            read(&mut range.used_cells().map(cell).map(Ok))
        })
    })
}

fn too_large(limit: u64) -> String {
    format!("the workbook is past the limit of {} MB; save it as CSV, which may have any size", limit >> 20)
}

fn check_size(file: &File) -> Result<()> {
    let mut archive = zip::ZipArchive::new(file).context("this zip archive or workbook is damaged")?;
    let is_workbook = archive.index_for_name("xl/workbook.xml").is_some();
    ensure!(is_workbook, "this is a zip archive, and no .xlsx workbook; unpack it, or save the sheet as .xlsx or CSV");
    let (mut sheets, mut held) = (0_u64, 0_u64);
    for index in 0..archive.len() {
        let part = archive.by_index(index)?;
        let (size, name) = (part.size(), part.name()?.into_owned());
        match name.starts_with("xl/worksheets/") {
            true => sheets = sheets.saturating_add(size),
            false if name.starts_with("xl/media/") => continue,
            false => held = held.saturating_add(size),
        }
        ensure!(sheets <= MOST_SHEET_BYTES, too_large(MOST_SHEET_BYTES));
        ensure!(held <= MOST_HELD_BYTES, too_large(MOST_HELD_BYTES));
        ensure!(io::copy(&mut part.take(size + 1), &mut io::sink())? <= size, "the workbook is larger than it says");
    }
    Ok(())
}

fn visible(book: &impl Reader<BufReader<File>>) -> Vec<String> {
    let sheets = book.sheets_metadata().iter();
    sheets
        .filter(|it| it.visible == SheetVisible::Visible && it.typ == SheetType::WorkSheet)
        .map(|it| it.name.clone())
        .collect()
}

fn each_sheet(
    names: Vec<String>,
    wanted: &Wanted,
    send: Send,
    mut with_cells: impl FnMut(&str, &mut dyn FnMut(Cells) -> Result<()>) -> Result<()>,
) -> Result<()> {
    let mut passed_over = Vec::new();
    for name in &names {
        with_cells(name, &mut |cells| {
            passed_over.extend(read_sheet(name, cells, wanted, send)?.map(|rows| (name, rows)));
            Ok(())
        })?;
    }
    if passed_over.len() == names.len() && passed_over.iter().any(|(_, rows)| !rows.is_empty()) {
        bail!(wanted.not_found(&Vec::from_iter(passed_over.into_iter().map(|(_, rows)| rows))));
    }
    for (name, _) in passed_over.iter().filter(|(_, rows)| !rows.is_empty()) {
        tracing::warn!("the sheet {name:?} has no column for the text, and is passed over");
    }
    Ok(())
}

/// Gives the first rows of a sheet that has no header.
fn read_sheet(name: &str, cells: Cells, wanted: &Wanted, send: Send) -> Result<Option<Vec<Vec<String>>>> {
    let mut cells = cells.peekable();
    let mut rows = std::iter::from_fn(|| next_row(&mut cells).transpose())
        .filter(|row| !matches!(row, Ok((_, cells)) if cells.is_empty()));
    let ahead: Vec<_> = rows.by_ref().take(ROWS_AHEAD).collect::<Result<_>>()?;
    let width = ahead.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0);
    let shown = |cell: Option<&Value>| match cell {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Null) | None => String::new(),
        Some(other) => other.to_string(),
    };
    let texts =
        Vec::from_iter(ahead.iter().map(|(_, cells)| Vec::from_iter((0..width).map(|index| shown(cells.get(index))))));
    let (skipped, names) = match wanted.candidates(&texts).min_by_key(|&row| filled(&texts[row]) == 1) {
        _ if matches!(wanted, Wanted::Numbers) && width > 0 => (0, header::numbers(width)),
        Some(row) => (row + 1, texts[row].clone()),
        None => return Ok(Some(texts)),
    };
    let columns = header::distinct(&names);
    send(FileRecord { place: format!("sheet {name:?}"), content: Content::Header(names, texts[skipped..].to_vec()) })?;
    for row in ahead.into_iter().skip(skipped).map(Ok).chain(rows) {
        let (number, cells) = row?;
        let fields: Map<_, _> =
            columns.iter().cloned().zip(cells.into_iter().chain(std::iter::repeat(Value::Null))).collect();
        send(FileRecord {
            place: format!("sheet {name:?}, row {}", u64::from(number) + 1),
            content: Content::Row(fields, Vec::new()),
        })?;
    }
    Ok(None)
}

fn next_row(cells: &mut std::iter::Peekable<Cells>) -> Result<Option<(u32, Vec<Value>)>> {
    let (mut number, mut row) = (None, Vec::new());
    while let Some(cell) =
        cells.next_if(|cell| !matches!((cell, number), (Ok(cell), Some(own)) if cell.get_position().0 != own))
    {
        let cell = cell?;
        let (own, column) = cell.get_position();
        ensure!(column < MOST_COLUMNS, "the workbook is damaged");
        number = Some(own);
        if let Some(value) = value(cell.get_value()) {
            row.resize(row.len().max(column as usize + 1), Value::Null);
            row[column as usize] = value;
        }
    }
    Ok(number.map(|number| (number, row)))
}

fn value(data: &Data) -> Option<Value> {
    Some(match data {
        Data::Empty | Data::Error(_) => return None,
        Data::String(text) if text.trim().is_empty() => return None,
        Data::Int(number) => (*number).into(),
        Data::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => (*number as i64).into(),
        Data::Float(number) => (*number).into(),
        Data::Bool(flag) => (*flag).into(),
        Data::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}").into()
        }
        other => other.to_string().replace("\r\n", "\n").into(),
    })
}
