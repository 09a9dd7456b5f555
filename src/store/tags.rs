//! A review is counted by its tags: its day, its language, its places, and what it praises and blames.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};
use aspectd_core::review::Polarity;
use aspectd_core::text::language;
use serde_json::Value;
use strum::FromRepr;

use crate::review::{Review, name, term_name};
use crate::sql::{Cell, Db, hash};

const MOST_META_TAGS: usize = 100;
const NUMBER_BITS: u32 = 28;

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, FromRepr)]
#[repr(u8)]
pub enum Kind {
    Day = 0,
    Language = 1,
    Meta = 2,
    Complaint = 3,
    Praise = 4,
    PraisedCategory = 5,
    BlamedCategory = 6,
    NeutralCategory = 7,
    PraisedTerm = 8,
    BlamedTerm = 9,
    NeutralTerm = 10,
}

impl Kind {
    /// Both in the order of `Polarity::ALL`.
    pub const CATEGORIES: [Self; 3] = [Self::PraisedCategory, Self::BlamedCategory, Self::NeutralCategory];
    pub const TERMS: [Self; 3] = [Self::PraisedTerm, Self::BlamedTerm, Self::NeutralTerm];
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag {
    pub kind: Kind,
    /// The field of `meta`, or the category, or nothing.
    pub name: String,
    pub value: String,
}

/// A tag's kind, above its number. Numbers are used again, so they stay small enough to index an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TagId(pub u32);

impl TagId {
    pub fn new(kind: Kind, number: usize) -> Self {
        Self((kind as u32) << NUMBER_BITS | number as u32)
    }

    #[inline]
    pub fn kind(self) -> Kind {
        Kind::from_repr((self.0 >> NUMBER_BITS) as u8).unwrap_or(Kind::Day)
    }

    #[inline]
    pub fn number(self) -> usize {
        (self.0 & ((1 << NUMBER_BITS) - 1)) as usize
    }

    /// Those of the review itself sort first.
    #[inline]
    pub fn is_of_an_opinion(self) -> bool {
        self.0 >> NUMBER_BITS > Kind::Meta as u32
    }

    fn cell(self) -> [Cell<'static>; 1] {
        [Cell::Number(self.number() as i64)]
    }
}

fn hash_of(kind: Kind, value: &str) -> i64 {
    hash(&[&[kind as u8], value.as_bytes()])
}

/// Each field's path and value. An item of a list is a value of the list's field.
pub fn meta_values(review: &Review) -> Vec<(String, String)> {
    fn add(path: &str, value: &Value, found: &mut Vec<(String, String)>) {
        match value {
            _ if found.len() >= MOST_META_TAGS => {}
            Value::Object(fields) => fields.iter().for_each(|(key, value)| add(&format!("{path}.{key}"), value, found)),
            Value::Array(items) => items.iter().for_each(|item| add(path, item, found)),
            Value::Null => {}
            Value::String(text) if text.trim().is_empty() => {}
            Value::String(text) => found.push((name(path), name(text.trim()))),
            other => found.push((name(path), other.to_string())),
        }
    }
    let mut found = Vec::new();
    review.meta.iter().for_each(|(field, value)| add(field, value, &mut found));
    found
}

pub fn of(review: &Review) -> BTreeSet<Tag> {
    let mut tags = BTreeSet::new();
    let mut add = |kind, name: &str, value: String| tags.extend([Tag { kind, name: name.to_owned(), value }]);
    review.day().into_iter().for_each(|day| add(Kind::Day, "", day.to_string()));
    add(Kind::Language, "", name(language::primary(&review.lang)));
    meta_values(review).into_iter().for_each(|(field, value)| add(Kind::Meta, &field, value));
    for (mention, counted) in review.mentions.iter().filter_map(|it| Some((it, it.counted.as_ref()?))) {
        let (polarity, category) = (mention.polarity(), counted.category.as_deref().unwrap_or_default());
        let kind = if polarity == Polarity::Positive { Kind::Praise } else { Kind::Complaint };
        counted.labels.iter().for_each(|label| add(kind, category, label.clone()));
        if !category.is_empty() {
            add(Kind::CATEGORIES[polarity as usize], category, category.to_owned());
        }
        if !mention.implicit {
            add(Kind::TERMS[polarity as usize], category, term_name(&mention.term));
        }
    }
    tags
}

/// With how many reviews have it.
pub struct Known {
    pub id: TagId,
    pub tag: Tag,
    pub uses: i64,
}

const SELECT: &str = "SELECT id, kind, name, value, uses FROM aspectd_tags";

fn known(row: &[Cell]) -> Known {
    let kind = Kind::from_repr(row[1].number() as u8).unwrap_or(Kind::Day);
    let tag = Tag { kind, name: row[2].text().to_owned(), value: row[3].text().to_owned() };
    Known { id: TagId::new(kind, row[0].number() as usize), tag, uses: row[4].number() }
}

fn select(db: Db, column: &str, keys: impl IntoIterator<Item = [Cell<'static>; 1]>) -> Result<Vec<Known>> {
    let mut found = Vec::new();
    db.query_each(&format!("{SELECT} WHERE {column} IN ({{}})"), keys, &mut |row| {
        found.push(known(row));
        Ok(())
    })?;
    Ok(found)
}

pub fn by_id(db: Db, ids: impl IntoIterator<Item = TagId>) -> Result<Vec<Known>> {
    select(db, "id", ids.into_iter().map(TagId::cell))
}

/// Under whatever name.
pub fn by_value<'a>(db: Db, wanted: impl IntoIterator<Item = (Kind, &'a str)>) -> Result<Vec<Known>> {
    let hashes = BTreeSet::from_iter(wanted.into_iter().map(|(kind, value)| hash_of(kind, value)));
    select(db, "hash", hashes.into_iter().map(|hash| [Cell::Number(hash)]))
}

pub fn by_name(db: Db, kind: Kind, name: &str, most: usize) -> Result<Vec<Known>> {
    let values = [Cell::Number(kind as i64), Cell::Text(name), Cell::Number(most as i64)];
    db.all(&format!("{SELECT} WHERE kind = ? AND name = ? LIMIT ?"), &values, known)
}

/// Only their ids, of which there can be millions.
pub fn ids_by_name(db: Db, kind: Kind, name: &str) -> Result<Vec<TagId>> {
    let values = [Cell::Number(kind as i64), Cell::Text(name)];
    db.all("SELECT id FROM aspectd_tags WHERE kind = ? AND name = ?", &values, |row| {
        TagId::new(kind, row[0].number() as usize)
    })
}

/// Steps through the index, and so never reads all of a name's tags.
pub fn names(db: Db, kind: Kind, most: usize) -> Result<Vec<String>> {
    let mut names = vec![String::new()];
    while names.len() <= most {
        let after = [Cell::Number(kind as i64), Cell::Text(&names[names.len() - 1])];
        let sql = "SELECT name FROM aspectd_tags WHERE kind = ? AND name > ? ORDER BY name LIMIT 1";
        let Some(next) = db.all(sql, &after, |row| row[0].text().to_owned())?.pop() else { break };
        names.push(next);
    }
    names.remove(0);
    names.sort();
    Ok(names)
}

pub fn highest_number(db: Db) -> Result<usize> {
    Ok(db.number("SELECT coalesce(max(id), 0) FROM aspectd_tags", &[])? as usize)
}

/// Counts further reviews for some tags and fewer for others, and gives the ids of the first.
/// A tag that no review has any more is deleted, since it can hold a deleted review's words.
pub fn exchange<'a>(
    db: Db,
    gained: HashMap<&'a Tag, i64>,
    lost: HashMap<TagId, i64>,
) -> Result<HashMap<&'a Tag, TagId>> {
    let mut rows: HashMap<TagId, Known> = HashMap::new();
    let mut ids = HashMap::new();
    for known in by_value(db, gained.keys().map(|tag| (tag.kind, &*tag.value)))? {
        ids.extend(gained.get_key_value(&known.tag).map(|(&tag, _)| (tag, known.id)));
        rows.insert(known.id, known);
    }
    let unread: Vec<_> = lost.keys().copied().filter(|id| !rows.contains_key(id)).collect();
    rows.extend(by_id(db, unread)?.into_iter().map(|known| (known.id, known)));

    let mut fresh: Vec<&Tag> = gained.keys().copied().filter(|tag| !ids.contains_key(tag)).collect();
    fresh.sort_unstable();
    let mut changes: HashMap<TagId, i64> = lost.into_iter().map(|(id, count)| (id, -count)).collect();
    for (tag, number) in fresh.iter().zip(take_numbers(db, fresh.len())?) {
        let id = TagId::new(tag.kind, number);
        ids.insert(tag, id);
        rows.insert(id, Known { id, tag: (*tag).clone(), uses: 0 });
    }
    gained.iter().for_each(|(tag, count)| *changes.entry(ids[tag]).or_default() += count);

    rows.retain(|id, known| {
        changes.get(id).filter(|&&change| change != 0).map(|change| known.uses += change).is_some()
    });
    let (mut kept, unused): (Vec<_>, Vec<_>) = rows.values().partition(|known| known.uses > 0);
    kept.sort_unstable_by_key(|known| known.id.number());
    let cells = kept.iter().map(|Known { id, tag, uses }| {
        let [hash, kind] = [hash_of(tag.kind, &tag.value), tag.kind as i64].map(Cell::Number);
        [id.cell()[0], hash, kind, Cell::Text(&tag.name), Cell::Text(&tag.value), Cell::Number(*uses)]
    });
    db.run_each("INSERT INTO aspectd_tags VALUES {} ON CONFLICT (id) DO UPDATE SET uses = excluded.uses", cells)?;
    db.run_each("DELETE FROM aspectd_tags WHERE id IN ({})", unused.iter().map(|known| known.id.cell()))?;
    db.run_each("INSERT INTO aspectd_free_tags VALUES {}", unused.iter().map(|known| known.id.cell()))?;
    Ok(ids)
}

fn take_numbers(db: Db, count: usize) -> Result<Vec<usize>> {
    let sql = "SELECT id FROM aspectd_free_tags ORDER BY id LIMIT ?";
    let free = db.all(sql, &[Cell::Number(count as i64)], |row| row[0].number() as usize)?;
    let last_free = free.last().copied().unwrap_or(0);
    db.run("DELETE FROM aspectd_free_tags WHERE id <= ?", &[Cell::Number(last_free as i64)])?;
    let first = highest_number(db)?.max(last_free) + 1;
    ensure!(first + count < 1 << NUMBER_BITS, "it has too many different words and values; set store.retention_days");
    Ok(free.into_iter().chain(first..).take(count).collect())
}
