//! Fits the decoder's settings on dev data, one at a time.

use anyhow::Result;
use aspectd_inference::{Decoding, Kind, OpinionDecoding};

use crate::eval::{Judged, OpinionScores, Scores, calibration};

/// Each dev set, as judged under one decoding.
type Sets<'a> = Vec<Vec<Judged<'a>>>;

/// `opinions` is where a model that has them starts. What dev data has no labels for stays as it is.
pub fn tune<'a>(
    kind: Kind,
    opinions: Option<OpinionDecoding>,
    judge: &mut impl FnMut(Decoding) -> Result<Sets<'a>>,
) -> Result<Decoding> {
    let plain = Decoding { opinions, ..Decoding::default() };
    let trades: Vec<_> = match kind {
        Kind::Tagger => [0.0, -0.4, -0.8, -1.2, 0.4].map(|outside_bias| Decoding { outside_bias, ..plain }).into(),
        Kind::Span => [0.0, -1.0, -2.0, -3.0, 1.0].map(|threshold| Decoding { threshold, ..plain }).into(),
        Kind::Generator => vec![plain],
    };
    let of_targets = |set: &[Judged]| Some(Scores::of(set).mean_f1);
    let (mut decoding, mut sets) = best(trades, of_targets, judge)?;
    if let Some(opinions) = decoding.opinions {
        let with = |opinions| Decoding { opinions: Some(opinions), ..decoding };
        let votes = [opinions.vote, 0.0, 0.5, 1.0, 2.0].map(|vote| with(OpinionDecoding { vote, ..opinions }));
        let opinions = best(votes.into(), of_targets, judge)?.0.opinions.unwrap_or(opinions);
        let biases = [opinions.outside_bias, 0.5, 0.0, -0.5, -1.0]
            .map(|outside_bias| with(OpinionDecoding { outside_bias, ..opinions }));
        (decoding, sets) = best(biases.into(), |set| Some(OpinionScores::of(set).triplets?.overlap.f1()), judge)?;
    }
    let fit = |outcomes: fn(&[Judged]) -> Vec<_>| {
        calibration::fit(&sets.iter().flat_map(|set| outcomes(set)).collect::<Vec<_>>())
    };
    (decoding.confidence_slope, decoding.confidence_intercept) = fit(calibration::outcomes);
    let is_labelled = sets.iter().flatten().any(|one| one.example.has_all_opinions());
    if let Some(opinions) = decoding.opinions.as_mut().filter(|_| is_labelled) {
        (opinions.confidence_slope, opinions.confidence_intercept) = fit(OpinionScores::implicit_outcomes);
    }
    Ok(decoding)
}

/// The first of the best, by the mean over the sets that have a score.
fn best<'a>(
    tried: Vec<Decoding>,
    score: impl Fn(&[Judged]) -> Option<f64>,
    judge: &mut impl FnMut(Decoding) -> Result<Sets<'a>>,
) -> Result<(Decoding, Sets<'a>)> {
    let mut best = (f64::NEG_INFINITY, Decoding::default(), Vec::new());
    for (_, &decoding) in tried.iter().enumerate().filter(|(index, one)| !tried[..*index].contains(one)) {
        let sets = judge(decoding)?;
        let scores: Vec<_> = sets.iter().filter_map(|set| score(set)).collect();
        let f1 = scores.iter().sum::<f64>() / scores.len().max(1) as f64;
        tracing::info!(decoding = %serde_json::json!(decoding), "dev F1 is {f1:.1}");
        if f1 > best.0 {
            best = (f1, decoding, sets);
        }
    }
    Ok((best.1, best.2))
}
