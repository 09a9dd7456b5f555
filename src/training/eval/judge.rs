//! Matches one example's predicted aspects with its labels.

use aspectd_core::review::{Aspect, ByteSpan, Findings, Polarity};

use crate::corpus::{Example, Matching};

/// What became of one label, one prediction, or a pair of them, in which the label comes first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Right(Aspect),
    WrongPolarity(Aspect, Aspect),
    /// The spans overlap but differ, whatever the polarities.
    WrongBoundary(Aspect, Aspect),
    Missed(Aspect),
    Spurious(Aspect),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Missed,
    Spurious,
    WrongBoundary,
    WrongPolarity,
}

impl ErrorKind {
    pub const ALL: [Self; 4] = [Self::Missed, Self::Spurious, Self::WrongBoundary, Self::WrongPolarity];

    pub fn title(self) -> &'static str {
        match self {
            Self::Missed => "Missed",
            Self::Spurious => "Spurious",
            Self::WrongBoundary => "Wrong boundary",
            Self::WrongPolarity => "Wrong polarity",
        }
    }
}

impl Verdict {
    pub fn error(self) -> Option<ErrorKind> {
        match self {
            Self::Right(_) => None,
            Self::Missed(_) => Some(ErrorKind::Missed),
            Self::Spurious(_) => Some(ErrorKind::Spurious),
            Self::WrongBoundary(..) => Some(ErrorKind::WrongBoundary),
            Self::WrongPolarity(..) => Some(ErrorKind::WrongPolarity),
        }
    }

    pub fn labelled(self) -> Option<Aspect> {
        match self {
            Self::Right(Aspect { span, polarity, .. }) => Some(Aspect::label(span, polarity)),
            Self::WrongPolarity(label, _) | Self::WrongBoundary(label, _) | Self::Missed(label) => Some(label),
            Self::Spurious(_) => None,
        }
    }

    pub fn predicted(self) -> Option<Aspect> {
        match self {
            Self::Right(aspect)
            | Self::WrongPolarity(_, aspect)
            | Self::WrongBoundary(_, aspect)
            | Self::Spurious(aspect) => Some(aspect),
            Self::Missed(_) => None,
        }
    }

    pub fn is_right(self) -> bool {
        matches!(self, Self::Right(_))
    }
}

pub struct Judged<'a> {
    pub example: &'a Example,
    /// On the targets.
    pub verdicts: Vec<Verdict>,
    pub found: Findings,
}

/// What must be equal for two spans to be the same term.
#[derive(PartialEq)]
enum Identity {
    Place(ByteSpan),
    Spelling(String),
}

fn identity(example: &Example, span: ByteSpan) -> Identity {
    let text = &example.text;
    match example.matching {
        Matching::Characters => Identity::Place(span),
        Matching::Terms => Identity::Spelling(span.of(text).to_lowercase()),
        Matching::Words => Identity::Place(ByteSpan::new(
            text[..span.start].rfind(' ').map_or(0, |space| space + 1),
            text[span.end..].find(' ').map_or(text.len(), |space| span.end + space),
        )),
    }
}

pub(super) fn is_same_term(example: &Example, one: ByteSpan, other: ByteSpan) -> bool {
    identity(example, one) == identity(example, other)
}

fn distinct<T: Copy>(items: &[T], key: impl Fn(&T) -> (Identity, Polarity)) -> Vec<T> {
    let is_first = |(index, item): &(usize, &T)| items[..*index].iter().all(|earlier| key(earlier) != key(item));
    items.iter().enumerate().filter(is_first).map(|(_, item)| *item).collect()
}

impl<'a> Judged<'a> {
    pub fn new(example: &'a Example, found: Findings) -> Self {
        let mut labels = distinct(&example.labels, |label| (identity(example, label.span), label.polarity));
        let mut aspects = distinct(&found.aspects, |aspect| (identity(example, aspect.span), aspect.polarity));
        let is_exact = |label: Aspect, aspect: Aspect| is_same_term(example, label.span, aspect.span);
        let pairings: [&dyn Fn(Aspect, Aspect) -> Option<Verdict>; 3] = [
            &|label, aspect| {
                (label.polarity == aspect.polarity && is_exact(label, aspect)).then_some(Verdict::Right(aspect))
            },
            &|label, aspect| is_exact(label, aspect).then_some(Verdict::WrongPolarity(label, aspect)),
            &|label, aspect| label.span.overlaps(aspect.span).then_some(Verdict::WrongBoundary(label, aspect)),
        ];
        let mut verdicts = Vec::new();
        for pairing in pairings {
            aspects.retain(|&aspect| {
                let found =
                    labels.iter().enumerate().find_map(|(index, &label)| Some((index, pairing(label, aspect)?)));
                if let Some((index, verdict)) = found {
                    labels.remove(index);
                    verdicts.push(verdict);
                }
                found.is_none()
            });
        }
        verdicts.extend(labels.into_iter().map(Verdict::Missed).chain(aspects.into_iter().map(Verdict::Spurious)));
        Self { example, verdicts, found }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use aspectd_core::review::Polarity::{Negative, Positive};

    type Term = (usize, usize, Polarity);

    fn kinds(text: &str, matching: Matching, labels: &[Term], predicted: &[Term]) -> Vec<String> {
        let labels =
            labels.iter().map(|&(start, end, polarity)| Aspect::label(ByteSpan::new(start, end), polarity)).collect();
        let example = Example { text: text.to_owned(), labels, matching, ..Example::default() };
        let aspect = |&(start, end, polarity): &Term| Aspect {
            span: ByteSpan::new(start, end),
            sentence: ByteSpan::new(0, 0),
            polarity,
            confidence: 1.0,
        };
        let judged = Judged::new(&example, Findings::of_aspects(predicted.iter().map(aspect).collect()));
        judged.verdicts.iter().map(|verdict| format!("{verdict:?}").split('(').next().unwrap().to_owned()).collect()
    }

    #[test]
    fn each_kind_of_error_is_told_apart() {
        let labels = [(0, 1, Positive), (2, 3, Positive), (4, 7, Positive), (8, 9, Positive)];
        let predicted = [(0, 1, Positive), (2, 3, Negative), (4, 5, Positive), (10, 11, Positive)];
        assert_eq!(
            kinds("a b c d e f", Matching::Characters, &labels, &predicted),
            ["Right", "WrongPolarity", "WrongBoundary", "Missed", "Spurious"]
        );
    }

    #[test]
    fn a_file_is_matched_as_exactly_as_it_is_labelled() {
        let (label, part) = ([(0, 7, Positive)], [(2, 7, Positive)]);
        assert_eq!(kinds("l'hotel", Matching::Characters, &label, &part), ["WrongBoundary"]);
        assert_eq!(kinds("l'hotel", Matching::Words, &label, &part), ["Right"]);
        assert_eq!(
            kinds("Tea or tea", Matching::Terms, &[(0, 3, Positive)], &[(0, 3, Positive), (7, 10, Positive)]),
            ["Right"]
        );
    }
}
