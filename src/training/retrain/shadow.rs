//! Where a candidate and the live model disagree on recent reviews. It holds no review text.

use std::collections::BTreeMap;

use aspectd_core::review::{Aspect, Findings};
use aspectd_core::text::clipped;
use serde::Serialize;

use crate::eval::Judged;

const IDS_SHOWN: usize = 20;

#[derive(Default, Serialize)]
pub struct Shadow {
    languages: BTreeMap<String, Differences>,
    /// The first reviews in which a term changes its polarity.
    review_ids: Vec<String>,
}

/// Terms and implicit opinions are matched by overlap.
#[derive(Debug, Default, PartialEq, Serialize)]
struct Differences {
    reviews: usize,
    same: usize,
    other_polarity: usize,
    only_candidate: usize,
    only_live: usize,
}

impl Differences {
    fn add(&mut self, candidate: &Findings, live: &Findings) {
        let all = |found: &Findings| -> Vec<Aspect> { found.aspects.iter().chain(&found.implicit).copied().collect() };
        let (candidate, live) = (all(candidate), all(live));
        self.reviews += 1;
        self.only_live += live.iter().filter(|old| candidate.iter().all(|new| !new.span.overlaps(old.span))).count();
        for new in &candidate {
            *match live.iter().find(|old| old.span.overlaps(new.span)) {
                Some(old) if old.polarity == new.polarity => &mut self.same,
                Some(_) => &mut self.other_polarity,
                None => &mut self.only_candidate,
            } += 1;
        }
    }
}

impl Shadow {
    pub fn of(candidate: &[Judged], live: &[Judged]) -> Self {
        let mut shadow = Self::default();
        for (new, old) in candidate.iter().zip(live) {
            let differences = shadow.languages.entry(new.example.language().to_owned()).or_default();
            let before = differences.other_polarity;
            differences.add(&new.found, &old.found);
            if differences.other_polarity > before && shadow.review_ids.len() < IDS_SHOWN {
                shadow.review_ids.extend(new.example.id.as_deref().map(|id| clipped(id, 100)));
            }
        }
        shadow
    }
}

#[cfg(test)]
mod tests {
    use aspectd_core::review::ByteSpan;
    use aspectd_core::review::Polarity::{Negative, Positive};

    use super::*;

    #[test]
    fn each_term_is_shared_turned_or_one_models_alone() {
        let found = |terms: &[(usize, _)]| {
            Findings::of_aspects(
                terms.iter().map(|&(at, polarity)| Aspect::label(ByteSpan::new(at, at + 2), polarity)).collect(),
            )
        };
        let mut differences = Differences::default();
        differences.add(
            &found(&[(1, Positive), (5, Negative), (10, Negative)]),
            &found(&[(0, Positive), (5, Positive), (20, Negative), (30, Negative)]),
        );
        assert_eq!(
            differences,
            Differences { reviews: 1, same: 1, other_polarity: 1, only_candidate: 1, only_live: 2 }
        );
    }
}
