//! Work on all of a store, in short transactions that other writers can come between: retention, and a new taxonomy.

use std::num::NonZeroU32;

use anyhow::Result;
use aspectd_core::taxonomy::TaxonomySettings;

use super::rows;
use crate::facts;
use crate::review::today;
use crate::sql::{Cell, Db};
use crate::store::Store;

const REVIEWS_AT_ONCE: usize = 4096;
const BLOCKS_AT_ONCE: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Retention {
    pub days: Option<NonZeroU32>,
    pub most_reviews: Option<usize>,
}

impl Retention {
    pub(super) fn oldest_day(self) -> u32 {
        self.days.map_or(0, |days| today().saturating_sub(days.get()))
    }

    /// The reviews that it does not keep.
    fn expired(self, db: Db) -> Result<Vec<i64>> {
        let (oldest, mut expired, mut kept) = (self.oldest_day(), Vec::new(), 0);
        db.query("SELECT id, facts FROM aspectd_blocks ORDER BY id DESC", &[], &mut |row| {
            let is_full = self.most_reviews.is_some_and(|most| kept >= most);
            for fact in facts::read(row[0].number(), row[1].bytes()) {
                if is_full || fact.kept_from() < oldest { expired.push(fact.id) } else { kept += 1 }
            }
            Ok(())
        })?;
        Ok(expired)
    }
}

impl Store {
    /// Gives the number of reviews that it deleted.
    pub fn expire(&self, retention: Retention) -> Result<usize> {
        if retention.days.is_none() && retention.most_reviews.is_none() {
            return Ok(0);
        }
        let expired = self.read(|db| retention.expired(db))?;
        for ids in expired.chunks(REVIEWS_AT_ONCE) {
            self.write(|writer| writer.save(ids.iter().map(|&id| (id, None)).collect()))?;
        }
        Ok(expired.len())
    }

    pub fn taxonomy(&self) -> Result<TaxonomySettings> {
        let read = |db: Db| db.all("SELECT taxonomy FROM aspectd_state", &[], |row| row[0].text().to_owned());
        Ok(serde_json::from_str(&self.read(read)?.concat())?)
    }

    /// Later reviews are grouped by it, and earlier ones once `regroup` has come to them.
    pub fn set_taxonomy(&self, taxonomy: &TaxonomySettings) -> Result<()> {
        let source = serde_json::to_string(taxonomy)?;
        self.write(|writer| writer.db.run("UPDATE aspectd_state SET taxonomy = ?", &[Cell::Text(&source)]))
    }

    /// Groups anew some reviews from block `first` on, if another taxonomy or release grouped them.
    /// Gives the block to go on from, or `None` at the end.
    pub fn regroup(&self, first: i64) -> Result<Option<i64>> {
        self.write(|writer| {
            let sql = format!(
                "SELECT id FROM aspectd_blocks WHERE id >= ? AND stamp <> ? ORDER BY id LIMIT {BLOCKS_AT_ONCE}"
            );
            let stale = writer.db.all(&sql, &[first, writer.grouper.stamp].map(Cell::Number), |row| row[0].number())?;
            let reviews = rows::by_id(writer.db, stale.iter().flat_map(|&block| facts::ids_of(block)))?;
            writer.save(reviews.into_iter().map(|(id, review)| (id, Some(review))).collect())?;
            Ok(stale.last().map(|last| last + 1))
        })
    }

    pub fn regroup_all(&self) -> Result<()> {
        let mut next = Some(0);
        while let Some(first) = next {
            next = self.regroup(first)?;
        }
        Ok(())
    }

    /// A temporary copy that is grouped by another taxonomy.
    pub fn grouped_by(&self, taxonomy: &TaxonomySettings) -> Result<Self> {
        let copy = Self::temporary()?;
        copy.set_taxonomy(taxonomy)?;
        self.read(|db| {
            for block in db.all("SELECT id FROM aspectd_blocks ORDER BY id", &[], |row| row[0].number())? {
                let reviews = rows::by_id(db, facts::ids_of(block))?;
                copy.write(|writer| writer.save(reviews.into_iter().map(|(id, review)| (id, Some(review))).collect()))?;
            }
            Ok(copy)
        })
    }

    /// For a store that only mirrors a topic: empties it if it mirrors one that has since been replaced.
    pub fn keep_only(&self, stream: &str) -> Result<()> {
        self.write(|writer| {
            if writer.db.number("SELECT count(*) FROM aspectd_positions WHERE stream <> ?", &[Cell::Text(stream)])? > 0
            {
                for table in
                    ["reviews", "superseded", "tombstones", "positions", "words", "blocks", "tags", "free_tags"]
                {
                    writer.db.run(&format!("DELETE FROM aspectd_{table}"), &[])?;
                }
                writer.db.run("UPDATE aspectd_state SET revision = revision + 1", &[])?;
            }
            Ok(())
        })
    }
}
