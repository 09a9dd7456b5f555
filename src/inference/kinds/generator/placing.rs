//! Chooses among the places of a window that hold what a generator wrote.

use std::ops::Range;

use aspectd_core::review::Polarity;
use aspectd_core::text::Token;

use crate::model::Statement;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Target,
    Words,
}

impl Role {
    pub fn can_start(self, token: &Token) -> bool {
        if self == Self::Target { token.can_start_term } else { token.can_start_opinion }
    }

    pub fn can_end(self, token: &Token) -> bool {
        if self == Self::Target { token.can_end_term } else { token.can_end_opinion }
    }
}

#[derive(Clone)]
pub struct Place {
    pub tokens: Range<usize>,
    /// Of places that fit, one with fewer is taken.
    pub doubts: usize,
}

impl Place {
    /// `quoted_to` is the end of what was written to follow it. The end of the window is the one reason
    /// to stop quoting while other places still fit, so a place that reaches it is the one meant.
    pub fn new(tokens: Range<usize>, quoted_to: Option<usize>, window: &[Token]) -> Self {
        Self { tokens, doubts: quoted_to.is_some_and(|end| end < window.len()).into() }
    }
}

/// The places of each span of a statement, in the order written.
pub type Spans = Vec<(Role, Vec<Place>)>;

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

/// A subject takes a free place, after the previous one if it can: models write in the text's order.
/// An implicit opinion keeps no target from its place. Opinion words take the place nearest to it.
/// `None` if the subject has no place left.
pub fn statement(earlier: &[Statement], spans: Spans, polarity: Polarity, probability: f32) -> Option<Statement> {
    let mut spans = spans.into_iter();
    let (role, places) = spans.next()?;
    let last_end = earlier.last().map_or(0, |last| last.subject().end);
    let rivals = || earlier.iter().filter(|other| role == Role::Words || other.target.is_some());
    let free = places.into_iter().filter(|place| !rivals().any(|other| overlap(&other.subject(), &place.tokens)));
    let subject = free.min_by_key(|place| (place.doubts, place.tokens.start < last_end, place.tokens.start))?.tokens;
    let gap = |words: &Range<usize>| words.start.max(subject.start) - words.end.min(subject.end);
    let mut taken = vec![subject.clone()];
    for (_, places) in spans {
        let free = places.into_iter().filter(|place| !taken.iter().any(|other| overlap(other, &place.tokens)));
        taken.extend(free.min_by_key(|place| (place.doubts, gap(&place.tokens))).map(|place| place.tokens));
    }
    let target = (role == Role::Target).then(|| taken.remove(0));
    Some(Statement { target, words: taken, polarity, probability })
}
