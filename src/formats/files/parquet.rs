//! Reads the rows of a Parquet file, a page at a time.

use std::fs::File;

use anyhow::Result;
use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;
use parquet::record::reader::RowIter;
use serde_json::Value;

use super::record::{Content, FileRecord, Records, in_background};

/// Of each column. The library's own 1,024 long texts could take hundreds of megabytes.
const ROWS_AT_ONCE: usize = 64;

pub fn open(file: File) -> Result<Records> {
    in_background(move |send| {
        let rows = RowIter::from_file_into(Box::new(SerializedFileReader::new(file)?)).with_batch_size(ROWS_AT_ONCE);
        for (number, row) in (1_u64..).zip(rows) {
            let json = serde_json::to_vec(&Value::from_iter(
                row?.into_columns().into_iter().map(|(name, field)| (name, value(field))),
            ))?;
            send(FileRecord { place: format!("row {number}"), content: Content::Json(json) })?;
        }
        Ok(())
    })
}

/// Some writers do not mark their strings as such.
fn value(field: Field) -> Value {
    match &field {
        Field::Bytes(bytes) => bytes.as_utf8().map_or_else(|_| field.to_json_value(), Value::from),
        _ => field.to_json_value(),
    }
}
