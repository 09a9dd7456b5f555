//! The things that reviews talk about, and the qualities that they find in them, by English name.

use std::sync::LazyLock;

use super::vector::Vector;
use crate::review::Polarity;

pub(super) const LIST: &str = include_str!("concepts.tsv");

pub struct Concept {
    pub name: &'static str,
    /// Related concepts share one, such as `food`.
    pub group: &'static str,
    /// A thing has none.
    pub(super) polarity: Option<Polarity>,
    opposite: &'static str,
    subject: &'static str,
    pub vector: Vector,
}

static CONCEPTS: LazyLock<Vec<Concept>> = LazyLock::new(|| {
    let concept = |(index, line): (usize, &'static str)| {
        let mut cells = line.split('\t');
        let [name, group, opposite, subject] = [(); 4].map(|()| cells.next().unwrap_or_default());
        let polarity = match name.as_bytes()[0] {
            b'+' => Some(Polarity::Positive),
            b'-' => Some(Polarity::Negative),
            _ => None,
        };
        let name = name.trim_start_matches(['+', '-']);
        Concept { name, group, polarity, opposite, subject, vector: Vector::of_concept(index) }
    };
    LIST.lines().skip(1).enumerate().map(concept).collect()
});

impl Concept {
    /// It says no more than the polarity does.
    pub fn is_vague(&self) -> bool {
        matches!(self.name, "bad" | "good")
    }

    pub(super) fn vague(polarity: Polarity) -> Option<&'static Self> {
        index_of(if polarity == Polarity::Positive { "good" } else { "bad" }).map(at)
    }

    pub(super) fn opposite(&self) -> Option<&'static Self> {
        index_of(self.opposite).map(at)
    }

    /// What a quality is about where no target is named.
    pub fn subject(&self) -> Option<&'static Self> {
        index_of(self.subject).map(at)
    }
}

pub(super) fn index_of(name: &str) -> Option<usize> {
    CONCEPTS.iter().position(|concept| concept.name == name)
}

pub(super) fn at(index: usize) -> &'static Concept {
    &CONCEPTS[index]
}

pub fn is_concept(name: &str) -> bool {
    index_of(name).is_some()
}

/// With its likeness, times its weight.
pub(super) fn nearest(meaning: &Vector, weight: impl Fn(&Concept) -> f32) -> Option<(&'static Concept, f32)> {
    let scored = CONCEPTS.iter().map(|concept| (concept, concept.vector.likeness(meaning) * weight(concept)));
    scored.max_by(|a, b| a.1.total_cmp(&b.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_quality_has_an_opposite_of_the_other_polarity_and_its_subject_is_a_thing() {
        for concept in CONCEPTS.iter().filter(|concept| concept.polarity.is_some()) {
            let opposite = concept.opposite().and_then(|opposite| opposite.polarity);
            assert!(opposite.is_some() && opposite != concept.polarity, "{}", concept.name);
            assert!(concept.subject.is_empty() || concept.subject().unwrap().polarity.is_none());
        }
    }
}
