//! Praise, blame, or neither.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Polarity {
    Positive,
    Negative,
    Neutral,
}

impl Polarity {
    pub const ALL: [Self; 3] = [Self::Positive, Self::Negative, Self::Neutral];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Reads the spellings that labelled sets use: `positive`, `POS`, `Neg` and so on.
    pub fn parse(spelling: &str) -> Option<Self> {
        let spelling = spelling.to_ascii_lowercase();
        Self::ALL.into_iter().find(|polarity| polarity.name() == spelling || polarity.name()[..3] == spelling)
    }
}

/// What all the opinions of a review come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Overall {
    Positive,
    Negative,
    Mixed,
    Neutral,
}

impl Overall {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn of(polarities: impl Iterator<Item = Polarity>) -> Option<Self> {
        let mut tally = Tally::default();
        polarities.for_each(|polarity| tally.add(polarity, 1));
        match (tally.positive, tally.negative, tally.neutral) {
            (0, 0, 0) => None,
            (0, 0, _) => Some(Self::Neutral),
            (_, 0, _) => Some(Self::Positive),
            (0, _, _) => Some(Self::Negative),
            _ => Some(Self::Mixed),
        }
    }
}

/// Aspects counted by polarity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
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
