//! A stretch of the original text, and what a model is to read in its place.

use std::ops::Range;

/// An empty range inserts.
pub struct Rewrite {
    pub range: Range<usize>,
    pub text: String,
}

impl Rewrite {
    pub fn new(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into() }
    }
}
