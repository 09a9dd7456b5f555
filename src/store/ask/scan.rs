//! Goes through the reviews that a question asks about. Numbers and lists both come from here, so they agree.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use anyhow::Result;
use aspectd_core::taxonomy::NO_CATEGORY;
use aspectd_core::text::grammar::{fold, term_words};
use aspectd_core::text::language;

use super::calendar::day_of;
use super::question::Question;
use crate::facts::{self, Fact};
use crate::review::name;
use crate::sql::{Cell, Db};
use crate::tags::{self, Kind, TagId};

const MOST_SEARCHED_WORDS: usize = 8;

pub struct Scan {
    /// A review with no date is in none.
    days: Option<RangeInclusive<u32>>,
    /// `None` for one that no review has.
    required: Vec<Option<TagId>>,
    /// Sorted.
    found: Option<Vec<i64>>,
    skips_repeats: bool,
    /// By their numbers, the tags of the category.
    in_category: Option<Vec<bool>>,
    pub tag_numbers: usize,
}

/// As tags have it.
pub fn category_name(question: &Question) -> Option<&str> {
    question.category.as_deref().map(|category| if category == NO_CATEGORY { "" } else { category })
}

impl Scan {
    pub fn new(db: Db, question: &Question) -> Result<Self> {
        let lang =
            question.lang.iter().map(|lang| (Kind::Language, "", language::primary(&lang.to_lowercase()).to_owned()));
        let meta = question.meta.iter().map(|(field, value)| (Kind::Meta, &**field, name(value.trim())));
        let mut required = Vec::new();
        for (kind, name, value) in lang.chain(meta) {
            let found = tags::by_value(db, [(kind, &*value)])?;
            required.push(found.into_iter().find(|known| known.tag.name == name).map(|known| known.id));
        }
        let tag_numbers = tags::highest_number(db)? + 1;
        let mut in_category = None;
        if let Some(category) = category_name(question) {
            let chosen = in_category.insert(vec![false; tag_numbers]);
            for kind in [Kind::Complaint, Kind::Praise].into_iter().chain(Kind::CATEGORIES).chain(Kind::TERMS) {
                tags::ids_by_name(db, kind, category)?.into_iter().for_each(|id| chosen[id.number()] = true);
            }
        }
        let is_dated = question.from.or(question.to).is_some();
        Ok(Self {
            days: is_dated.then(|| days(question)),
            required,
            found: question.search.as_deref().map(|words| search(db, words)).transpose()?,
            skips_repeats: question.skip_repeats,
            in_category,
            tag_numbers,
        })
    }

    /// Whether an opinion's tag is of the category that was asked for.
    #[inline]
    pub fn counts(&self, tag: TagId) -> bool {
        self.in_category.as_ref().is_none_or(|chosen| chosen[tag.number()])
    }

    /// Gives the number of repeats that it has left out.
    pub fn run(&self, db: Db, mut visit: impl FnMut(Fact)) -> Result<u32> {
        let (mut texts, mut repeats) = (HashSet::new(), 0);
        let is_asked_for = |fact: &Fact| {
            self.days.as_ref().is_none_or(|days| fact.day().is_some_and(|day| days.contains(&day)))
                && self.required.iter().all(|&wanted| fact.tags().any(|tag| Some(tag) == wanted))
                && self.found.as_ref().is_none_or(|found| found.binary_search(&fact.id).is_ok())
        };
        db.query("SELECT id, facts FROM aspectd_blocks ORDER BY id", &[], &mut |row| {
            for fact in facts::read(row[0].number(), row[1].bytes()) {
                // Before the filters, so that the parts of a number add up to it.
                let is_repeat = self.skips_repeats && fact.fingerprint() != 0 && !texts.insert(fact.fingerprint());
                match (is_asked_for(&fact), is_repeat) {
                    (true, false) => visit(fact),
                    (true, true) => repeats += 1,
                    _ => {}
                }
            }
            Ok(())
        })?;
        Ok(repeats)
    }
}

pub fn days(question: &Question) -> RangeInclusive<u32> {
    question.from.map_or(0, day_of)..=question.to.map_or(u32::MAX, day_of)
}

/// Words are letters and digits, so none of them means anything to `LIKE`.
fn search(db: Db, text: &str) -> Result<Vec<i64>> {
    let words = term_words(text).into_iter().take(MOST_SEARCHED_WORDS);
    let patterns: Vec<_> = words.map(|word| format!("%{}%", fold(&word))).collect();
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT id FROM aspectd_words WHERE {} ORDER BY id",
        vec!["words LIKE ?"; patterns.len()].join(" AND ")
    );
    db.all(&sql, &Vec::from_iter(patterns.iter().map(|pattern| Cell::Text(pattern))), |row| row[0].number())
}
