//! Holds rows on disk until all are known, since any row may bring a new column.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};

use anyhow::{Context, Result, ensure};
use aspectd_system::files;
use serde_json::{Map, Value};

/// As many as Excel has.
const MOST_COLUMNS: usize = 16_384;

/// Each holds the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Empty,
    Integer,
    Number,
    Text,
}

pub struct Spool {
    file: BufWriter<File>,
    indexes: HashMap<String, usize>,
    pub columns: Vec<(String, Kind)>,
    pub length: u64,
}

/// What a cell shows where its column is text.
pub fn text(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl Spool {
    pub fn new() -> Result<Self> {
        Ok(Self { file: BufWriter::new(files::temporary()?), indexes: HashMap::new(), columns: Vec::new(), length: 0 })
    }

    /// Its index. It is added if it is new.
    pub fn column(&mut self, name: &str) -> Result<usize> {
        if !self.indexes.contains_key(name) {
            ensure!(self.columns.len() < MOST_COLUMNS, "the records have over {MOST_COLUMNS} fields between them");
            self.indexes.insert(name.to_owned(), self.columns.len());
            self.columns.push((name.to_owned(), Kind::Empty));
        }
        Ok(self.indexes[name])
    }

    pub fn add(&mut self, row: &Map<String, Value>) -> Result<()> {
        let mut cells = Vec::new();
        for (name, cell) in row {
            let kind = match cell.as_f64() {
                None if cell.is_null() => Kind::Empty,
                // A spreadsheet would round a longer one, which is likely an id.
                Some(number) if number.abs() < 1e15 => {
                    if cell.is_f64() {
                        Kind::Number
                    } else {
                        Kind::Integer
                    }
                }
                _ => Kind::Text,
            };
            let index = self.column(name)?;
            self.columns[index].1 = kind.max(self.columns[index].1);
            cells.push((index, cell));
        }
        self.length += 1;
        serde_json::to_writer(&mut self.file, &cells).context("cannot keep the rows; set TMPDIR to a folder with room")
    }

    /// Each with a cell for every column.
    pub fn rows(self) -> Result<impl Iterator<Item = Result<Vec<Value>>>> {
        let (mut file, width) = (self.file.into_inner()?, self.columns.len());
        file.rewind()?;
        Ok(serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter().map(move |cells| {
            let (mut row, cells): (_, Vec<(usize, Value)>) = (vec![Value::Null; width], cells?);
            cells.into_iter().for_each(|(index, cell)| row[index] = cell);
            Ok(row)
        }))
    }
}
