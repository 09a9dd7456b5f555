//! Puts the answers to a question together.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use aspectd_core::review::Tally;

use super::calendar::{Calendar, date_of};
use super::census::{Census, Counts};
use super::figures::{Answers, Bar, Field, Group, Place, ratio};
use super::places::Places;
use super::question::Question;
use super::scan::{self, Scan};
use super::tallies::ranked;
use super::topics::Topics;
use crate::grouping::UNSPECIFIED;
use crate::review::is_rating;
use crate::sql::Db;
use crate::store::Store;
use crate::tags::{self, Kind, Known};

/// How many complaints and how much praise are tested for a trend: the most frequent, and the most frequent of late.
const WATCHED: [(Kind, usize, usize); 2] = [(Kind::Complaint, 500, 200), (Kind::Praise, 200, 0)];
const CATEGORIES: usize = 200;
const TERMS: usize = 12;
/// The uncategorised terms are looked for among these.
const FREQUENT_TERMS: usize = 3000;
const PLACE_WORDS: [&str; 10] =
    ["store", "shop", "branch", "hotel", "location", "place", "site", "property", "listing", "restaurant"];
const REVIEWS_OF_THE_PRIOR: f64 = 10.0;

impl Store {
    pub fn answers(&self, question: &Question) -> Result<Answers> {
        self.read(|db| answers(db, question))
    }
}

/// It is that of the whole store, so that two shops are compared over the same periods.
fn calendar(db: Db, question: &Question) -> Result<Calendar> {
    let (wanted, days) = (scan::days(question), tags::by_name(db, Kind::Day, "", usize::MAX >> 1)?);
    let days = days.iter().filter_map(|day| Some((day.tag.value.parse().ok()?, day.uses)));
    Ok(Calendar::new(&Vec::from_iter(BTreeSet::from_iter(days.filter(|(day, _)| wanted.contains(day))))))
}

fn answers(db: Db, question: &Question) -> Result<Answers> {
    let (scan, calendar) = (Scan::new(db, question)?, calendar(db, question)?);
    let (places, counts) = (Places::choose(db, &question.by)?, Counts::take(db, &scan, &calendar)?);
    let watched = WATCHED.into_iter().flat_map(|(kind, most, lately)| {
        [counts.most_frequent(&[kind], most), counts.most_frequent_lately(&[kind], lately)].concat()
    });
    let mut watched = tags::by_id(db, BTreeSet::from_iter(watched))?;
    let unspecified = tags::by_value(db, [(Kind::Complaint, UNSPECIFIED)])?.pop().filter(|known| scan.counts(known.id));
    watched.retain(|known| known.tag.value != UNSPECIFIED);
    let ids = |tags: &[Known]| Vec::from_iter(tags.iter().map(|known| known.id));
    let census = Census::take(db, &scan, &calendar, &ids(&places.tags), &ids(&watched))?;
    let topics = Topics { calendar: &calendar, places: &places, counts: &counts, census: &census, watched: &watched };
    let [complaints, praise, rising] = topics.rank(db)?;

    let categories = tags::by_id(db, counts.most_frequent(&Kind::CATEGORIES, 3 * CATEGORIES))?;
    let terms =
        tags::by_id(db, Kind::TERMS.into_iter().flat_map(|kind| counts.most_frequent(&[kind], FREQUENT_TERMS / 3)))?;
    let mut terms = |is_wanted: fn(&Known) -> bool, rank: fn(Tally) -> u64| {
        ranked(db, &counts, (Kind::TERMS, &Vec::from_iter(terms.iter().filter(|it| is_wanted(it)))), rank, TERMS)
    };
    let blamed_terms = terms(|it| it.tag.kind == Kind::BlamedTerm, |tally| tally.negative)?;
    let praised_terms = terms(|it| it.tag.kind == Kind::PraisedTerm, |tally| tally.positive)?;
    let uncategorised_terms = terms(|it| it.tag.name.is_empty(), Tally::total)?;

    let mut languages = values(&topics, Kind::Language, "");
    languages.sort_by_key(|language| Reverse(language.group.reviews));
    let field = |field: &String| Field { field: field.clone(), values: values(&topics, Kind::Meta, field) };
    let mut fields: Vec<_> = places.fields.iter().map(field).collect();
    // The first field is the one that the first screen shows.
    if question.by.is_empty() {
        fields.sort_by_key(|Field { field, values }| {
            let is_a_place = PLACE_WORDS.iter().any(|word| field.to_lowercase().contains(word));
            (is_rating(field), !is_a_place, Reverse(values.len()))
        });
    }
    let bar = |(days, group): (&std::ops::RangeInclusive<u32>, &Group)| Bar {
        from: date_of(*days.start()),
        to: date_of(*days.end()),
        group: *group,
    };
    Ok(Answers {
        schema: Answers::SCHEMA,
        reviews: census.all.reviews,
        complaining: census.all.complaining,
        praising: census.all.praising,
        unspecified: unspecified.map_or(0, |known| counts.of(known.id)),
        without_opinion: census.without_opinion,
        undated: census.undated,
        repeats: census.repeats,
        stars: (census.stars.reviews > 0).then(|| ratio(census.stars.tenths as f64 / 10.0, census.stars.reviews)),
        complaints,
        praise,
        rising,
        places: fields,
        languages,
        categories: ranked(db, &counts, (Kind::CATEGORIES, &Vec::from_iter(&categories)), Tally::total, CATEGORIES)?,
        blamed_terms,
        praised_terms,
        uncategorised_terms,
        period: calendar.period,
        timeline: calendar.bars.iter().zip(&census.bars).map(bar).collect(),
        crowded_fields: places.crowded,
    })
}

/// The highest rate of complaints first.
fn values(Topics { places, census, watched, .. }: &Topics, kind: Kind, field: &str) -> Vec<Place> {
    let usual = ratio(census.all.complaining, census.all.reviews);
    let place = |(index, (known, group)): (usize, (&Known, &Group))| {
        let complaints = watched.iter().enumerate().filter(|(_, topic)| topic.tag.kind == Kind::Complaint);
        let counted = complaints
            .map(|(row, topic)| (census.at_places(row)[index].iter().sum::<u32>(), Reverse(&topic.tag.value)));
        Place {
            value: known.tag.value.clone(),
            group: *group,
            rate: ratio(
                f64::from(group.complaining) + usual * REVIEWS_OF_THE_PRIOR,
                f64::from(group.reviews) + REVIEWS_OF_THE_PRIOR,
            ),
            top_complaint: counted.max().filter(|(count, _)| *count > 0).map(|(_, label)| label.0.clone()),
        }
    };
    let all = places.tags.iter().zip(&census.places).enumerate();
    let own = all.filter(|(_, (known, group))| known.tag.kind == kind && known.tag.name == field && group.reviews > 0);
    let mut values: Vec<_> = own.map(place).collect();
    values.sort_by(|a, b| b.rate.total_cmp(&a.rate));
    values
}
