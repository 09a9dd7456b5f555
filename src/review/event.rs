//! The events that leave the product. `schemas/` describes the same shapes.

use serde::Serialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::{Analysis, OffsetCounter, OffsetUnit, Polarity, Review};

/// A record's place in Kafka.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Source {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
}

/// Where a review came from, and the id that follows from that and from its bytes.
#[derive(Clone, Debug)]
pub struct Origin {
    event_id: String,
    source: Option<Source>,
}

impl Origin {
    pub fn kafka(source: Source, record: &[u8]) -> Self {
        let place = format!("kafka/{}/{}/{}", source.topic, source.partition, source.offset);
        Self { event_id: event_id(&place, record), source: Some(source) }
    }

    /// The `number`th record of the input, counted from 1.
    pub fn numbered(number: u64, record: &[u8]) -> Self {
        Self { event_id: event_id(&format!("record/{number}"), record), source: None }
    }
}

fn event_id(place: &str, record: &[u8]) -> String {
    let digest = Sha256::new().chain_update(place).chain_update([0]).chain_update(record).finalize();
    hex::encode(&digest[..16])
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Offsets {
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct EventAspect {
    pub term: String,
    pub start: usize,
    pub end: usize,
    pub polarity: Polarity,
    pub confidence: f64,
    pub sentence: Offsets,
    pub category: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReviewEvent {
    pub schema: &'static str,
    pub event_id: String,
    pub review_id: Option<String>,
    pub lang: String,
    pub model: String,
    pub offset_unit: OffsetUnit,
    pub aspects: Vec<EventAspect>,
    pub timestamp: Option<String>,
    pub meta: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

/// One aspect, with its review's fields beside it.
#[derive(Clone, Debug, Serialize)]
pub struct AspectEvent<'a> {
    pub schema: &'static str,
    pub event_id: String,
    pub review_event_id: &'a str,
    pub review_id: Option<&'a str>,
    pub lang: &'a str,
    pub model: &'a str,
    pub offset_unit: OffsetUnit,
    #[serde(flatten)]
    pub aspect: &'a EventAspect,
    pub timestamp: Option<&'a str>,
    pub meta: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<&'a Source>,
}

impl ReviewEvent {
    pub fn new(review: Review, analysis: Analysis, origin: Origin, offset_unit: OffsetUnit) -> Self {
        let counter = || OffsetCounter::new(&review.text, offset_unit);
        let (mut terms, mut sentence_starts, mut sentence_ends) = (counter(), counter(), counter());
        let aspects = analysis
            .aspects
            .iter()
            .map(|aspect| EventAspect {
                term: aspect.span.of(&review.text).to_owned(),
                start: terms.convert(aspect.span.start),
                end: terms.convert(aspect.span.end),
                polarity: aspect.polarity,
                confidence: (f64::from(aspect.confidence) * 1000.0).round() / 1000.0,
                sentence: Offsets {
                    start: sentence_starts.convert(aspect.sentence.start),
                    end: sentence_ends.convert(aspect.sentence.end),
                },
                category: None,
            })
            .collect();
        Self {
            schema: "aspectd.review/1",
            event_id: origin.event_id,
            review_id: review.id,
            lang: analysis.lang,
            model: analysis.model,
            offset_unit,
            aspects,
            timestamp: review.timestamp,
            meta: review.meta,
            source: origin.source,
        }
    }

    pub fn aspect_events(&self) -> impl Iterator<Item = AspectEvent<'_>> {
        self.aspects.iter().enumerate().map(|(index, aspect)| AspectEvent {
            schema: "aspectd.aspect/1",
            event_id: format!("{}-{index}", self.event_id),
            review_event_id: &self.event_id,
            review_id: self.review_id.as_deref(),
            lang: &self.lang,
            model: &self.model,
            offset_unit: self.offset_unit,
            aspect,
            timestamp: self.timestamp.as_deref(),
            meta: &self.meta,
            source: self.source.as_ref(),
        })
    }
}
