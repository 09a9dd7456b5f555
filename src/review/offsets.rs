//! Converts byte offsets to the unit that a reader counts in.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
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
