//! A short summary: the top categories and terms on each side, and the newest reviews.

use anyhow::Result;
use aspectd_core::review::{Polarity, Tally};
use schemars::JsonSchema;
use serde::Serialize;

use super::calendar::Calendar;
use super::census::{Census, Counts};
use super::figures::Tallied;
use super::listing::{self, Listed, ListedMention};
use super::question::Question;
use super::scan::Scan;
use super::tallies::ranked;
use crate::keep::by_id;
use crate::review::{Mention, term_name};
use crate::sql::Db;
use crate::store::Store;
use crate::tags::{self, Kind};

const TOP: usize = 6;
const QUOTES: usize = 2;
const RECENT: usize = 12;

#[derive(Serialize, JsonSchema)]
pub struct Insights {
    reviews: usize,
    praised: Ranking,
    blamed: Ranking,
    recent: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
struct Ranking {
    categories: Vec<Ranked>,
    terms: Vec<Ranked>,
}

#[derive(Serialize, JsonSchema)]
struct Ranked {
    name: String,
    counts: Tally,
    quotes: Vec<Quote>,
}

#[derive(Serialize, JsonSchema)]
struct Quote {
    lang: String,
    mention: ListedMention,
}

impl Store {
    pub fn insights(&self) -> Result<Insights> {
        self.read(insights)
    }
}

fn insights(db: Db) -> Result<Insights> {
    let (all, calendar) = (Question::default(), Calendar::default());
    let scan = Scan::new(db, &all)?;
    let counts = Counts::take(db, &scan, &calendar)?;
    let kinds = [&Kind::CATEGORIES[..2], &Kind::TERMS[..2]].concat();
    let top = tags::by_id(db, kinds.into_iter().flat_map(|kind| counts.most_frequent(&[kind], TOP)))?;
    let census = Census::take(db, &scan, &calendar, &[], &Vec::from_iter(top.iter().map(|known| known.id)))?;
    let mut ranking = |kinds: [Kind; 3], polarity: Polarity| {
        let kind = kinds[polarity as usize];
        let candidates = Vec::from_iter(top.iter().filter(|known| known.tag.kind == kind));
        let rows = ranked(db, &counts, (kinds, &candidates), |tally| tally.of(polarity), TOP)?;
        let with_quotes = |Tallied { name, counts, .. }| {
            let detail = top.iter().zip(&census.details).find(|(it, _)| it.tag.kind == kind && it.tag.value == name);
            let is_meant = |mention: &&Mention| {
                let category = mention.counted.as_ref().and_then(|counted| counted.category.as_ref());
                let has_name =
                    if kinds == Kind::TERMS { term_name(&mention.term) == name } else { category == Some(&name) };
                has_name && mention.polarity() == polarity
            };
            let reviews =
                by_id(db, detail.into_iter().flat_map(|(_, detail)| detail.examples()).copied().take(QUOTES))?;
            let quotes = reviews.iter().filter_map(|(_, review)| {
                let mention = listing::mention(review, review.mentions.iter().find(is_meant)?);
                Some(Quote { lang: review.lang.clone(), mention })
            });
            Ok(Ranked { quotes: quotes.collect(), name, counts })
        };
        rows.into_iter().map(with_quotes).collect::<Result<Vec<_>>>()
    };
    let mut side =
        |it| anyhow::Ok(Ranking { categories: ranking(Kind::CATEGORIES, it)?, terms: ranking(Kind::TERMS, it)? });
    let (praised, blamed) = (side(Polarity::Positive)?, side(Polarity::Negative)?);
    let newest = listing::list(db, &all, RECENT)?;
    Ok(Insights { reviews: newest.total, praised, blamed, recent: newest.reviews })
}
