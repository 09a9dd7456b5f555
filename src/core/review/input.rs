//! A review as it comes in.

use serde_json::{Map, Value};

use super::offsets::ByteSpan;
use super::polarity::Polarity;

/// A review, whatever shape it arrived in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Review {
    pub id: Option<String>,
    pub text: String,
    pub lang: Option<String>,
    /// RFC 3339.
    pub timestamp: Option<String>,
    pub meta: Map<String, Value>,
    /// The parts of the text that answer "what did you like?" or "what did you dislike?".
    pub answers: Vec<(ByteSpan, Polarity)>,
}

impl Review {
    pub fn from_text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}
