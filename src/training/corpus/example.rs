//! A labelled text.

use std::collections::BTreeMap;

use aspectd_core::review::{Aspect, ByteSpan, Review};
use aspectd_core::text::language::UNDETERMINED;

/// How exact a file's labels are, which decides what counts as a match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Matching {
    /// The same first and last character.
    #[default]
    Characters,
    /// The same first and last word.
    Words,
    /// The same term in lower case, anywhere in the text.
    Terms,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Example {
    pub id: Option<String>,
    pub text: String,
    pub lang: Option<String>,
    /// Public sets hold overlapping spans, and spans with two polarities.
    pub labels: Vec<Aspect>,
    pub matching: Matching,
    /// The sentence that this one translates, where the set says.
    pub translation_of: Option<String>,
    /// For each projected label's span, its span in `translation_of`.
    pub original_spans: BTreeMap<ByteSpan, ByteSpan>,
    /// Labels that could not be placed in the text. Such an example is scored but not taught.
    pub lost_labels: usize,
    /// Whether a term was both praised and blamed. That label is dropped.
    pub has_conflict: bool,
}

impl From<Review> for Example {
    fn from(Review { id, text, lang, .. }: Review) -> Self {
        Self { id, text, lang, ..Self::default() }
    }
}

impl Example {
    pub fn language(&self) -> &str {
        self.lang.as_deref().unwrap_or(UNDETERMINED)
    }

    /// Of labels that overlap, only the first.
    pub fn disjoint_labels(&self) -> Vec<Aspect> {
        let mut labels = self.labels.clone();
        labels.dedup_by(|next, kept| next.span.start < kept.span.end);
        labels
    }
}

/// The bytes between two code-point offsets, if they lie in order within the text.
pub fn span_of_code_points(text: &str, start: usize, end: usize) -> Option<ByteSpan> {
    let mut edges = text.char_indices().map(|(at, _)| at).chain([text.len()]);
    Some(ByteSpan::new(edges.nth(start)?, edges.nth(end.checked_sub(start)?.checked_sub(1)?)?))
}
