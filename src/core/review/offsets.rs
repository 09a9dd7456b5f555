//! Spans of bytes, and their offsets in the unit that a reader counts in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A range of UTF-8 bytes, end exclusive. Other units appear only in events and labelled files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ByteSpan {
    pub start: usize,
    pub end: usize,
}

impl ByteSpan {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    pub fn len(self) -> usize {
        self.end - self.start
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// The part of `text` that this span was measured on.
    pub fn of(self, text: &str) -> &str {
        &text[self.start..self.end]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum OffsetUnit {
    #[default]
    Codepoint,
    Utf8,
    Utf16,
}

/// Counts on from its last answer, so that converting sorted offsets takes one pass over the text.
pub struct OffsetCounter<'a> {
    text: &'a str,
    unit: OffsetUnit,
    byte: usize,
    count: usize,
}

impl<'a> OffsetCounter<'a> {
    pub fn new(text: &'a str, unit: OffsetUnit) -> Self {
        Self { text, unit, byte: 0, count: 0 }
    }

    pub fn convert(&mut self, byte: usize) -> usize {
        if byte >= self.byte {
            self.count += self.measure(&self.text[self.byte..byte]);
        } else {
            self.count -= self.measure(&self.text[byte..self.byte]);
        }
        self.byte = byte;
        self.count
    }

    fn measure(&self, text: &str) -> usize {
        match self.unit {
            OffsetUnit::Codepoint => text.chars().count(),
            OffsetUnit::Utf8 => text.len(),
            OffsetUnit::Utf16 => text.encode_utf16().count(),
        }
    }
}
