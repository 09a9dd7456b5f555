//! A SQLite file.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

use super::database::{Access, Cell, Database};

/// With `secure_delete`, a deleted review's words are overwritten in the file.
const OF_A_FILE: &str = "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 16000; PRAGMA journal_size_limit = 0;";
const OF_A_TEMPORARY_ONE: &str = "PRAGMA page_size = 8192; PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;";

struct Sqlite(Connection);

/// With no file, the database is deleted when the connection closes.
pub fn connect(file: Option<&Path>) -> Result<Box<dyn Database>> {
    if let Some(file) = file.filter(|file| !file.exists()) {
        // It will hold review text.
        File::options().create(true).append(true).mode(0o600).open(file)?;
    }
    let connection = Connection::open(file.map(std::path::absolute).transpose()?.unwrap_or_default())?;
    connection.busy_timeout(Duration::from_secs(30))?;
    connection.set_prepared_statement_cache_capacity(256);
    connection.execute_batch(if file.is_some() { OF_A_FILE } else { OF_A_TEMPORARY_ONE })?;
    connection.execute_batch("PRAGMA cache_size = -48000; PRAGMA temp_store = FILE;")?;
    Ok(Box::new(Sqlite(connection)))
}

impl Database for Sqlite {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.script(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" })
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.0.execute_batch(&sql.replace("BIGINT", "INTEGER").replace("BYTEA", "BLOB"))?)
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        Ok(self.0.table_exists(None, name)?)
    }

    fn query(&mut self, sql: &str, values: &[Cell], visit: &mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()> {
        let values = values.iter().map(|value| match *value {
            Cell::Number(number) => ValueRef::Integer(number),
            Cell::Text(text) => ValueRef::Text(text.as_bytes()),
            Cell::Bytes(bytes) => ValueRef::Blob(bytes),
        });
        let mut statement = self.0.prepare_cached(sql)?;
        let width = statement.column_count();
        let mut rows = statement.query(params_from_iter(values))?;
        while let Some(row) = rows.next()? {
            let cell = |column| {
                Ok(match row.get_ref(column)? {
                    ValueRef::Integer(number) => Cell::Number(number),
                    ValueRef::Blob(bytes) => Cell::Bytes(bytes),
                    other => Cell::Text(other.as_str()?),
                })
            };
            visit(&(0..width).map(cell).collect::<Result<Vec<_>>>()?)?;
        }
        Ok(())
    }
}
