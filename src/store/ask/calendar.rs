//! Cuts the days that have reviews into the bars of a chart, and into the periods that a trend compares.

use std::ops::RangeInclusive;

use jiff::ToSpan;
use jiff::civil::{Date, date};

const EPOCH: Date = date(1970, 1, 1);
/// A trend looks no further back.
const LONGEST_HORIZON: u32 = 730;
/// The latest periods, and what came before them.
pub const SEGMENTS: usize = 6;
/// A stray is among the first or last fiftieth of the reviews, and further from the others than these are from each other.
const STRAY_SHARE: i64 = 50;
const SHORTEST_STRAY_GAP: u32 = 90;
const SHORTEST_LATE_GAP: u32 = 14;
const USUAL_GAPS: i64 = 20;

pub fn day_of(date: Date) -> u32 {
    (date.duration_since(EPOCH).as_hours() / 24).max(0) as u32
}

pub fn date_of(day: u32) -> Date {
    EPOCH.saturating_add(i64::from(day).min(3_000_000).days())
}

#[derive(Default)]
pub struct Calendar {
    pub period: &'static str,
    /// Empty periods have their bars too, so that the axis is true.
    pub bars: Vec<RangeInclusive<u32>>,
    /// The first day of each latest period, the shortest period first.
    pub window_starts: Vec<u32>,
    first: u32,
    /// From the first day on, its bar and its segment.
    places: Vec<(u16, u8)>,
}

impl Calendar {
    /// Takes each day that has reviews with their number, in order.
    pub fn new(days: &[(u32, i64)]) -> Self {
        let Some((first, last)) = without_strays(days) else { return Self::default() };
        let horizon = (last - first + 1).min(LONGEST_HORIZON);
        // When a change began is not known, so several periods are tried.
        let mut lengths = vec![horizon / 16, horizon / 8, horizon / 4, horizon / 2, 7];
        lengths.retain(|length| (1..=horizon / 2).contains(length));
        lengths.sort_unstable();
        lengths.dedup();
        let (period, bars) = bars(first, last);
        let segment = |day: u32| match last - day {
            age if age < horizon => lengths.partition_point(|&length| length <= age) as u8,
            _ => u8::MAX,
        };
        let places =
            (0..).zip(&bars).flat_map(|(bar, days)| days.clone().map(move |day| (bar, segment(day)))).collect();
        Self { period, bars, window_starts: lengths.iter().map(|length| last + 1 - length).collect(), first, places }
    }

    /// The bar of a day that is no stray, and its segment if a trend looks that far back.
    #[inline]
    pub fn place(&self, day: u32) -> Option<(usize, Option<usize>)> {
        let &(bar, segment) = self.places.get(day.checked_sub(self.first)? as usize)?;
        Some((bar.into(), (segment != u8::MAX).then_some(segment.into())))
    }
}

/// One review with a wrong year must not squeeze all the others into one bar.
fn without_strays(days: &[(u32, i64)]) -> Option<(u32, u32)> {
    let total: i64 = days.iter().map(|(_, reviews)| reviews).sum();
    let allowed = if total < 5 { 0 } else { (total / STRAY_SHARE).max(1) };
    let outer = |days: &mut dyn Iterator<Item = &(u32, i64)>| {
        let sums = days.scan(0, |sum, (_, reviews)| {
            *sum += reviews;
            Some(*sum)
        });
        sums.take_while(|&sum| sum <= allowed).count()
    };
    let (start, end) = (outer(&mut days.iter()), days.len().checked_sub(1 + outer(&mut days.iter().rev()))?);
    let (span, gap) = (days[end].0 - days[start].0, |after: usize| days[after].0 - days[after - 1].0);
    let first = (1..=start).rev().find(|&after| gap(after) > span.max(SHORTEST_STRAY_GAP)).unwrap_or(0);
    // Every latest period ends with the last day, so there a much shorter gap does harm.
    let unusual = (USUAL_GAPS * i64::from(span) / total.max(1)) as u32;
    let longest = (span / 16).max(unusual).max(SHORTEST_LATE_GAP).min(span.max(SHORTEST_STRAY_GAP));
    let after_last = (end + 1..days.len()).find(|&after| gap(after) > longest).unwrap_or(days.len());
    Some((days[first].0, days[after_last - 1].0))
}

/// The shortest period that gives at most some 70 bars.
fn bars(first: u32, last: u32) -> (&'static str, Vec<RangeInclusive<u32>>) {
    let (name, starts_one): (_, fn(Date) -> bool) = match last - first {
        0..70 => ("day", |_| true),
        70..400 => ("week", |date| date.weekday().to_monday_zero_offset() == 0),
        400..2100 => ("month", |date| date.day() == 1),
        _ => ("year", |date| date.day_of_year() == 1),
    };
    let starts: Vec<_> =
        (first..=last).filter(|&day| day == first || starts_one(date_of(day))).chain([last + 1]).collect();
    (name, starts.windows(2).map(|pair| pair[0]..=pair[1] - 1).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calendar(days: &[(&str, i64)]) -> Calendar {
        Calendar::new(&Vec::from_iter(days.iter().map(|(day, reviews)| (day_of(day.parse().unwrap()), *reviews))))
    }

    #[test]
    fn periods_follow_the_calendar_and_gaps_stay() {
        let weeks = calendar(&[("2026-01-04", 9), ("2026-04-01", 9)]);
        let starts = weeks.bars.iter().map(|days| date_of(*days.start()).to_string());
        assert_eq!((weeks.period, weeks.bars.len()), ("week", 14));
        assert_eq!(Vec::from_iter(starts.take(3)), ["2026-01-04", "2026-01-05", "2026-01-12"]);
    }

    #[test]
    fn a_stray_date_on_either_side_changes_nothing() {
        let usual = [("2026-01-01", 30), ("2026-03-01", 30)];
        let strays = calendar(&[&[("2016-01-01", 1)], &usual[..], &[("9999-12-30", 1)]].concat());
        assert_eq!((strays.bars, strays.window_starts), (calendar(&usual).bars, calendar(&usual).window_starts));
        assert_eq!(calendar(&[&usual[..], &[("2026-04-03", 1)]].concat()).bars, calendar(&usual).bars);
        assert!(calendar(&[]).bars.is_empty() && calendar(&[("2026-01-01", 1)]).window_starts.is_empty());
    }
}
