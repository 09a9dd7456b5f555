//! The tagger's labels: outside, or begin, inside, end or single for each polarity.

use std::ops::Range;

use aspectd_core::review::{ByteSpan, Polarity};
use aspectd_core::text::Token;

pub const TAG_COUNT: usize = 1 + 4 * Polarity::ALL.len();
pub const OUTSIDE: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Begin,
    Inside,
    End,
    Single,
}

pub fn tag(place: Place, polarity: Polarity) -> usize {
    1 + 4 * polarity as usize + place as usize
}

/// The names, in the order of a graph's output.
pub fn names() -> Vec<String> {
    let terms = Polarity::ALL
        .into_iter()
        .flat_map(|polarity| ["B", "I", "E", "S"].map(|place| format!("{place}-{}", polarity.name())));
    ["O".to_owned()].into_iter().chain(terms).collect()
}

/// Tags each token. Of terms that share a token, the first listed wins.
pub fn encode(tokens: &[Token], terms: impl IntoIterator<Item = (ByteSpan, Polarity)>) -> Vec<usize> {
    let mut tags = vec![OUTSIDE; tokens.len()];
    for (span, polarity) in terms {
        let is_in_term = |token: &Token| !token.span.is_empty() && token.span.overlaps(span);
        let (Some(first), Some(last)) = (tokens.iter().position(is_in_term), tokens.iter().rposition(is_in_term))
        else {
            continue;
        };
        if tags[first..=last].iter().any(|&taken| taken != OUTSIDE) {
            continue;
        }
        tags[first..=last].fill(tag(Place::Inside, polarity));
        tags[first] = tag(Place::Begin, polarity);
        tags[last] = tag(if first == last { Place::Single } else { Place::End }, polarity);
    }
    tags
}

/// The whole terms among some tags, each with its tokens.
pub fn terms(tags: &[usize]) -> Vec<(Range<usize>, Polarity)> {
    let (mut terms, mut start) = (Vec::new(), None);
    for (at, &found) in tags.iter().enumerate() {
        for polarity in Polarity::ALL {
            let is = |place| found == tag(place, polarity);
            if is(Place::Begin) || is(Place::Single) {
                start = Some(at);
            }
            if is(Place::End) || is(Place::Single) {
                terms.extend(start.take().map(|start| (start..at + 1, polarity)));
            }
        }
    }
    terms
}
