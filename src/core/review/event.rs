//! The events that leave the product. Their schemas are made from these types and their doc comments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Analysis, Aspect, ByteSpan, OffsetCounter, OffsetUnit, Origin, Overall, Polarity, Review, Source};

/// A sentence can be as long as a review and hold thousands of aspects, so a quote has bounds.
const QUOTED_BYTES_EACH_SIDE: usize = 1000;

/// Texts this short, such as "Great app", are equal by chance.
pub const SHORT_TEXT_CHARS: usize = 20;

/// What a reader may choose about events.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventShape {
    pub offset_unit: OffsetUnit,
    pub quotes: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Sentence")]
pub struct EventSentence {
    pub start: usize,
    pub end: usize,
    /// Only where quotes are asked for. Past 1,000 bytes from the term, it is cut with an ellipsis.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Opinion")]
pub struct EventOpinion {
    /// The review's text from start up to end.
    #[schemars(length(min = 1))]
    pub term: String,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Aspect")]
pub struct EventAspect {
    /// The review's text from start up to end.
    #[schemars(length(min = 1))]
    pub term: String,
    #[serde(default)]
    #[schemars(!default)]
    pub start: usize,
    #[serde(default)]
    #[schemars(!default)]
    pub end: usize,
    pub polarity: Polarity,
    /// The estimated chance that span and polarity are both right.
    #[serde(default)]
    #[schemars(!default, range(min = 0, max = 1))]
    pub confidence: f64,
    #[serde(default)]
    #[schemars(!default)]
    pub sentence: EventSentence,
    pub category: Option<String>,
    /// The words that say what is good or bad about the term. An implicit opinion has no such list.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vec<EventOpinion>", extend("default" = []))]
    pub opinions: Option<Vec<EventOpinion>>,
}

/// One review and its aspects. Later releases may add fields.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(title = ReviewEvent::SCHEMA)]
pub struct ReviewEvent {
    #[schemars(extend("const" = ReviewEvent::SCHEMA))]
    pub schema: String,
    #[schemars(pattern("^[0-9a-f]{32}$"))]
    pub event_id: String,
    pub review_id: Option<String>,
    /// A BCP 47 tag, or und.
    pub lang: String,
    /// The version of the bundle.
    pub model: String,
    pub offset_unit: OffsetUnit,
    /// Sorted by start. Spans never overlap.
    pub aspects: Vec<EventAspect>,
    /// Opinions that name no target. Each term is the words that carry the opinion.
    #[serde(default)]
    #[schemars(skip_serializing_if = "Vec::is_empty", extend("default" = []))]
    pub implicit: Vec<EventAspect>,
    /// Null for a review with no opinion.
    #[schemars(skip_serializing_if = "Option::is_none")]
    pub overall: Option<Overall>,
    #[schemars(extend("format" = "date-time"))]
    pub timestamp: Option<String>,
    pub meta: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Source")]
    pub source: Option<Source>,
    /// Where a replayed dead letter first was. Order a review's versions by this offset, else by source's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<Source>,
    /// Present and true where review_id is only the Kafka key, which other reviews may share.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(extend("default" = false))]
    pub id_is_key: bool,
    /// Only where quotes are asked for, and the text has over 20 characters. Equal for equal texts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_hash: Option<String>,
}

/// One aspect of a review. Later releases may add fields.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(title = AspectEvent::SCHEMA)]
pub struct AspectEvent<'a> {
    #[schemars(extend("const" = AspectEvent::SCHEMA))]
    pub schema: &'static str,
    #[schemars(pattern("^[0-9a-f]{32}-[0-9]+$"))]
    pub event_id: String,
    #[schemars(pattern("^[0-9a-f]{32}$"))]
    pub review_event_id: &'a str,
    pub review_id: Option<&'a str>,
    /// A BCP 47 tag, or und.
    pub lang: &'a str,
    /// The version of the bundle.
    pub model: &'a str,
    pub offset_unit: OffsetUnit,
    #[serde(flatten)]
    pub aspect: &'a EventAspect,
    /// Present and true for an opinion that names no target.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(extend("default" = false))]
    pub implicit: bool,
    #[schemars(extend("format" = "date-time"))]
    pub timestamp: Option<&'a str>,
    pub meta: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Source")]
    pub source: Option<&'a Source>,
    /// Where a replayed dead letter first was. Order a review's versions by this offset, else by source's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<&'a Source>,
    /// Present and true where review_id is only the Kafka key, which other reviews may share.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(extend("default" = false))]
    pub id_is_key: bool,
    /// Only where quotes are asked for, and the text has over 20 characters. Equal for equal texts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_hash: Option<&'a str>,
}

impl AspectEvent<'_> {
    pub const SCHEMA: &'static str = "aspectd.aspect/1";
}

/// Each counter sees its offsets in order, so a long review is counted through only a few times.
struct Counters<'a> {
    text: &'a str,
    quotes: bool,
    terms: OffsetCounter<'a>,
    sentence_starts: OffsetCounter<'a>,
    sentence_ends: OffsetCounter<'a>,
}

impl<'a> Counters<'a> {
    fn new(text: &'a str, shape: EventShape) -> Self {
        let counter = || OffsetCounter::new(text, shape.offset_unit);
        Self { text, quotes: shape.quotes, terms: counter(), sentence_starts: counter(), sentence_ends: counter() }
    }

    fn opinion(&mut self, span: ByteSpan) -> EventOpinion {
        EventOpinion {
            term: span.of(self.text).to_owned(),
            start: self.terms.convert(span.start),
            end: self.terms.convert(span.end),
        }
    }

    fn quote(&self, &Aspect { span, sentence, .. }: &Aspect) -> String {
        let start = self.text.ceil_char_boundary(span.start.saturating_sub(QUOTED_BYTES_EACH_SIDE)).max(sentence.start);
        let end = self.text.floor_char_boundary(span.end + QUOTED_BYTES_EACH_SIDE).min(sentence.end);
        let mark = |is_cut| if is_cut { "…" } else { "" };
        [mark(start > sentence.start), &self.text[start..end], mark(end < sentence.end)].concat()
    }

    fn aspect(&mut self, aspect: &Aspect) -> EventAspect {
        EventAspect {
            term: aspect.span.of(self.text).to_owned(),
            start: self.terms.convert(aspect.span.start),
            end: self.terms.convert(aspect.span.end),
            polarity: aspect.polarity,
            confidence: (f64::from(aspect.confidence) * 1000.0).round() / 1000.0,
            sentence: EventSentence {
                start: self.sentence_starts.convert(aspect.sentence.start),
                end: self.sentence_ends.convert(aspect.sentence.end),
                text: self.quotes.then(|| self.quote(aspect)),
            },
            category: None,
            opinions: None,
        }
    }
}

impl ReviewEvent {
    pub const SCHEMA: &str = "aspectd.review/1";

    pub fn new(review: &Review, analysis: &Analysis, origin: Origin, shape: EventShape) -> Self {
        let (mut counters, found) = (Counters::new(&review.text, shape), &analysis.found);
        let with_opinions = |aspect: &Aspect| EventAspect {
            opinions: Some(found.opinions_of(aspect.span).map(|words| counters.opinion(words)).collect()),
            ..counters.aspect(aspect)
        };
        Self {
            schema: Self::SCHEMA.to_owned(),
            event_id: origin.event_id,
            review_id: review.id.clone(),
            lang: analysis.lang.clone(),
            model: analysis.model.clone(),
            offset_unit: shape.offset_unit,
            aspects: found.aspects.iter().map(with_opinions).collect(),
            implicit: found.implicit.iter().map(|opinion| counters.aspect(opinion)).collect(),
            overall: found.overall(),
            timestamp: review.timestamp.clone(),
            meta: review.meta.clone(),
            source: origin.source,
            replay_of: origin.replay_of,
            id_is_key: origin.id_is_key,
            text_hash: (shape.quotes && review.text.chars().nth(SHORT_TEXT_CHARS).is_some())
                .then(|| crate::checksum(review.text.trim())[..16].to_owned()),
        }
    }

    /// Implicit opinions are numbered after the aspects, whose ids therefore never depend on them.
    pub fn aspect_event(&self, index: usize) -> Option<AspectEvent<'_>> {
        Some(AspectEvent {
            schema: AspectEvent::SCHEMA,
            event_id: format!("{}-{index}", self.event_id),
            review_event_id: &self.event_id,
            review_id: self.review_id.as_deref(),
            lang: &self.lang,
            model: &self.model,
            offset_unit: self.offset_unit,
            aspect: self.aspects.iter().chain(&self.implicit).nth(index)?,
            implicit: index >= self.aspects.len(),
            timestamp: self.timestamp.as_deref(),
            meta: &self.meta,
            source: self.source.as_ref(),
            replay_of: self.replay_of.as_ref(),
            id_is_key: self.id_is_key,
            text_hash: self.text_hash.as_deref(),
        })
    }
}
