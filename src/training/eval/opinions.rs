//! Scores that forgive a span's edges, and those of opinion words and implicit opinions.

use aspectd_core::review::{Aspect, ByteSpan, Polarity};
use serde::Serialize;

use super::judge::is_same_term;
use super::{Counts, Judged};

#[derive(Debug, Serialize)]
pub struct OpinionScores {
    /// Targets with their polarity, where sharing one character is a match.
    pub targets_by_overlap: Counts,
    /// Over the examples whose opinion words are labelled. Implicit opinions count where they are labelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub triplets: Option<Triplets>,
    /// By overlap, over the examples in which they are labelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub implicit: Option<Counts>,
    /// The examples, in per cent, with every target and its polarity found by overlap, and no other.
    pub wholly_right: f64,
    /// The praised or blamed targets, in per cent, that are found with the opposite polarity.
    pub opposite_polarity: f64,
}

#[derive(Debug, Serialize)]
pub struct Triplets {
    pub exact: Counts,
    pub overlap: Counts,
}

/// A target, or none for an implicit opinion, and opinion words.
type Triplet = (Option<ByteSpan>, ByteSpan, Polarity);

impl OpinionScores {
    pub fn of(judged: &[Judged]) -> Self {
        let targets: Vec<_> =
            judged.iter().map(|one| pair(&one.example.labels, &one.found.aspects, is_alike)).collect();
        let is_whole = |counts: &&Counts| counts.right == counts.labelled && counts.right == counts.predicted;
        let implicit = |one: &Judged| Some(pair(one.example.implicit.as_ref()?, &one.found.implicit, is_alike));
        let (exact, overlap): (Vec<_>, Vec<_>) = judged.iter().filter_map(triplets).unzip();
        let decided =
            judged.iter().flat_map(|one| one.example.labels.iter().map(move |label| (label, &one.found.aspects)));
        let decided: Vec<_> = decided.filter(|(label, _)| label.polarity != Polarity::Neutral).collect();
        let is_reversed = |(label, found): &&(&Aspect, &Vec<Aspect>)| {
            let has = |wanted: &dyn Fn(Polarity) -> bool| {
                found.iter().any(|one| one.span.overlaps(label.span) && wanted(one.polarity))
            };
            !has(&|polarity| polarity == label.polarity) && has(&|polarity| polarity != Polarity::Neutral)
        };
        let per_cent = |part: usize, whole: usize| 100.0 * part as f64 / whole.max(1) as f64;
        let has_words = judged.iter().any(|one| !one.example.opinions.is_empty() || one.example.implicit.is_some());
        Self {
            wholly_right: per_cent(targets.iter().filter(is_whole).count(), targets.len()),
            opposite_polarity: per_cent(decided.iter().filter(is_reversed).count(), decided.len()),
            targets_by_overlap: targets.into_iter().sum(),
            triplets: has_words
                .then(|| Triplets { exact: exact.into_iter().sum(), overlap: overlap.into_iter().sum() }),
            implicit: judged
                .iter()
                .any(|one| one.example.implicit.is_some())
                .then(|| judged.iter().filter_map(implicit).sum()),
        }
    }

    /// Each implicit opinion's confidence, and whether any opinion of its polarity is labelled there.
    pub fn implicit_outcomes(judged: &[Judged]) -> Vec<(f32, bool)> {
        let outcomes = |one: &Judged| {
            let labelled = labelled_triplets(one);
            let is_right = |found: &Aspect| {
                labelled.iter().any(|&(_, words, polarity)| polarity == found.polarity && words.overlaps(found.span))
            };
            one.found.implicit.iter().map(|found| (found.confidence, is_right(found))).collect::<Vec<_>>()
        };
        judged.iter().filter(|one| one.example.has_all_opinions()).flat_map(outcomes).collect()
    }
}

fn is_alike(label: &Aspect, found: &Aspect) -> bool {
    label.polarity == found.polarity && label.span.overlaps(found.span)
}

/// Each label matches at most one prediction.
fn pair<T>(labelled: &[T], predicted: &[T], matches: impl Fn(&T, &T) -> bool) -> Counts {
    let mut free: Vec<_> = labelled.iter().collect();
    let take = |found: &&T| free.iter().position(|label| matches(label, found)).map(|at| free.remove(at)).is_some();
    Counts { right: predicted.iter().filter(take).count(), labelled: labelled.len(), predicted: predicted.len() }
}

fn labelled_triplets(Judged { example, .. }: &Judged) -> Vec<Triplet> {
    let linked = example
        .opinions
        .iter()
        .flat_map(|(&(target, polarity), all)| all.iter().map(move |&words| (Some(target), words, polarity)));
    linked.chain(example.implicit.iter().flatten().map(|label| (None, label.span, label.polarity))).collect()
}

/// Exact, and by overlap.
fn triplets(judged: &Judged) -> Option<(Counts, Counts)> {
    let Judged { example, found, .. } = judged;
    if example.labels.iter().any(|label| example.opinions_of(label).is_none()) {
        return None;
    }
    let linked = found
        .aspects
        .iter()
        .flat_map(|aspect| found.opinions_of(aspect.span).map(|words| (Some(aspect.span), words, aspect.polarity)));
    let implicit =
        found.implicit.iter().filter(|_| example.implicit.is_some()).map(|one| (None, one.span, one.polarity));
    let (labelled, predicted) = (labelled_triplets(judged), linked.chain(implicit).collect::<Vec<Triplet>>());
    let count = |is_same: &dyn Fn(ByteSpan, ByteSpan) -> bool| {
        pair(&labelled, &predicted, |one, other| {
            let targets = one.0.zip(other.0).map_or(one.0 == other.0, |(one, other)| is_same(one, other));
            targets && is_same(one.1, other.1) && one.2 == other.2
        })
    };
    Some((count(&|one, other| is_same_term(example, one, other)), count(&ByteSpan::overlaps)))
}

#[cfg(test)]
mod tests {
    use aspectd_core::review::Polarity::{Negative, Positive};
    use aspectd_core::review::{Findings, Link};

    use super::*;

    #[test]
    fn edges_count_only_in_the_exact_score_and_a_wrong_link_counts_in_both() {
        let example = r#"{"text": "tea very hot, jam old. Never again", "implicit": [{"term": "Never again", "polarity": "negative"}],
            "aspects": [{"term": "tea", "polarity": "positive", "opinions": [{"term": "hot"}]},
                        {"term": "jam", "polarity": "negative", "opinions": [{"term": "old"}]}]}"#;
        let (example, span) = (crate::corpus::parse_line(example).unwrap(), ByteSpan::new);
        let found = Findings {
            aspects: vec![Aspect::label(span(0, 3), Positive), Aspect::label(span(14, 17), Positive)],
            links: vec![
                Link { target: span(0, 3), words: span(4, 12) },
                Link { target: span(14, 17), words: span(4, 12) },
            ],
            implicit: vec![Aspect::label(span(23, 34), Negative)],
        };
        let scores = OpinionScores::of(&[Judged::new(&example, found)]);
        let Triplets { exact, overlap } = scores.triplets.unwrap();
        assert_eq!([exact.right, overlap.right, overlap.labelled, overlap.predicted], [1, 2, 3, 3]);
        assert_eq!([scores.targets_by_overlap.f1(), scores.implicit.unwrap().f1()], [50.0, 100.0]);
        assert_eq!([scores.wholly_right, scores.opposite_polarity], [0.0, 50.0]);
    }
}
