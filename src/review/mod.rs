//! The nouns: reviews, spans, aspects and events.

mod aspect;
mod event;
mod offsets;

pub use aspect::{Aspect, ByteSpan, Polarity, Tally};
pub use event::{AspectEvent, EventAspect, Origin, ReviewEvent, Source};
pub use offsets::{OffsetCounter, OffsetUnit};

use serde_json::{Map, Value};

/// A review, whatever shape it arrived in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Review {
    pub id: Option<String>,
    pub text: String,
    pub lang: Option<String>,
    /// RFC 3339.
    pub timestamp: Option<String>,
    pub meta: Map<String, Value>,
}

impl Review {
    pub fn from_text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// What a model found in one review.
#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    /// Sorted by start, never overlapping.
    pub aspects: Vec<Aspect>,
    /// The given language, else the detected one, else `und`.
    pub lang: String,
    /// The version of the bundle.
    pub model: String,
}
