//! From counts to ranked complaints and praise, with their trends, places, stars and quotes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use aspectd_core::review::Polarity;
use aspectd_core::text::{clipped, plain};

use super::calendar::{Calendar, date_of};
use super::census::{Census, Counts};
use super::figures::{Shift, Topic, Trend, ratio};
use super::places::Places;
use super::trend::{self, Comparison, Counted, FEWEST_HITS, Verdict};
use crate::keep::by_id;
use crate::review::{Review, is_rating};
use crate::sql::Db;
use crate::tags::{Kind, Known, Tag};

const SHOWN: usize = 100;
const QUOTES: usize = 3;
const PLACES_OF_A_RISE: usize = 5;
const FEWEST_RATED: u32 = 3;

pub struct Topics<'a> {
    pub calendar: &'a Calendar,
    pub places: &'a Places,
    pub counts: &'a Counts,
    pub census: &'a Census,
    /// The complaints and praise that the census has watched, in its order.
    pub watched: &'a [Known],
}

impl Topics<'_> {
    /// The complaints, the praise, and the rising complaints.
    pub fn rank(&self, db: Db) -> Result<[Vec<Topic>; 3]> {
        let verdicts = self.verdicts();
        let mut order: Vec<_> = (0..self.watched.len()).collect();
        order.sort_by_key(|&index| (Reverse(self.counts.of(self.watched[index].id)), &self.watched[index].tag));
        let shown = |kind| {
            let of_kind = order.iter().copied().filter(move |&index| self.watched[index].tag.kind == kind).enumerate();
            let has_changed = |index: usize| verdicts[index].overall.is_some() || !verdicts[index].rises.is_empty();
            Vec::from_iter(of_kind.filter(|&(rank, index)| rank < SHOWN || has_changed(index)).map(|(_, index)| index))
        };
        let (complaints, praise) = (shown(Kind::Complaint), shown(Kind::Praise));
        let examples = complaints.iter().chain(&praise).flat_map(|&index| self.census.details[index].examples());
        let reviews = HashMap::from_iter(by_id(db, BTreeSet::from_iter(examples.copied()))?);
        let topics =
            |indexes: &[usize]| Vec::from_iter(indexes.iter().map(|&it| self.topic(it, &verdicts[it], &reviews)));

        let chance = |index: usize| {
            let Verdict { overall, rises, .. } = &verdicts[index];
            let rises = overall.iter().chain(rises.iter().map(|(_, rise)| rise)).filter(|change| change.is_up);
            rises.map(|rise| rise.chance).reduce(f64::min)
        };
        let mut rising: Vec<_> = complaints.iter().filter_map(|&index| Some((chance(index)?, index))).collect();
        rising.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok([topics(&complaints), topics(&praise), topics(&Vec::from_iter(rising.into_iter().map(|(_, index)| index)))])
    }

    fn verdicts(&self) -> Vec<Verdict> {
        let Census { segments, place_segments, details, all, places, .. } = self.census;
        // A field that all reviews share would only repeat the overall test.
        let is_tested = |&(place, _): &(usize, _)| {
            let tag = &self.places.tags[place].tag;
            tag.kind == Kind::Meta && !is_rating(&tag.name) && places[place].reviews < all.reviews
        };
        let counted = |(index, known): (usize, &Known)| {
            let places = self.census.at_places(index).iter().filter_map(|counts| counts.first_chunk()).enumerate();
            let places = places.filter(|_| known.tag.kind == Kind::Complaint).filter(is_tested);
            Counted { overall: &details[index].segments, places: places.collect() }
        };
        let counted: Vec<_> = self.watched.iter().enumerate().map(counted).collect();
        let candidates =
            self.counts.tags(&[Kind::Complaint, Kind::Praise]).filter(|&it| self.counts.of(it) >= FEWEST_HITS);
        trend::judge(&counted, candidates.count(), segments, place_segments, self.calendar.window_starts.len())
    }

    fn topic(&self, index: usize, verdict: &Verdict, reviews: &HashMap<i64, Review>) -> Topic {
        let (Known { id, tag, .. }, detail) = (&self.watched[index], &self.census.details[index]);
        let mut by = BTreeMap::from_iter(self.places.fields.iter().map(|field| (field.clone(), BTreeMap::new())));
        for (place, counts) in self.places.tags.iter().zip(self.census.at_places(index)) {
            let count = counts.iter().sum();
            if let Some(values) = by.get_mut(&place.tag.name).filter(|_| count > 0 && place.tag.kind == Kind::Meta) {
                values.insert(place.tag.value.clone(), count);
            }
        }
        let is_local = |(place, _): &&(usize, Comparison)| {
            let of_the_field = |other: &usize| self.places.tags[*other].tag.name == self.places.tags[*place].tag.name;
            let rising = verdict.rises.iter().map(|(other, _)| *other).filter(of_the_field).count();
            verdict.overall.is_none_or(|change| !change.is_up)
                || 2 * rising <= (0..self.places.tags.len()).filter(of_the_field).count()
        };
        let rises = verdict.rises.iter().filter(is_local).take(PLACES_OF_A_RISE);
        let (own, all) = (detail.stars, self.census.stars);
        let mean = |tenths: u64, reviews: u32| tenths as f64 / f64::from(reviews);
        let stars = (own.reviews.min(all.reviews - own.reviews) >= FEWEST_RATED)
            .then(|| mean(own.tenths, own.reviews) - mean(all.tenths - own.tenths, all.reviews - own.reviews));
        Topic {
            label: tag.value.clone(),
            category: Some(tag.name.clone()).filter(|category| !category.is_empty()),
            reviews: self.counts.of(*id),
            share: ratio(self.counts.of(*id), self.census.all.reviews),
            trend: trend_of(tag.kind, verdict, self.counts.of(*id)),
            change: verdict.overall.map(|change| self.shift(None, change)),
            rising_at: rises.map(|&(place, rise)| self.shift(Some(&self.places.tags[place].tag), rise)).collect(),
            stars: stars.map(|tenths| (tenths * 10.0).round() / 100.0),
            by,
            quotes: quotes(tag, detail.examples().iter().filter_map(|id| reviews.get(id))),
            timeline: detail.bars.clone(),
        }
    }

    fn shift(&self, place: Option<&Tag>, Comparison { window, recent, earlier, .. }: Comparison) -> Shift {
        Shift {
            field: place.map(|tag| tag.name.clone()),
            value: place.map(|tag| tag.value.clone()),
            since: date_of(self.calendar.window_starts[window]),
            reviews: recent.0,
            share: ratio(recent.0, recent.1),
            earlier_share: ratio(earlier.0, earlier.1),
        }
    }
}

fn trend_of(kind: Kind, verdict: &Verdict, reviews: u32) -> Option<Trend> {
    match verdict.overall {
        Some(change) if change.recent.0 == reviews => Some(Trend::New),
        _ if !verdict.rises.is_empty() => Some(Trend::Worse),
        Some(change) if change.is_up == (kind == Kind::Complaint) => Some(Trend::Worse),
        Some(_) => Some(Trend::Better),
        None => verdict.can_tell.then_some(Trend::Steady),
    }
}

/// Whole sentences before bare words, and then those that the model is surest of.
fn quotes<'a>(tag: &Tag, reviews: impl Iterator<Item = &'a Review>) -> Vec<String> {
    let polarity = if tag.kind == Kind::Praise { Polarity::Positive } else { Polarity::Negative };
    let quote = |review: &'a Review| {
        let mut mentions = review.mentions.iter().filter(|mention| mention.polarity() == polarity);
        let mention =
            mentions.find(|it| it.counted.as_ref().is_some_and(|counted| counted.labels.contains(&tag.value)))?;
        let (before, after) = review.around(mention);
        let text = plain(&[before, clipped(&mention.term, 200), after].concat());
        Some((mention.quote.is_none(), Reverse((mention.confidence * 1000.0) as u32), text.trim().to_owned()))
    };
    let mut seen = BTreeSet::new();
    let sorted = BTreeSet::from_iter(reviews.filter_map(quote)).into_iter().map(|(.., text)| text);
    sorted.filter(|text| !text.is_empty() && seen.insert(text.to_lowercase())).take(QUOTES).collect()
}
