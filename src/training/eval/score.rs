//! Precision, recall and F1, in per cent.

use std::collections::BTreeMap;
use std::iter::Sum;

use aspectd_core::review::Polarity;
use serde::Serialize;
use serde::ser::SerializeStruct;

use super::{Judged, calibration};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub labelled: usize,
    pub predicted: usize,
    pub right: usize,
}

fn per_cent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

impl Counts {
    pub fn of(judged: &Judged, is_counted: impl Fn(Polarity) -> bool) -> Self {
        let count = |verdict: &super::Verdict| {
            let labelled = usize::from(verdict.labelled().is_some_and(|label| is_counted(label.polarity)));
            let predicted = usize::from(verdict.predicted().is_some_and(|aspect| is_counted(aspect.polarity)));
            Self { labelled, predicted, right: if verdict.is_right() { predicted } else { 0 } }
        };
        judged.verdicts.iter().map(count).sum()
    }

    pub fn precision(self) -> f64 {
        per_cent(self.right, self.predicted)
    }

    pub fn recall(self) -> f64 {
        per_cent(self.right, self.labelled)
    }

    pub fn f1(self) -> f64 {
        per_cent(2 * self.right, self.predicted + self.labelled)
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |a, b| Self {
            labelled: a.labelled + b.labelled,
            predicted: a.predicted + b.predicted,
            right: a.right + b.right,
        })
    }
}

impl Serialize for Counts {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Counts", 6)?;
        fields.serialize_field("precision", &self.precision())?;
        fields.serialize_field("recall", &self.recall())?;
        fields.serialize_field("f1", &self.f1())?;
        fields.serialize_field("labelled", &self.labelled)?;
        fields.serialize_field("predicted", &self.predicted)?;
        fields.serialize_field("right", &self.right)?;
        fields.end()
    }
}

#[derive(Debug, Serialize)]
pub struct Scores {
    pub examples: usize,
    /// The plain mean of the F1 of the languages that have labels.
    pub mean_f1: f64,
    pub overall: Counts,
    pub languages: BTreeMap<String, Counts>,
    pub polarities: BTreeMap<Polarity, Counts>,
    pub calibration_error: f64,
}

impl Scores {
    pub fn of(judged: &[Judged]) -> Self {
        let languages: BTreeMap<_, Counts> =
            counts_by_language(judged).into_iter().map(|(lang, counts)| (lang, counts.into_iter().sum())).collect();
        let of_polarity =
            |wanted| (wanted, judged.iter().map(|judged| Counts::of(judged, |polarity| polarity == wanted)).sum());
        let scored: Vec<_> =
            languages.values().filter(|counts| counts.labelled > 0).map(|counts| counts.f1()).collect();
        Self {
            examples: judged.len(),
            mean_f1: scored.iter().fold(0.0, |sum, f1| sum + f1) / scored.len().max(1) as f64,
            overall: languages.values().copied().sum(),
            polarities: Polarity::ALL.map(of_polarity).into(),
            calibration_error: calibration::error(&calibration::outcomes(judged)),
            languages,
        }
    }

    /// By language, and as `mean`.
    pub fn f1(&self) -> BTreeMap<String, f64> {
        let languages = self.languages.iter().map(|(lang, counts)| (lang.clone(), counts.f1()));
        languages.chain([("mean".to_owned(), self.mean_f1)]).collect()
    }
}

/// Each example's counts, in order.
pub(super) fn counts_by_language(judged: &[Judged]) -> BTreeMap<String, Vec<Counts>> {
    let mut languages: BTreeMap<String, Vec<Counts>> = BTreeMap::new();
    for judged in judged {
        languages.entry(judged.example.language().to_owned()).or_default().push(Counts::of(judged, |_| true));
    }
    languages
}
