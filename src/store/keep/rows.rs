//! Reads reviews back.

use anyhow::{Result, anyhow};

use crate::review::Review;
use crate::sql::{Cell, Db};

/// `condition` has `{}` for the keys.
pub fn select<'a>(db: Db, condition: &str, keys: impl IntoIterator<Item = Cell<'a>>) -> Result<Vec<(i64, Review)>> {
    let mut found = Vec::new();
    let sql = format!("SELECT id, body FROM aspectd_reviews WHERE {condition}");
    db.query_each(&sql, keys.into_iter().map(|key| [key]), &mut |row| {
        // The parser's message can quote the review.
        let id = row[0].number();
        found.push((id, serde_json::from_str(row[1].text()).map_err(|_| anyhow!("review {id} is damaged"))?));
        Ok(())
    })?;
    Ok(found)
}

pub fn by_id(db: Db, ids: impl IntoIterator<Item = i64>) -> Result<Vec<(i64, Review)>> {
    select(db, "id IN ({})", ids.into_iter().map(Cell::Number))
}
