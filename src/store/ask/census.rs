//! Counts in two passes. The first counts every tag, and the second looks closely at the frequent ones.

use std::cmp::Reverse;

use anyhow::Result;

use super::calendar::{Calendar, SEGMENTS};
use super::figures::Group;
use super::scan::Scan;
use super::trend::Segments;
use crate::facts::Fact;
use crate::sql::Db;
use crate::tags::{Kind, TagId};

pub const EXAMPLES: usize = 8;

pub struct Counts {
    /// By a tag's number: its reviews, and those of them in the latest period.
    reviews: Vec<[u32; 2]>,
    /// The tags of opinions that any review has.
    seen: Vec<TagId>,
}

impl Counts {
    pub fn take(db: Db, scan: &Scan, calendar: &Calendar) -> Result<Self> {
        let (mut reviews, mut seen) = (vec![[0; 2]; scan.tag_numbers], Vec::new());
        let latest = calendar.window_starts.first().copied().unwrap_or(u32::MAX);
        scan.run(db, |fact| {
            let is_latest = u32::from(fact.day().is_some_and(|day| day >= latest));
            for tag in fact.tags().filter(|tag| tag.is_of_an_opinion()) {
                let counts = &mut reviews[tag.number()];
                if counts[0] == 0 {
                    seen.push(tag);
                }
                *counts = [counts[0] + 1, counts[1] + is_latest];
            }
        })?;
        seen.retain(|&tag| scan.counts(tag));
        Ok(Self { reviews, seen })
    }

    pub fn of(&self, tag: TagId) -> u32 {
        self.reviews[tag.number()][0]
    }

    pub fn tags(&self, kinds: &[Kind]) -> impl Iterator<Item = TagId> {
        self.seen.iter().copied().filter(|tag| kinds.contains(&tag.kind()))
    }

    /// In no order.
    pub fn most_frequent(&self, kinds: &[Kind], most: usize) -> Vec<TagId> {
        self.highest(kinds, most, 0)
    }

    pub fn most_frequent_lately(&self, kinds: &[Kind], most: usize) -> Vec<TagId> {
        self.highest(kinds, most, 1)
    }

    fn highest(&self, kinds: &[Kind], most: usize, column: usize) -> Vec<TagId> {
        let counted = self.tags(kinds).map(|tag| (Reverse(self.reviews[tag.number()][column]), tag));
        let mut counted: Vec<_> = counted.filter(|(count, _)| count.0 > 0).collect();
        if counted.len() > most {
            counted.select_nth_unstable(most);
        }
        counted.into_iter().take(most).map(|(_, tag)| tag).collect()
    }
}

#[derive(Clone, Copy, Default)]
pub struct Stars {
    pub reviews: u32,
    pub tenths: u64,
}

/// What is known of a tag that is looked at closely.
#[derive(Clone, Default)]
pub struct Detail {
    reviews: usize,
    pub segments: Segments,
    pub stars: Stars,
    pub bars: Vec<u32>,
    /// The ids of the reviews that came last.
    examples: [i64; EXAMPLES],
}

impl Detail {
    pub fn examples(&self) -> &[i64] {
        &self.examples[..self.reviews.min(EXAMPLES)]
    }
}

/// A topic's reviews at a place: in each segment, and then in none.
pub type AtPlace = [u32; SEGMENTS + 1];

#[derive(Default)]
pub struct Census {
    pub all: Group,
    pub segments: Segments,
    pub stars: Stars,
    pub without_opinion: u32,
    pub undated: u32,
    pub repeats: u32,
    pub bars: Vec<Group>,
    pub places: Vec<Group>,
    pub place_segments: Vec<Segments>,
    pub details: Vec<Detail>,
    /// A row of places for each of the watched tags.
    at_places: Vec<AtPlace>,
}

impl Census {
    /// Of the `watched` tags, only complaints and praise are counted by place and by time.
    pub fn take(db: Db, scan: &Scan, calendar: &Calendar, places: &[TagId], watched: &[TagId]) -> Result<Self> {
        // 0 for a tag that is neither a place nor watched, else one more than its index.
        let mut slots = vec![0_u16; scan.tag_numbers];
        (1..).zip(places).chain((1..).zip(watched)).for_each(|(slot, tag)| slots[tag.number()] = slot);
        let mut census = Self {
            bars: vec![Group::default(); calendar.bars.len()],
            places: vec![Group::default(); places.len()],
            place_segments: vec![Segments::default(); places.len()],
            details: vec![Detail { bars: vec![0; calendar.bars.len()], ..Detail::default() }; watched.len()],
            at_places: vec![AtPlace::default(); watched.len() * places.len()],
            ..Self::default()
        };
        let mut own_places = Vec::new();
        census.repeats = scan.run(db, |fact| census.add(fact, scan, calendar, &slots, &mut own_places))?;
        Ok(census)
    }

    pub fn at_places(&self, watched: usize) -> &[AtPlace] {
        &self.at_places[watched * self.places.len()..][..self.places.len()]
    }

    #[inline]
    fn add(&mut self, fact: Fact, scan: &Scan, calendar: &Calendar, slots: &[u16], places: &mut Vec<usize>) {
        let time = fact.day().and_then(|day| calendar.place(day));
        let (bar, segment) = (time.map(|(bar, _)| bar), time.and_then(|(_, segment)| segment));
        let (is_rated, tenths) = fact.tenths_of_stars().map_or((0, 0), |tenths| (1, u64::from(tenths)));
        let rate =
            |stars: &mut Stars| *stars = Stars { reviews: stars.reviews + is_rated, tenths: stars.tenths + tenths };
        let (mut complains, mut praises) = (false, false);
        places.clear();
        for tag in fact.tags() {
            let (kind, slot) = (tag.kind(), usize::from(slots[tag.number()]).checked_sub(1));
            if !tag.is_of_an_opinion() {
                places.extend(slot);
                continue;
            }
            let is_topic = matches!(kind, Kind::Complaint | Kind::Praise) && scan.counts(tag);
            complains |= is_topic && kind == Kind::Complaint;
            praises |= is_topic && kind == Kind::Praise;
            let Some(slot) = slot else { continue };
            let detail = &mut self.details[slot];
            detail.examples[detail.reviews % EXAMPLES] = fact.id;
            detail.reviews += 1;
            if is_topic {
                rate(&mut detail.stars);
                bar.into_iter().for_each(|bar| detail.bars[bar] += 1);
                segment.into_iter().for_each(|segment| detail.segments[segment] += 1);
                let row = &mut self.at_places[slot * self.places.len()..];
                places.iter().for_each(|&place| row[place][segment.unwrap_or(SEGMENTS)] += 1);
            }
        }
        let count = |group: &mut Group| {
            group.reviews += 1;
            group.complaining += u32::from(complains);
            group.praising += u32::from(praises);
        };
        count(&mut self.all);
        rate(&mut self.stars);
        self.without_opinion += u32::from(!fact.has_opinion());
        self.undated += u32::from(bar.is_none());
        bar.into_iter().for_each(|bar| count(&mut self.bars[bar]));
        places.iter().for_each(|&place| count(&mut self.places[place]));
        if let Some(segment) = segment {
            self.segments[segment] += 1;
            places.iter().for_each(|&place| self.place_segments[place][segment] += 1);
        }
    }
}
