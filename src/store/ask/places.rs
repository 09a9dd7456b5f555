//! Chooses the fields of `meta` that the answers are split by.

use anyhow::Result;

use crate::sql::{Cell, Db};
use crate::tags::{self, Kind, Known};

const MOST_FIELDS: usize = 100;
/// A field with more values is an id or a text, unless each value has many reviews.
const FEW_VALUES: usize = 200;
const REVIEWS_OF_A_SHOP: i64 = 10;
const MOST_VALUES: usize = 1000;
const MOST_PLACES: usize = 3000;
/// So many values that each have one review are names or numbers.
const FEWEST_IDS: usize = 13;

pub struct Places {
    /// The languages, and then the values of each field.
    pub tags: Vec<Known>,
    pub fields: Vec<String>,
    pub crowded: Vec<String>,
}

impl Places {
    pub fn choose(db: Db, by: &[String]) -> Result<Self> {
        let mut places =
            Self { tags: tags::by_name(db, Kind::Language, "", FEW_VALUES)?, fields: Vec::new(), crowded: Vec::new() };
        let known = tags::names(db, Kind::Meta, MOST_FIELDS)?;
        for field in by {
            let alike = || known.iter().find(|known| known.to_lowercase() == field.to_lowercase());
            let field = known.iter().find(|known| *known == field).or_else(alike).unwrap_or(field);
            let values = largest(db, field, MOST_VALUES.min(MOST_PLACES / by.len()))?;
            places.add(field, values);
        }
        for field in known.iter().filter(|_| by.is_empty()) {
            let values = tags::by_name(db, Kind::Meta, field, MOST_VALUES + 1)?;
            let (count, reviews) = (values.len(), values.iter().map(|value| value.uses).sum::<i64>());
            let is_place = match count {
                0..FEWEST_IDS => true,
                FEWEST_IDS..=FEW_VALUES => reviews > count as i64,
                _ => count <= MOST_VALUES && reviews >= REVIEWS_OF_A_SHOP * count as i64,
            };
            match is_place && places.tags.len() + count <= MOST_PLACES {
                true => places.add(field, values),
                false => places.crowded.push(field.clone()),
            }
        }
        places.tags.sort_by(|a, b| a.tag.cmp(&b.tag));
        Ok(places)
    }

    fn add(&mut self, field: &String, values: Vec<Known>) {
        if !self.fields.contains(field) {
            self.fields.push(field.clone());
            self.tags.extend(values);
        }
    }
}

fn largest(db: Db, field: &str, most: usize) -> Result<Vec<Known>> {
    let sql = "SELECT id FROM aspectd_tags WHERE kind = ? AND name = ? ORDER BY uses DESC, value LIMIT ?";
    let values = [Cell::Number(Kind::Meta as i64), Cell::Text(field), Cell::Number(most as i64)];
    let ids = db.all(sql, &values, |row| tags::TagId::new(Kind::Meta, row[0].number() as usize))?;
    tags::by_id(db, ids)
}
