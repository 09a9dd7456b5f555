//! All the figures of one evaluation, as `eval --json` prints them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::bootstrap::{self, Estimates};
use super::{ErrorKind, Judged, OpinionScores, Scores};

#[derive(Serialize)]
pub struct Summary {
    pub schema: &'static str,
    pub model: String,
    #[serde(flatten)]
    pub scores: Scores,
    #[serde(flatten)]
    pub opinions: OpinionScores,
    pub f1_intervals: Estimates,
    pub errors: BTreeMap<ErrorKind, usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<Comparison>,
}

#[derive(Serialize)]
pub struct Comparison {
    pub model: String,
    #[serde(flatten)]
    pub scores: Scores,
    /// The first model's F1 less this one's.
    pub f1_gain: Estimates,
}

impl Summary {
    pub fn new(model: &str, judged: &[Judged], against: Option<(&str, &[Judged])>) -> Self {
        let count = |kind| {
            judged.iter().flat_map(|judged| &judged.verdicts).filter(|verdict| verdict.error() == Some(kind)).count()
        };
        Self {
            schema: "aspectd.scores/1",
            model: model.to_owned(),
            scores: Scores::of(judged),
            opinions: OpinionScores::of(judged),
            f1_intervals: bootstrap::f1(judged, None),
            errors: ErrorKind::ALL.map(|kind| (kind, count(kind))).into(),
            against: against.map(|(model, other)| Comparison {
                model: model.to_owned(),
                scores: Scores::of(other),
                f1_gain: bootstrap::f1(judged, Some(other)),
            }),
        }
    }
}
