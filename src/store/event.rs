//! Reads an event of either kind as a review, or as one mention of a review.

use anyhow::{Context, Result, bail, ensure};
use aspectd_core::review::{AspectEvent, EventAspect, OffsetCounter, OffsetUnit, ReviewEvent, Source};
use aspectd_formats::{depth, parse_timestamp};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::review::{Mention, Review, today};
use crate::sql::hash;

/// The JSON parser must be able to read the stored review back.
const DEEPEST_META: usize = 100;

pub struct Event {
    pub(crate) review: Review,
    /// It is an aspect's event, and others hold the rest of the review.
    pub(crate) is_part: bool,
}

#[derive(Deserialize)]
struct Fields {
    event_id: String,
    review_event_id: Option<String>,
    review_id: Option<String>,
    #[serde(default)]
    id_is_key: bool,
    text_hash: Option<String>,
    lang: String,
    #[serde(default)]
    offset_unit: OffsetUnit,
    #[serde(default)]
    timestamp: Value,
    meta: Option<Map<String, Value>>,
    source: Option<Source>,
    replay_of: Option<Source>,
}

impl Event {
    /// `key` is that of its Kafka record. An error never quotes the event.
    pub fn parse(mut fields: Value, key: Option<&[u8]>) -> Result<Self> {
        let (is_part, aspects) = match fields["schema"].as_str() {
            Some(ReviewEvent::SCHEMA) => {
                let list = |name| Option::<Vec<EventAspect>>::deserialize(&fields[name]).map(Option::unwrap_or_default);
                (false, list("aspects").ok().zip(list("implicit").ok()))
            }
            Some(AspectEvent::SCHEMA) => {
                let aspect = EventAspect::deserialize(&fields).ok().map(|aspect| (vec![aspect], Vec::new()));
                (true, aspect.map(|(one, none)| if fields["implicit"] == true { (none, one) } else { (one, none) }))
            }
            _ => bail!(
                "not an event of schema aspectd.review/1 or aspectd.aspect/1; `aspectd analyze` makes them from reviews"
            ),
        };
        // An Avro or Protobuf event holds it as text.
        if let Some(meta) = fields["meta"].as_str().and_then(|meta| serde_json::from_str(meta).ok()) {
            fields["meta"] = meta;
        }
        ensure!(depth(&fields["meta"]) <= DEEPEST_META, "its meta nests deeper than {DEEPEST_META}");
        let ((named, implicit), fields) =
            aspects.zip(Fields::deserialize(fields).ok()).context("the event is incomplete")?;
        let time = parse_timestamp(&fields.timestamp).and_then(|time| time.parse::<Timestamp>().ok());
        let mut review = Review {
            event_id: fields.review_event_id.unwrap_or(fields.event_id),
            review_id: fields.review_id,
            id_is_key: fields.id_is_key,
            is_replay: fields.replay_of.is_some(),
            text_hash: fields.text_hash,
            lang: fields.lang,
            // Some languages write the year 1 or 1970 for a time that is not set.
            time: time.map(Timestamp::as_second).filter(|&seconds| seconds > 0),
            stored: today(),
            meta: fields.meta.unwrap_or_default(),
            source: fields.replay_of.or(fields.source),
            key: key.map_or(0, |key| hash(&[key])),
            sentences: Vec::new(),
            mentions: Vec::new(),
        };
        let mut aspects: Vec<_> =
            (named.into_iter().map(|it| (it, false))).chain(implicit.into_iter().map(|it| (it, true))).collect();
        aspects.sort_by_key(|(aspect, implicit)| (aspect.start, *implicit));
        for (aspect, implicit) in aspects {
            let mention = mention(aspect, implicit, fields.offset_unit, &mut review.sentences);
            review.mentions.push(mention);
        }
        Ok(Self { review, is_part })
    }

    /// About the bytes that it holds.
    pub fn size(&self) -> usize {
        let Review { meta, sentences, mentions, .. } = &self.review;
        let words = mentions.iter().flat_map(|mention| mention.opinions.iter().chain([&mention.term])).chain(sentences);
        words.map(|words| words.len() + 100).sum::<usize>() + serde_json::to_vec(meta).map_or(0, |json| 4 * json.len())
    }

    pub fn id(&self) -> &str {
        &self.review.event_id
    }

    /// Takes the sentences of the same event as it was written with quotes.
    pub fn quote_from(&mut self, quoted: &Self) {
        quote_from(&mut self.review, &quoted.review);
    }
}

pub fn quote_from(review: &mut Review, quoted: &Review) {
    review.text_hash = review.text_hash.take().or_else(|| quoted.text_hash.clone());
    for mention in review.mentions.iter_mut().filter(|mention| mention.quote.is_none()) {
        let found =
            quoted.mentions.binary_search_by_key(&(mention.at[0], mention.implicit), |it| (it.at[0], it.implicit));
        let twin = found.ok().map(|index| &quoted.mentions[index]).filter(|twin| twin.term == mention.term);
        let quote = twin.and_then(|twin| twin.quote).and_then(|(index, at)| Some((quoted.sentences.get(index)?, at)));
        mention.quote = quote.map(|(sentence, at)| (place_of(sentence, &mut review.sentences), at));
    }
}

pub fn place_of(sentence: &str, sentences: &mut Vec<String>) -> usize {
    if sentences.last().is_none_or(|last| last != sentence) {
        sentences.push(sentence.to_owned());
    }
    sentences.len() - 1
}

fn mention(aspect: EventAspect, implicit: bool, unit: OffsetUnit, sentences: &mut Vec<String>) -> Mention {
    let quote = aspect.sentence.text.as_deref().and_then(|text| {
        // The term may be in its sentence twice, and a very long sentence has lost its start.
        let (mut counter, offset) =
            (OffsetCounter::new(text, unit), aspect.start.saturating_sub(aspect.sentence.start));
        let places = text.match_indices(&aspect.term).map(|(at, _)| at);
        let at = places.min_by_key(|&at| counter.convert(at).abs_diff(offset))?;
        Some((place_of(text, sentences), at))
    });
    Mention {
        at: [aspect.start, aspect.sentence.start, aspect.sentence.end],
        quote,
        polarity: aspect.polarity,
        confidence: aspect.confidence,
        category: aspect.category,
        implicit,
        opinions: aspect.opinions.into_iter().flatten().map(|words| words.term).collect(),
        term: aspect.term,
        correction: None,
        counted: None,
    }
}
