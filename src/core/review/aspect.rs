//! What a review praises or blames, and where it says so.

use super::{ByteSpan, Polarity};

/// As a model finds it, and as a label gives it. `EventAspect` is its written form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aspect {
    pub span: ByteSpan,
    pub sentence: ByteSpan,
    pub polarity: Polarity,
    pub confidence: f32,
}

impl Aspect {
    /// A label is certain, and names no sentence around its span.
    pub fn label(span: ByteSpan, polarity: Polarity) -> Self {
        Self { span, sentence: span, polarity, confidence: 1.0 }
    }
}

/// All that a model has found in a text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// Sorted by start, never overlapping.
    pub aspects: Vec<Aspect>,
}

impl Findings {
    /// Adds those of a later part of the text.
    pub fn append(&mut self, later: Self) {
        self.aspects.extend(later.aspects);
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    pub found: Findings,
    /// The given language, else the detected one, else `und`.
    pub lang: String,
    /// The version of the bundle.
    pub model: String,
}
