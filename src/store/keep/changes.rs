//! Applies events and tombstones, a batch in each transaction. A repeat changes nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;
use aspectd_core::review::Source;

use super::corrections::labels;
use super::rows;
use super::upkeep::Retention;
use super::versions::{edited, is_deleted_already, is_newer, merge, outlives};
use crate::event::Event;
use crate::review::Review;
use crate::sql::{Cell, Db, hash};
use crate::store::Store;

pub enum Change {
    Event(Box<Event>),
    /// `source` is the place of the input's tombstone.
    Tombstone {
        key: Vec<u8>,
        source: Option<Source>,
    },
}

/// A record of the output topic. One that cannot be read has no change.
pub struct Positioned {
    pub partition: i32,
    pub offset: i64,
    pub change: Option<Change>,
}

/// What became of a batch. The first five count events.
#[derive(Clone, Debug, Default)]
pub struct Loaded {
    pub stored: u64,
    pub repeated: u64,
    pub superseded: u64,
    pub deleted: u64,
    pub expired: u64,
    /// The ids of the labels that went with deleted reviews or edited sentences.
    pub withdrawn: Vec<String>,
}

impl Loaded {
    pub fn add(&mut self, more: Self) {
        self.stored += more.stored;
        self.repeated += more.repeated;
        self.superseded += more.superseded;
        self.deleted += more.deleted;
        self.expired += more.expired;
    }
}

impl Store {
    pub fn apply(&self, changes: Vec<Change>, retention: Retention) -> Result<Loaded> {
        self.write(|writer| {
            let (reviews, loaded) = Batch::run(writer.db, changes, retention)?;
            writer.save(reviews).map(|()| loaded)
        })
    }

    /// The offsets are stored with the changes. Records that another replica has stored are passed over.
    pub fn apply_from(&self, stream: &str, records: Vec<Positioned>, retention: Retention) -> Result<Loaded> {
        self.write(|writer| {
            let (mut next, mut changes) = (positions(writer.db, stream)?, Vec::new());
            for Positioned { partition, offset, change } in records {
                if next.get(&partition).is_none_or(|&next| offset >= next) {
                    next.insert(partition, offset + 1);
                    changes.extend(change);
                }
            }
            let rows =
                next.iter().map(|(&part, &next)| [Cell::Text(stream), Cell::Number(part.into()), Cell::Number(next)]);
            let sql = "INSERT INTO aspectd_positions VALUES {}
                ON CONFLICT (stream, part) DO UPDATE SET next_offset = excluded.next_offset";
            writer.db.run_each(sql, rows)?;
            let (reviews, loaded) = Batch::run(writer.db, changes, retention)?;
            writer.save(reviews).map(|()| loaded)
        })
    }

    /// Each partition's first offset that has not been stored.
    pub fn positions(&self, stream: &str) -> Result<BTreeMap<i32, i64>> {
        self.read(|db| positions(db, stream))
    }

    pub fn forget_position(&self, stream: &str, partition: i32) -> Result<()> {
        let values = [Cell::Text(stream), Cell::Number(partition.into())];
        self.write(|writer| writer.db.run("DELETE FROM aspectd_positions WHERE stream = ? AND part = ?", &values))
    }
}

fn positions(db: Db, stream: &str) -> Result<BTreeMap<i32, i64>> {
    let sql = "SELECT part, next_offset FROM aspectd_positions WHERE stream = ?";
    Ok(db.all(sql, &[Cell::Text(stream)], |row| (row[0].number() as i32, row[1].number()))?.into_iter().collect())
}

/// The part of the store that a batch can touch.
#[derive(Default)]
struct Batch {
    reviews: HashMap<[u8; 16], (i64, Review)>,
    by_key: HashMap<i64, Vec<[u8; 16]>>,
    tombstones: HashMap<i64, Option<Source>>,
    superseded: HashSet<i64>,
    changed: BTreeMap<i64, Option<[u8; 16]>>,
    last_id: i64,
    loaded: Loaded,
}

impl Batch {
    /// Gives the reviews to save.
    fn run(db: Db, changes: Vec<Change>, retention: Retention) -> Result<(BTreeMap<i64, Option<Review>>, Loaded)> {
        let (mut batch, oldest) = (Self::read(db, &changes)?, retention.oldest_day());
        let (known, mut buried) = (batch.superseded.clone(), BTreeMap::new());
        for change in changes {
            match change {
                Change::Event(event) if event.review.day().is_some_and(|day| day < oldest) => batch.loaded.expired += 1,
                Change::Event(event) => batch.put(*event),
                Change::Tombstone { key, source } => {
                    buried.insert(hash(&[&key]), serde_json::to_string(&source)?);
                    batch.delete(hash(&[&key]), source);
                }
            }
        }
        let sql =
            "INSERT INTO aspectd_tombstones VALUES {} ON CONFLICT (key_hash) DO UPDATE SET source = excluded.source";
        db.run_each(sql, buried.iter().map(|(key, source)| [Cell::Number(*key), Cell::Text(source)]))?;
        let superseded = batch.superseded.difference(&known).map(|&event| [Cell::Number(event)]);
        db.run_each("INSERT INTO aspectd_superseded VALUES {} ON CONFLICT DO NOTHING", superseded)?;
        db.run("UPDATE aspectd_state SET last_review = ?", &[Cell::Number(batch.last_id)])?;
        let saved = |(id, identity): (i64, Option<_>)| (id, identity.and_then(|it| Some(batch.reviews.remove(&it)?.1)));
        Ok((batch.changed.into_iter().map(saved).collect(), batch.loaded))
    }

    fn read(db: Db, changes: &[Change]) -> Result<Self> {
        let (mut identities, mut deleted, mut replayed) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
        for change in changes {
            match change {
                Change::Event(event) => {
                    identities.entry(event.review.identity()).or_insert_with(Vec::new).push(event_hash(&event.review));
                    replayed.extend(event.review.is_replay.then_some(event.review.key));
                }
                Change::Tombstone { key, .. } => deleted.extend([hash(&[key])]),
            }
        }
        let mut batch = Self { last_id: db.number("SELECT last_review FROM aspectd_state", &[])?, ..Self::default() };
        let mut stored = rows::select(db, "identity IN ({})", identities.keys().map(|identity| Cell::Bytes(identity)))?;
        stored.extend(rows::select(
            db,
            "key_hash IN ({}) AND key_hash <> 0",
            deleted.iter().copied().map(Cell::Number),
        )?);
        for (id, review) in stored {
            batch.by_key.entry(review.key).or_default().push(review.identity());
            batch.reviews.insert(review.identity(), (id, review));
        }
        let rivals = identities.values().flatten().map(|&event| [Cell::Number(event)]);
        db.query_each("SELECT event FROM aspectd_superseded WHERE event IN ({})", rivals, &mut |row| {
            batch.superseded.insert(row[0].number());
            Ok(())
        })?;
        let sql = "SELECT key_hash, source FROM aspectd_tombstones WHERE key_hash IN ({})";
        db.query_each(sql, replayed.union(&deleted).map(|&key| [Cell::Number(key)]), &mut |row| {
            batch.tombstones.insert(row[0].number(), serde_json::from_str(row[1].text())?);
            Ok(())
        })?;
        Ok(batch)
    }

    fn put(&mut self, event: Event) {
        if self.tombstones.get(&event.review.key).is_some_and(|source| is_deleted_already(&event, source.as_ref())) {
            return self.loaded.deleted += 1;
        }
        if self.superseded.contains(&event_hash(&event.review)) {
            return self.loaded.repeated += 1;
        }
        let (identity, key) = (event.review.identity(), event.review.key);
        let id = match self.reviews.get_mut(&identity) {
            None => {
                self.last_id += 1;
                self.reviews.insert(identity, (self.last_id, event.review));
                self.last_id
            }
            Some((id, stored)) if stored.event_id == event.review.event_id => match merge(stored, event) {
                true => *id,
                false => return self.loaded.repeated += 1,
            },
            Some((id, stored)) => {
                self.loaded.superseded += 1;
                if !is_newer(&event, stored) {
                    return;
                }
                let review = edited(stored, event.review);
                let earlier = std::mem::replace(stored, review);
                self.superseded.insert(event_hash(&earlier));
                let kept: Vec<_> = labels(stored).map(|label| label.id).collect();
                self.loaded.withdrawn.extend(labels(&earlier).map(|label| label.id).filter(|id| !kept.contains(id)));
                *id
            }
        };
        self.loaded.stored += 1;
        self.by_key.entry(key).or_default().push(identity);
        self.changed.insert(id, Some(identity));
    }

    fn delete(&mut self, key: i64, source: Option<Source>) {
        let earlier = self.tombstones.get(&key).cloned().flatten();
        let mut kept = Vec::new();
        for identity in self.by_key.remove(&key).unwrap_or_default() {
            // A later version may have another key.
            let Some((id, review)) = self.reviews.get(&identity).filter(|(_, review)| review.key == key) else {
                continue;
            };
            if outlives(review, source.as_ref(), earlier.as_ref()) {
                kept.push(identity);
                continue;
            }
            self.loaded.deleted += 1;
            self.loaded.withdrawn.extend(labels(review).map(|label| label.id));
            self.superseded.insert(event_hash(review));
            self.changed.insert(*id, None);
            self.reviews.remove(&identity);
        }
        self.by_key.insert(key, kept);
        self.tombstones.insert(key, source);
    }
}

fn event_hash(review: &Review) -> i64 {
    hash(&[review.event_id.as_bytes()])
}
