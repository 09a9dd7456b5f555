//! The reviews behind a number.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::{Result, ensure};
use aspectd_core::review::Polarity;
use aspectd_core::text::clipped;
use aspectd_system::UsageError;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::question::Question;
use super::scan::Scan;
use crate::facts::Fact;
use crate::keep::by_id;
use crate::review::{Correction, Mention, Review, term_name};
use crate::sql::Db;
use crate::store::Store;
use crate::tags::{self, Kind, TagId, meta_values};

pub const PAGE: usize = 50;
const MOST_SKIPPED: usize = 1_000_000;

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    /// All that match.
    pub total: usize,
    /// Up to 50 of them, the newest first.
    pub reviews: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ListedReview")]
pub struct Listed {
    /// The store's own.
    pub id: i64,
    pub event_id: String,
    pub review_id: Option<String>,
    pub lang: String,
    pub timestamp: Option<String>,
    /// Each field and its value.
    pub meta: Vec<(String, String)>,
    pub mentions: Vec<ListedMention>,
}

#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "Mention")]
pub struct ListedMention {
    pub polarity: Polarity,
    pub confidence: f64,
    pub category: Option<String>,
    pub before: String,
    pub term: String,
    pub after: String,
    /// The complaints or praise that it counts for.
    pub labels: Vec<String>,
    /// False for one that is removed or ignored.
    pub is_counted: bool,
    pub correction: Option<Correction>,
}

impl Store {
    pub fn list(&self, question: &Question) -> Result<Listing> {
        ensure!(question.skip <= MOST_SKIPPED, UsageError(format!("skip may be {MOST_SKIPPED}; narrow the dates")));
        self.read(|db| list(db, question, PAGE))
    }
}

pub(super) fn list(db: Db, question: &Question, most: usize) -> Result<Listing> {
    let (scan, wanted) = (Scan::new(db, question)?, Wanted::new(db, question)?);
    let (mut newest, mut total) = (BinaryHeap::new(), 0);
    scan.run(db, |fact| {
        if wanted.has(fact, &scan) {
            total += 1;
            newest.push(Reverse((fact.day(), fact.id)));
            if newest.len() > question.skip + most {
                newest.pop();
            }
        }
    })?;
    let mut reviews = by_id(db, newest.into_sorted_vec().into_iter().skip(question.skip).map(|Reverse((_, id))| id))?;
    reviews.sort_by_key(|(id, review)| Reverse((review.day(), *id)));
    Ok(Listing { total, reviews: reviews.iter().map(|(id, review)| listed(*id, review)).collect() })
}

enum Wanted {
    All,
    WithoutOpinion,
    Kinds(Vec<Kind>),
    Tags(Vec<TagId>),
}

impl Wanted {
    fn new(db: Db, question: &Question) -> Result<Self> {
        let of_polarity = |kinds: [Kind; 3]| question.polarity.map_or(kinds.to_vec(), |it| vec![kinds[it as usize]]);
        let (kinds, value) = match question {
            Question { without_opinion: true, .. } => return Ok(Self::WithoutOpinion),
            Question { complaint: Some(label), .. } => (vec![Kind::Complaint], label.clone()),
            Question { praise: Some(label), .. } => (vec![Kind::Praise], label.clone()),
            Question { term: Some(term), .. } => (of_polarity(Kind::TERMS), term.clone()),
            Question { polarity: Some(Polarity::Negative), .. } => return Ok(Self::Kinds(vec![Kind::Complaint])),
            Question { polarity: Some(Polarity::Positive), .. } => return Ok(Self::Kinds(vec![Kind::Praise])),
            Question { polarity: Some(_), .. } => {
                return Ok(Self::Kinds(vec![Kind::NeutralCategory, Kind::NeutralTerm]));
            }
            _ => return Ok(Self::All),
        };
        let mut found = tags::by_value(db, kinds.iter().map(|&kind| (kind, &*value)))?;
        if found.is_empty() {
            let as_named = term_name(&value);
            found = tags::by_value(db, kinds.iter().map(|&kind| (kind, &*as_named)))?;
        }
        Ok(Self::Tags(found.into_iter().map(|known| known.id).collect()))
    }

    #[inline]
    fn has(&self, fact: Fact, scan: &Scan) -> bool {
        match self {
            Self::All => true,
            Self::WithoutOpinion => !fact.has_opinion(),
            Self::Kinds(kinds) => fact.tags().any(|tag| kinds.contains(&tag.kind()) && scan.counts(tag)),
            Self::Tags(tags) => fact.tags().any(|tag| tags.contains(&tag) && scan.counts(tag)),
        }
    }
}

fn listed(id: i64, review: &Review) -> Listed {
    Listed {
        id,
        event_id: review.event_id.clone(),
        review_id: review.review_id.clone(),
        lang: review.lang.clone(),
        timestamp: review.time.and_then(|time| Timestamp::from_second(time).ok()).map(|time| time.to_string()),
        meta: meta_values(review),
        mentions: review.mentions.iter().map(|it| mention(review, it)).collect(),
    }
}

pub(super) fn mention(review: &Review, mention: &Mention) -> ListedMention {
    let (before, after) = review.around(mention);
    ListedMention {
        polarity: mention.polarity(),
        confidence: mention.confidence,
        category: mention.counted.as_ref().and_then(|counted| counted.category.clone()),
        before,
        term: clipped(&mention.term, 200),
        after,
        labels: mention.counted.iter().flat_map(|counted| counted.labels.clone()).collect(),
        is_counted: mention.counted.is_some(),
        correction: mention.correction.clone(),
    }
}
