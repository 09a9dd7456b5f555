//! Writes rows as Parquet, with a column of numbers where all of its cells are.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use serde_json::Value;

use super::spool::{Kind, Spool, text};

const GROUP_BYTES: usize = 32 << 20;

pub fn write(spool: Spool, out: &File) -> Result<()> {
    let columns = spool.columns.clone();
    let field = |(name, kind): &(String, Kind)| {
        let (physical, logical) = match kind {
            Kind::Integer => (Physical::INT64, None),
            Kind::Number => (Physical::DOUBLE, None),
            Kind::Empty | Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let builder = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        builder.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
    };
    let schema = Type::group_type_builder("opinions").with_fields(columns.iter().map(field).collect::<Result<_, _>>()?);
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(out, Arc::new(schema.build()?), Arc::new(properties))?;
    let mut rows = spool.rows()?.peekable();
    while rows.peek().is_some() {
        let (mut held, mut bytes) = (Vec::new(), 0);
        while let Some(row) = rows.next_if(|_| bytes < GROUP_BYTES).transpose()? {
            bytes += row.iter().map(|cell| size_of::<Value>() + text(cell).len()).sum::<usize>();
            held.push(row);
        }
        let mut group = writer.next_row_group()?;
        for (index, (_, kind)) in columns.iter().enumerate() {
            let (column, cells) =
                (group.next_column()?.context("a column is missing")?, held.iter().map(|row| &row[index]));
            match kind {
                Kind::Integer => write_column::<Int64Type>(column, cells.map(Value::as_i64))?,
                Kind::Number => write_column::<DoubleType>(column, cells.map(Value::as_f64))?,
                Kind::Empty | Kind::Text => {
                    let bytes = |cell: &Value| (!cell.is_null()).then(|| ByteArray::from(text(cell).into_bytes()));
                    write_column::<ByteArrayType>(column, cells.map(bytes))?;
                }
            }
        }
        group.close()?;
    }
    Ok(writer.close().map(drop)?)
}

fn write_column<T: DataType>(
    mut column: SerializedColumnWriter,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let mut levels = Vec::new();
    let values: Vec<_> = cells.inspect(|cell| levels.push(i16::from(cell.is_some()))).flatten().collect();
    column.typed::<T>().write_batch(&values, Some(&levels), None)?;
    Ok(column.close()?)
}
