//! Compares two models' polarities on the labelled terms that both find.
//!
//! F1 cannot do this: a model that finds more terms gains F1 even while it takes more praise for blame.

use aspectd_core::review::Aspect;
use serde::Serialize;

use super::bootstrap::Estimate;
use super::judge::is_same_term;
use super::{Judged, Verdict};

/// Standard errors in half of a 95% interval.
const Z: f64 = 1.96;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct PolarityChanges {
    /// The labelled terms that both models find.
    pub shared: usize,
    /// Of those, how many only the new model gets right.
    pub mended: usize,
    /// And how many only the old one does.
    pub broken: usize,
}

/// Each labelled term that was found exactly, and whether its polarity is right.
fn found(judged: &Judged) -> impl Iterator<Item = (Aspect, bool)> {
    let exact = judged.verdicts.iter().filter(|one| matches!(one, Verdict::Right(_) | Verdict::WrongPolarity(..)));
    exact.filter_map(|verdict| Some((verdict.labelled()?, verdict.is_right())))
}

impl PolarityChanges {
    /// Both models are judged on the same examples.
    pub fn between(old: &[Judged], new: &[Judged]) -> Self {
        let mut changes = Self::default();
        for (old, new) in old.iter().zip(new) {
            for (label, was_right) in found(old) {
                let is_same = |other: &Aspect| {
                    other.polarity == label.polarity && is_same_term(old.example, label.span, other.span)
                };
                if let Some((_, is_right)) = found(new).find(|(other, _)| is_same(other)) {
                    changes.shared += 1;
                    changes.mended += usize::from(is_right && !was_right);
                    changes.broken += usize::from(was_right && !is_right);
                }
            }
        }
        changes
    }

    /// The gain in points of accuracy, with the standard error of McNemar's test.
    pub fn gain(self) -> Estimate {
        let points = |count: f64| 100.0 * count / self.shared.max(1) as f64;
        let (mended, broken) = (self.mended as f64, self.broken as f64);
        let (value, width) = (points(mended - broken), points(Z * (mended + broken).sqrt()));
        Estimate { value, low: value - width, high: value + width }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::Example;
    use aspectd_core::review::Polarity::{self, Negative, Positive};
    use aspectd_core::review::{ByteSpan, Findings};

    #[test]
    fn only_labelled_terms_that_both_models_find_are_compared() {
        let span = |word: usize| ByteSpan::new(2 * word, 2 * word + 1);
        let labels = (0..5).map(|word| Aspect::label(span(word), Positive)).collect();
        let example = Example { text: "a b c d e f".to_owned(), labels, ..Example::default() };
        let judge = |answers: &[(usize, Polarity)]| {
            let aspect =
                |&(word, polarity): &_| Aspect { span: span(word), sentence: span(0), polarity, confidence: 1.0 };
            [Judged::new(&example, Findings::of_aspects(answers.iter().map(aspect).collect()))]
        };
        let old = judge(&[(0, Positive), (1, Positive), (2, Negative), (3, Positive), (5, Positive)]);
        let new = judge(&[(0, Negative), (1, Negative), (2, Positive), (4, Negative), (5, Negative)]);
        assert_eq!(PolarityChanges::between(&old, &new), PolarityChanges { shared: 3, mended: 1, broken: 2 });
    }
}
