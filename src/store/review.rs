//! A review as the store keeps it. Its JSON is part of the stored format.

use std::ops::Not;

use aspectd_core::review::{Polarity, SHORT_TEXT_CHARS, Source};
use aspectd_core::text::{clipped, plain};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::sql::{digest, hash};

pub const SECONDS_A_DAY: i64 = 86_400;
const CONTEXT_CHARS: usize = 110;
/// An id this short may be the number of a row, which the next export gives to another review.
const LONGEST_ROW_NUMBER: usize = 6;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub event_id: String,
    pub review_id: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub id_is_key: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_replay: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_hash: Option<String>,
    pub lang: String,
    /// Seconds since 1970.
    pub time: Option<i64>,
    /// The day on which it was stored, for the retention of a review with no time.
    pub stored: u32,
    pub meta: Map<String, Value>,
    /// Where it first was in Kafka.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The hash of its Kafka key, or 0.
    pub key: i64,
    pub sentences: Vec<String>,
    pub mentions: Vec<Mention>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Mention {
    pub term: String,
    /// The event's offsets: the term's start, and the sentence's start and end.
    pub at: [usize; 3],
    /// Its sentence among the review's, and the term's first byte in that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<(usize, usize)>,
    pub polarity: Polarity,
    pub confidence: f64,
    /// The event's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub implicit: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opinions: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correction: Option<Correction>,
    /// `None` for one that is removed or ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted: Option<Counted>,
}

/// What a person says is right. A field that is absent stays as the model has it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Correction {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub polarity: Option<Polarity>,
    /// `none` for no category.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// The words hold no opinion at all.
    #[serde(skip_serializing_if = "Not::not")]
    pub removed: bool,
}

/// Where the answers count a mention.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Counted {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// Its complaints, or its praise.
    pub labels: Vec<String>,
}

pub fn today() -> u32 {
    (Timestamp::now().as_second() / SECONDS_A_DAY) as u32
}

impl Mention {
    pub fn polarity(&self) -> Polarity {
        self.correction.as_ref().and_then(|correction| correction.polarity).unwrap_or(self.polarity)
    }

    pub fn is_removed(&self) -> bool {
        self.correction.as_ref().is_some_and(|correction| correction.removed)
    }
}

impl Review {
    /// Equal for the versions of one review.
    pub fn identity(&self) -> [u8; 16] {
        let is_row_number = |id: &str| id.len() <= LONGEST_ROW_NUMBER && id.bytes().all(|byte| byte.is_ascii_digit());
        match (self.review_id.as_deref().filter(|id| !self.id_is_key && !id.is_empty()), &self.source, self.time) {
            // A letter that is replayed twice gives two events.
            (None, Some(Source { topic, partition, offset }), _) if self.is_replay => {
                digest(&[b"replay", topic.as_bytes(), &partition.to_le_bytes(), &offset.to_le_bytes()])
            }
            (None, ..) => digest(&[self.event_id.as_bytes()]),
            (Some(id), Some(source), _) => digest(&[b"topic", source.topic.as_bytes(), id.as_bytes()]),
            (Some(id), None, Some(time)) if is_row_number(id) => digest(&[b"row", id.as_bytes(), &time.to_le_bytes()]),
            (Some(id), None, _) => digest(&[b"file", id.as_bytes()]),
        }
    }

    /// Counted from 1970, in UTC.
    pub fn day(&self) -> Option<u32> {
        self.time.map(|time| (time / SECONDS_A_DAY) as u32)
    }

    pub fn stars(&self) -> Option<f64> {
        let (_, rating) = self.meta.iter().find(|(field, _)| is_rating(field))?;
        rating.as_f64().or_else(|| rating.as_str()?.trim().parse().ok()).filter(|stars| (0.0..=100.0).contains(stars))
    }

    /// Equal for two reviews with one text, or 0. Where the event has no hash, equal findings must do.
    pub fn fingerprint(&self) -> i64 {
        if let Some(text) = &self.text_hash {
            return hash(&[text.as_bytes()]);
        }
        if self.mentions.iter().all(|mention| mention.at[2] <= SHORT_TEXT_CHARS) {
            return 0;
        }
        let found = Vec::from_iter(self.mentions.iter().map(|it| (&it.term, it.at, &it.opinions)));
        hash(&[&serde_json::to_vec(&(found, &self.sentences)).unwrap_or_default()])
    }

    /// What stands before the term, and after it. With no sentence, that is only its opinion words.
    pub fn around(&self, mention: &Mention) -> (String, String) {
        let sentence = mention.quote.and_then(|(index, at)| {
            let sentence = self.sentences.get(index)?;
            sentence.get(..at).zip(sentence.get(at + mention.term.len()..))
        });
        let backwards = |text: &str| text.chars().rev().collect::<String>();
        match sentence {
            Some((before, after)) => {
                (backwards(&clipped(&backwards(before), CONTEXT_CHARS)), clipped(after, CONTEXT_CHARS))
            }
            None if mention.opinions.is_empty() => Default::default(),
            None => (String::new(), clipped(&format!(" … {}", mention.opinions.join(", ")), CONTEXT_CHARS)),
        }
    }

    /// All that a search looks through, before it is folded.
    pub fn searched(&self) -> String {
        let unquoted = self.mentions.iter().filter(|mention| mention.quote.is_none());
        let found = unquoted.flat_map(|mention| std::iter::once(&mention.term).chain(&mention.opinions));
        Vec::from_iter(self.review_id.iter().chain(&self.sentences).chain(found).map(String::as_str)).join(" ")
    }
}

pub fn is_rating(field: &str) -> bool {
    ["rating", "stars"].iter().any(|name| name.eq_ignore_ascii_case(field))
}

/// A term as the answers name it.
pub fn term_name(term: &str) -> String {
    let cleaned = plain(&clipped(term, 200));
    let words: Vec<_> = if cleaned.trim().is_empty() { term } else { &cleaned }.split_whitespace().collect();
    name(&words.join(" ").to_lowercase())
}

/// Short enough for a table's cell. PostgreSQL takes no zero byte.
pub fn name(text: &str) -> String {
    clipped(text, 80).replace('\0', " ")
}
