//! Decides which shares have changed by more than chance would, overall and at each place.

use super::calendar::SEGMENTS;
use super::statistics::{chance_of_so_many, highest_discovery};

/// Half for the tests of all reviews, and half for those of places.
const FALSE_SHARE: f64 = 0.05;
pub const FEWEST_HITS: u32 = 5;
const FEWEST_REVIEWS: u32 = 10;
/// Among millions of reviews any drift is more than chance, so a share must also move by this factor.
const LEAST_FACTOR: f64 = 1.3;

/// Reviews in each segment of time, the latest first.
pub type Segments = [u32; SEGMENTS];

#[derive(Clone, Copy)]
pub struct Comparison {
    /// Its index among the latest periods.
    pub window: usize,
    /// Each is a number of hits and of reviews.
    pub recent: (u32, u32),
    pub earlier: (u32, u32),
    pub is_up: bool,
    /// Of so large a change in either direction, in any of the periods.
    pub chance: f64,
}

/// Each latest period against all before it. Empty where there is too little to tell.
fn comparisons(hits: &Segments, reviews: &Segments, windows: usize) -> Vec<Comparison> {
    if hits.iter().sum::<u32>() < FEWEST_HITS {
        return Vec::new();
    }
    let compare = |window: usize| {
        let sums = |part: std::ops::Range<usize>| (hits[part.clone()].iter().sum(), reviews[part].iter().sum());
        let (recent, earlier): ((u32, u32), (u32, u32)) = (sums(0..window + 1), sums(window + 1..SEGMENTS));
        (recent.1.min(earlier.1) >= FEWEST_REVIEWS).then(|| {
            let share = |(hits, reviews): (u32, u32)| f64::from(hits) / f64::from(reviews);
            let is_up = share(recent) > share(earlier);
            let (high, low) = if is_up { (recent, earlier) } else { (earlier, recent) };
            let is_large = share(high) >= LEAST_FACTOR * share(low);
            let chance = if is_large { 2.0 * windows as f64 * chance_of_so_many(high, low) } else { 1.0 };
            Comparison { window, recent, earlier, is_up, chance: chance.min(1.0) }
        })
    };
    (0..windows).filter_map(compare).collect()
}

fn lowest(comparisons: &[Comparison]) -> Option<f64> {
    comparisons.iter().map(|comparison| comparison.chance).reduce(f64::min)
}

/// The latest change gives the direction, so what rose and then fell is falling.
fn change(comparisons: &[Comparison], highest: f64) -> Option<Comparison> {
    let found = || comparisons.iter().filter(|comparison| comparison.chance <= highest);
    let is_up = found().next()?.is_up;
    found().filter(|comparison| comparison.is_up == is_up).min_by(|a, b| a.chance.total_cmp(&b.chance)).copied()
}

/// A complaint or a praise, in all reviews and at each place that is tested.
pub struct Counted<'a> {
    pub overall: &'a Segments,
    pub places: Vec<(usize, &'a Segments)>,
}

pub struct Verdict {
    pub can_tell: bool,
    pub overall: Option<Comparison>,
    /// The places where it rises, the surest first.
    pub rises: Vec<(usize, Comparison)>,
}

/// `candidates` is the number of topics that these were chosen from by their latest counts.
pub fn judge(
    topics: &[Counted],
    candidates: usize,
    all: &Segments,
    places: &[Segments],
    windows: usize,
) -> Vec<Verdict> {
    let overall: Vec<_> = topics.iter().map(|topic| comparisons(topic.overall, all, windows)).collect();
    let at_places = |topic: &Counted| {
        let compared = topic.places.iter().map(|&(place, hits)| (place, comparisons(hits, &places[place], windows)));
        Vec::from_iter(compared.filter(|(_, comparisons)| !comparisons.is_empty()))
    };
    let local: Vec<_> = topics.iter().map(at_places).collect();
    let highest =
        highest_discovery(overall.iter().filter_map(|it| lowest(it)).collect(), candidates, FALSE_SHARE / 2.0);
    let chances: Vec<_> = local.iter().flatten().filter_map(|(_, it)| lowest(it)).collect();
    let highest_local = highest_discovery(chances, candidates, FALSE_SHARE / 2.0);
    let verdict = |(overall, local): (&Vec<Comparison>, &Vec<(usize, Vec<Comparison>)>)| {
        let found = change(overall, highest);
        // Once a rise is known, only its own places compete to explain it.
        let of_a_rise = found.filter(|it| it.is_up).map_or(-1.0, |_| FALSE_SHARE / local.len().max(1) as f64);
        let rise = |(place, comparisons): &(usize, Vec<_>)| {
            change(comparisons, highest_local.max(of_a_rise)).filter(|it| it.is_up).map(|it| (*place, it))
        };
        let mut rises: Vec<_> = local.iter().filter_map(rise).collect();
        rises.sort_by(|(_, a), (_, b)| a.chance.total_cmp(&b.chance));
        Verdict { can_tell: !overall.is_empty(), overall: found, rises }
    };
    overall.iter().zip(&local).map(verdict).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(hits: Segments, reviews: u32) -> Verdict {
        judge(&[Counted { overall: &hits, places: Vec::new() }], 100, &[reviews; SEGMENTS], &[], 5).remove(0)
    }

    #[test]
    fn a_change_must_be_both_sure_and_large_and_the_latest_decides() {
        let is_up = |hits, reviews| verdict(hits, reviews).overall.map(|change| change.is_up);
        assert_eq!(is_up([50, 10, 10, 10, 10, 10], 1000), Some(true));
        assert_eq!(is_up([18, 10, 10, 10, 10, 10], 1000), None);
        assert_eq!(is_up([110_000, 100_000, 100_000, 100_000, 100_000, 100_000], 1_000_000), None);
        assert_eq!(is_up([10, 200, 200, 10, 10, 10], 1000), Some(false));
        assert!(!verdict([4, 0, 0, 0, 0, 0], 1000).can_tell);
    }

    #[test]
    fn two_hundred_shops_where_nothing_changes_seldom_raise_an_alarm() {
        let mut random = fastrand::Rng::with_seed(1);
        let (topics, shops, reviews) = (8, 200, 20);
        let mut raises_one = || {
            let mut hits = || (0..reviews).filter(|_| random.u32(..12) == 0).count() as u32;
            let counts: Vec<Vec<Segments>> =
                (0..topics).map(|_| (0..shops).map(|_| std::array::from_fn(|_| hits())).collect()).collect();
            let sum = |shops: &Vec<Segments>| std::array::from_fn(|at| shops.iter().map(|shop| shop[at]).sum());
            let sums: Vec<Segments> = counts.iter().map(sum).collect();
            let counted = counts
                .iter()
                .zip(&sums)
                .map(|(shops, overall)| Counted { overall, places: shops.iter().enumerate().collect() });
            let all = [reviews * shops as u32; SEGMENTS];
            let verdicts = judge(&Vec::from_iter(counted), topics, &all, &vec![[reviews; SEGMENTS]; shops], 5);
            verdicts.iter().any(|verdict| verdict.overall.is_some() || !verdict.rises.is_empty())
        };
        assert!((0..40).filter(|_| raises_one()).count() <= 2);
    }
}
