//! How far a score might move on another sample of the same kind of text.

use std::collections::BTreeMap;

use serde::Serialize;

use super::score::counts_by_language;
use super::{Counts, Judged};

const RESAMPLES: usize = 1000;

/// A figure and its 95% percentile interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    fn new(value: f64, mut resampled: Vec<f64>) -> Self {
        resampled.sort_by(f64::total_cmp);
        Self { value, low: resampled[RESAMPLES / 40], high: resampled[RESAMPLES - 1 - RESAMPLES / 40] }
    }

    pub fn excludes_zero(self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }
}

#[derive(Debug, Serialize)]
pub struct Estimates {
    pub languages: BTreeMap<String, Estimate>,
    /// Of the plain mean of the languages that have labels.
    pub mean: Estimate,
}

/// F1, or with a baseline on the same examples the gain over it. Both models are scored on the
/// same resamples, so the sentences that are hard for both cancel out.
pub fn f1(judged: &[Judged], baseline: Option<&[Judged]>) -> Estimates {
    let baseline = baseline.map(counts_by_language).unwrap_or_default();
    let counts = counts_by_language(judged);
    let has_labels = |own: &[Counts]| own.iter().any(|counts| counts.labelled > 0);
    let scored = counts.values().filter(|own| has_labels(own)).count() as f64;
    let (mut mean, mut means) = (0.0, vec![0.0; RESAMPLES]);
    let mut languages = BTreeMap::new();
    for (lang, own) in &counts {
        let score = |picks: &[usize]| {
            let f1 = |counts: &Vec<Counts>| picks.iter().map(|&index| counts[index]).sum::<Counts>().f1();
            f1(own) - baseline.get(lang).map_or(0.0, f1)
        };
        // A language's interval does not depend on which others are scored with it.
        let mut random = fastrand::Rng::with_seed(
            lang.bytes().fold(0, |seed: u64, byte| seed.wrapping_mul(257).wrapping_add(byte.into())),
        );
        let resample = |_| score(&own.iter().map(|_| random.usize(..own.len())).collect::<Vec<_>>());
        let resampled: Vec<f64> = (0..RESAMPLES).map(resample).collect();
        let value = score(&(0..own.len()).collect::<Vec<_>>());
        if has_labels(own) {
            mean += value / scored;
            means.iter_mut().zip(&resampled).for_each(|(mean, score)| *mean += score / scored);
        }
        languages.insert(lang.clone(), Estimate::new(value, resampled));
    }
    Estimates { languages, mean: Estimate::new(mean, means) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::Example;
    use crate::eval::Verdict;
    use aspectd_core::review::{Aspect, ByteSpan, Polarity};

    /// F1 is then the share of examples that are right.
    fn judged(example: &Example, count: usize, is_right: impl Fn(usize) -> bool) -> Vec<Judged<'_>> {
        let aspect = Aspect {
            span: ByteSpan::new(0, 1),
            sentence: ByteSpan::new(0, 1),
            polarity: Polarity::Neutral,
            confidence: 1.0,
        };
        let wrong = Verdict::WrongPolarity(Verdict::Right(aspect).labelled().unwrap(), aspect);
        (0..count)
            .map(|index| Judged {
                example,
                found: Default::default(),
                verdicts: vec![if is_right(index) { Verdict::Right(aspect) } else { wrong }],
            })
            .collect()
    }

    #[test]
    fn the_interval_of_a_share_is_the_binomial_one() {
        let Estimate { value, low, high } = f1(&judged(&Example::default(), 400, |index| index < 200), None).mean;
        assert_eq!(value, 50.0);
        assert!((low - 45.1).abs() < 0.7 && (high - 54.9).abs() < 0.7, "{low} to {high}");
    }

    #[test]
    fn pairing_shows_a_gain_that_is_smaller_than_either_interval() {
        let example = Example::default();
        let baseline = judged(&example, 400, |index| index < 200);
        assert!(f1(&judged(&example, 400, |index| index < 210), Some(&baseline)).mean.excludes_zero());
        assert!(!f1(&judged(&example, 400, |index| index >= 190), Some(&baseline)).mean.excludes_zero());
    }
}
