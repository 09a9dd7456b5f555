//! What a review praises or blames, and where it says so.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Polarity {
    Positive,
    Negative,
    Neutral,
}

impl Polarity {
    pub const ALL: [Self; 3] = [Self::Positive, Self::Negative, Self::Neutral];

    pub fn name(self) -> &'static str {
        match self {
            Self::Positive => "positive",
            Self::Negative => "negative",
            Self::Neutral => "neutral",
        }
    }

    /// Reads the spellings that labelled sets use: `positive`, `POS`, `Neg` and so on.
    pub fn parse(spelling: &str) -> Option<Self> {
        let spelling = spelling.to_ascii_lowercase();
        Self::ALL.into_iter().find(|polarity| polarity.name() == spelling || polarity.name()[..3] == spelling)
    }
}

/// Aspects counted by polarity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub positive: u64,
    pub negative: u64,
    pub neutral: u64,
}

impl Tally {
    pub fn add(&mut self, polarity: Polarity, count: u64) {
        match polarity {
            Polarity::Positive => self.positive += count,
            Polarity::Negative => self.negative += count,
            Polarity::Neutral => self.neutral += count,
        }
    }

    pub fn of(self, polarity: Polarity) -> u64 {
        [self.positive, self.negative, self.neutral][polarity as usize]
    }

    pub fn total(self) -> u64 {
        self.positive + self.negative + self.neutral
    }
}

/// A range of UTF-8 bytes, end exclusive. Other units appear only in events and labelled files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aspect {
    pub span: ByteSpan,
    pub sentence: ByteSpan,
    pub polarity: Polarity,
    pub confidence: f32,
}
