//! Makes `confidence` the chance that an aspect is right, and measures how far it is from that.

use aspectd_inference::Decoding;

use super::Judged;

const BINS: usize = 10;

/// A prediction's confidence, and whether it was right.
pub type Outcome = (f32, bool);

pub fn outcomes(judged: &[Judged]) -> Vec<Outcome> {
    let verdicts = judged.iter().flat_map(|judged| &judged.verdicts);
    verdicts.filter_map(|verdict| Some((verdict.predicted()?.confidence, verdict.is_right()))).collect()
}

pub struct Bin {
    pub count: usize,
    pub confidence: f64,
    pub accuracy: f64,
}

/// The predictions in each tenth of the range of confidence that has any.
pub fn bins(outcomes: &[Outcome]) -> Vec<Bin> {
    let bin = |index: usize| {
        let inside: Vec<_> = outcomes
            .iter()
            .filter(|(confidence, _)| ((confidence * BINS as f32) as usize).min(BINS - 1) == index)
            .collect();
        let mean = |value: fn(&&Outcome) -> f64| inside.iter().map(value).sum::<f64>() / inside.len() as f64;
        (!inside.is_empty()).then(|| Bin {
            count: inside.len(),
            confidence: mean(|outcome| outcome.0.into()),
            accuracy: mean(|outcome| outcome.1.into()),
        })
    };
    (0..BINS).filter_map(bin).collect()
}

/// The expected calibration error: the mean gap between confidence and accuracy, from 0 to 1.
pub fn error(outcomes: &[Outcome]) -> f64 {
    bins(outcomes).iter().fold(0.0, |sum, bin| sum + (bin.confidence - bin.accuracy).abs() * bin.count as f64)
        / outcomes.len().max(1) as f64
}

/// Platt scaling of uncalibrated outcomes, as a slope and an intercept. A weak pull towards
/// changing nothing keeps a tiny dev set from giving absurd values.
pub fn fit(outcomes: &[Outcome]) -> (f32, f32) {
    let points: Vec<(f64, f64)> = outcomes
        .iter()
        .map(|&(confidence, is_right)| (Decoding::log_odds(confidence).into(), is_right.into()))
        .collect();
    // The loss never curves more than this, so each step lowers it.
    let curvature = 1.0 + points.iter().map(|(x, _)| (x * x + 1.0) / 4.0).sum::<f64>();
    let (mut slope, mut intercept) = (1.0, 0.0);
    for _ in 0..2000 {
        let (mut by_slope, mut by_intercept) = (slope - 1.0, intercept);
        for (x, y) in &points {
            let excess = 1.0 / (1.0 + f64::exp(-slope * x - intercept)) - y;
            by_slope += excess * x;
            by_intercept += excess;
        }
        slope -= by_slope / curvature;
        intercept -= by_intercept / curvature;
    }
    (slope as f32, intercept as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fitting_mends_an_overconfident_model() {
        let mut outcomes: Vec<Outcome> =
            (0..1000).flat_map(|index| [(0.99, index % 10 < 8), (0.6, index % 10 < 4)]).collect();
        assert!((error(&outcomes) - 0.195).abs() < 1e-3);
        let (confidence_slope, confidence_intercept) = fit(&outcomes);
        let decoding = Decoding { confidence_slope, confidence_intercept, ..Decoding::default() };
        outcomes.iter_mut().for_each(|outcome| outcome.0 = decoding.confidence(outcome.0));
        assert!(error(&outcomes) < 0.01);
    }
}
