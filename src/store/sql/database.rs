//! One connection. Statements mark their parameters with `?`, and no column holds a null.

use anyhow::Result;
use sha2::{Digest, Sha256};

/// Of one statement. Shorter ones have a power of two, so that few are ever prepared.
const MOST_ROWS: usize = 256;

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Number(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl<'a> Cell<'a> {
    pub fn number(self) -> i64 {
        if let Self::Number(number) = self { number } else { 0 }
    }

    pub fn text(self) -> &'a str {
        if let Self::Text(text) = self { text } else { "" }
    }

    pub fn bytes(self) -> &'a [u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// All statements see the store as it was at the first.
    Read,
    /// One writer at a time, in all processes.
    Write,
}

pub trait Database: Send {
    fn begin(&mut self, access: Access) -> Result<()>;

    /// Several statements, with PostgreSQL's names of types.
    fn script(&mut self, sql: &str) -> Result<()>;

    fn has_table(&mut self, name: &str) -> Result<bool>;

    fn query(&mut self, sql: &str, values: &[Cell], visit: &mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()>;
}

pub type Db<'a> = &'a mut (dyn Database + 'static);

impl dyn Database {
    pub fn run(&mut self, sql: &str, values: &[Cell]) -> Result<()> {
        self.query(sql, values, &mut |_| Ok(()))
    }

    pub fn all<T>(&mut self, sql: &str, values: &[Cell], read: impl Fn(&[Cell]) -> T) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.query(sql, values, &mut |row| {
            rows.push(read(row));
            Ok(())
        })?;
        Ok(rows)
    }

    /// The first cell of the answer, or 0.
    pub fn number(&mut self, sql: &str, values: &[Cell]) -> Result<i64> {
        Ok(self.all(sql, values, |row| row[0].number())?.pop().unwrap_or(0))
    }

    /// `{}` in the statement stands for a list of the rows, as after `VALUES` or within `IN ()`.
    pub fn query_each<'a, const N: usize>(
        &mut self,
        sql: &str,
        rows: impl IntoIterator<Item = [Cell<'a>; N]>,
        visit: &mut dyn FnMut(&[Cell]) -> Result<()>,
    ) -> Result<()> {
        let (rows, marks) = (Vec::from_iter(rows), format!("({})", ["?"; N].join(",")));
        let mut rest = &rows[..];
        while !rest.is_empty() {
            let (these, later) = rest.split_at(MOST_ROWS.min(1 << rest.len().ilog2()));
            self.query(&sql.replace("{}", &vec![&*marks; these.len()].join(",")), these.as_flattened(), visit)?;
            rest = later;
        }
        Ok(())
    }

    pub fn run_each<'a, const N: usize>(
        &mut self,
        sql: &str,
        rows: impl IntoIterator<Item = [Cell<'a>; N]>,
    ) -> Result<()> {
        self.query_each(sql, rows, &mut |_| Ok(()))
    }
}

/// Stored keys are made with these two, so they may never change.
pub fn digest(parts: &[&[u8]]) -> [u8; 16] {
    let add = |state: Sha256, part: &&[u8]| state.chain_update((part.len() as u64).to_le_bytes()).chain_update(part);
    let digest = parts.iter().fold(Sha256::new(), add).finalize();
    std::array::from_fn(|at| digest[at])
}

/// Never 0, which stands for none.
pub fn hash(parts: &[&[u8]]) -> i64 {
    u128::from_le_bytes(digest(parts)) as i64 | 1
}
