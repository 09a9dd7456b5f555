//! Writes reviews, and with them all that follows from them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use aspectd_core::text::grammar::{fold, words};

use crate::facts;
use crate::grouping::Grouper;
use crate::review::Review;
use crate::sql::{Access, Cell, Db};
use crate::store::Store;
use crate::tags::{self, Tag};

pub struct Writer<'a> {
    pub db: Db<'a>,
    pub grouper: &'a mut Grouper,
}

impl Store {
    /// Every writer groups by the taxonomy in the store, whatever its own settings say.
    pub(super) fn write<T>(&self, work: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let mut grouper = self.grouper();
        self.transact(Access::Write, |db| {
            let source = db.all("SELECT taxonomy FROM aspectd_state", &[], |row| row[0].text().to_owned())?.concat();
            let kept = grouper.take().filter(|grouper| grouper.source == source);
            work(&mut Writer { db, grouper: grouper.insert(kept.map_or_else(|| Grouper::new(source), Ok)?) })
        })
    }
}

impl Writer<'_> {
    /// By id. `None` deletes.
    pub fn save(&mut self, mut reviews: BTreeMap<i64, Option<Review>>) -> Result<()> {
        if reviews.is_empty() {
            return Ok(());
        }
        reviews.values_mut().flatten().for_each(|review| self.grouper.group(review));
        let kept: Vec<_> = reviews.iter().filter_map(|(id, review)| Some((*id, review.as_ref()?))).collect();
        for table in ["aspectd_reviews", "aspectd_words"] {
            let ids = reviews.keys().map(|&id| [Cell::Number(id)]);
            self.db.run_each(&format!("DELETE FROM {table} WHERE id IN ({{}})"), ids)?;
        }
        self.insert(&kept)?;
        self.count(&reviews, &kept)?;
        self.db.run("UPDATE aspectd_state SET revision = revision + 1", &[])
    }

    fn insert(&mut self, reviews: &[(i64, &Review)]) -> Result<()> {
        let written = |(_, review): &(i64, &Review)| {
            Ok((review.identity(), serde_json::to_string(review)?, fold(&words(&review.searched()).join(" "))))
        };
        let written = reviews.iter().map(written).collect::<Result<Vec<_>>>()?;
        let rows = reviews.iter().zip(&written).map(|((id, review), (identity, body, _))| {
            let is_corrected = review.mentions.iter().any(|mention| mention.correction.is_some());
            let [id, key, is_corrected] = [*id, review.key, is_corrected.into()].map(Cell::Number);
            [id, Cell::Bytes(identity), key, is_corrected, Cell::Text(body)]
        });
        self.db.run_each("INSERT INTO aspectd_reviews VALUES {}", rows)?;
        let rows = reviews.iter().zip(&written).map(|((id, _), (.., words))| [Cell::Number(*id), Cell::Text(words)]);
        self.db.run_each("INSERT INTO aspectd_words VALUES {}", rows)
    }

    /// Replaces the facts of the `changed` reviews with those of the `kept` ones.
    fn count(&mut self, changed: &BTreeMap<i64, Option<Review>>, kept: &[(i64, &Review)]) -> Result<()> {
        let numbers = BTreeSet::from_iter(changed.keys().map(|&id| facts::block_of(id)));
        let numbers = || numbers.iter().map(|&number| [Cell::Number(number)]);
        let (mut blocks, mut lost, own_stamp) = (BTreeMap::new(), HashMap::new(), self.grouper.stamp);
        self.db.query_each("SELECT id, stamp, facts FROM aspectd_blocks WHERE id IN ({})", numbers(), &mut |row| {
            let mut others = Vec::new();
            for fact in facts::read(row[0].number(), row[2].bytes()) {
                match changed.contains_key(&fact.id) {
                    true => fact.tags().for_each(|tag| *lost.entry(tag).or_default() += 1),
                    false => fact.copy_to(&mut others),
                }
            }
            // A block that two groupings have written has the stamp of neither.
            let stamp = if others.is_empty() || row[1].number() == own_stamp { own_stamp } else { 0 };
            blocks.insert(row[0].number(), (stamp, others));
            Ok(())
        })?;
        let tagged: Vec<_> = kept.iter().map(|(_, review)| tags::of(review)).collect();
        let mut gained = HashMap::<&Tag, i64>::new();
        tagged.iter().flatten().for_each(|tag| *gained.entry(tag).or_default() += 1);
        let ids = tags::exchange(self.db, gained, lost)?;
        for ((id, review), tags) in kept.iter().zip(&tagged) {
            let (_, block) = blocks.entry(facts::block_of(*id)).or_insert((own_stamp, Vec::new()));
            facts::write(*id, review, &Vec::from_iter(tags.iter().map(|tag| ids[tag])), block);
        }
        self.db.run_each("DELETE FROM aspectd_blocks WHERE id IN ({})", numbers())?;
        let filled = blocks.iter().filter(|(_, (_, facts))| !facts.is_empty());
        let rows =
            filled.map(|(number, (stamp, facts))| [Cell::Number(*number), Cell::Number(*stamp), Cell::Bytes(facts)]);
        self.db.run_each("INSERT INTO aspectd_blocks VALUES {}", rows)
    }
}
