//! What becomes of a record: events, a tombstone or a dead letter.

use std::time::Instant;

use aspectd_formats::{BadRecord, Code, OutputSettings};

use crate::handler::OnDelivery;
use crate::record::{self, Header, Record};
use crate::values::Values;

/// The headers of a dead letter. A tombstone has those of its source too.
pub mod header {
    pub const CODE: &str = "aspectd.error.code";
    pub const MESSAGE: &str = "aspectd.error.message";
    pub const TOPIC: &str = "aspectd.source.topic";
    pub const PARTITION: &str = "aspectd.source.partition";
    pub const OFFSET: &str = "aspectd.source.offset";
    /// Present when the letter only points to the original.
    pub const OMITTED: &str = "aspectd.original.omitted";
    /// On a record that `replay` sent back.
    pub const REPLAYED: &str = "aspectd.replayed";
    /// On that record, and on its next dead letter: the place that it first had, as JSON.
    pub const REPLAY_OF: &str = "aspectd.replay.of";
    /// Those that a record loses when it becomes a dead letter, or is replayed.
    pub const ALL: [&str; 7] = [CODE, MESSAGE, TOPIC, PARTITION, OFFSET, OMITTED, REPLAYED];
}

const TRACE_HEADERS: [&str; 2] = ["traceparent", "tracestate"];
const LONGEST_MESSAGE: usize = 300;
const LONGEST_POINTER_KEY: usize = 128;

pub enum Fate {
    Analysed { on_delivery: OnDelivery, at: Instant },
    Tombstone,
    DeadLetter { reason: BadRecord, is_pointer: bool },
}

/// A record, and the records to write for it. Those share one key and one set of headers.
pub struct Processed {
    pub record: Record,
    pub fate: Fate,
    pub key: Option<Vec<u8>>,
    pub values: Values,
    pub headers: Vec<Header>,
}

impl Processed {
    pub fn analysed(
        record: Record,
        review_id: Option<String>,
        values: Values,
        on_delivery: OnDelivery,
        output: &OutputSettings,
    ) -> Self {
        Self {
            fate: Fate::Analysed { on_delivery, at: Instant::now() },
            key: record.key.clone().or_else(|| review_id.map(String::into_bytes)),
            values,
            headers: forwarded(&record, output),
            record,
        }
    }

    /// The record loses its value, which may hold the deleted text, so no dead letter can have it.
    pub fn deletion(record: Record, review_id: Option<String>, output: &OutputSettings) -> Self {
        match record.key.clone().or(review_id.map(String::into_bytes)) {
            Some(key) => Self::tombstone(Record { key: Some(key), value: None, ..record }, output),
            None => {
                let reason = Code::MissingText.because("the record deletes a review, and has neither a key nor its id");
                Self::dead_letter(Record { value: None, ..record }, reason)
            }
        }
    }

    /// Its source tells a reader whether a replayed review was written before it or after.
    pub fn tombstone(record: Record, output: &OutputSettings) -> Self {
        Self {
            fate: Fate::Tombstone,
            key: record.key.clone(),
            values: Values::one(None),
            headers: forwarded(&record, output).into_iter().chain(place(&record)).collect(),
            record,
        }
    }

    pub fn dead_letter(record: Record, reason: BadRecord) -> Self {
        let own = record.headers.iter().filter(|(name, _)| !header::ALL.contains(&name.as_str()));
        Self {
            key: record.key.clone(),
            values: Values::one(record.value.clone()),
            headers: own.cloned().chain(explanation(&record, &reason)).collect(),
            fate: Fate::DeadLetter { reason, is_pointer: false },
            record,
        }
    }

    fn pointer(record: Record, reason: BadRecord) -> Self {
        let place = serde_json::json!(record.source).to_string().into_bytes();
        let omitted = (header::OMITTED.to_owned(), Some(b"true".to_vec()));
        Self {
            key: record.key.clone().filter(|key| key.len() <= LONGEST_POINTER_KEY).or(Some(place.clone())),
            values: Values::one(Some(place)),
            headers: explanation(&record, &reason).chain([omitted]).collect(),
            fate: Fate::DeadLetter { reason, is_pointer: true },
            record,
        }
    }

    pub fn failure(&self) -> Option<&BadRecord> {
        match &self.fate {
            Fate::DeadLetter { reason, .. } => Some(reason),
            _ => None,
        }
    }

    pub fn largest_size(&self) -> usize {
        self.values.largest().map_or(0, |value| value + record::size(self.key.as_deref(), None, &self.headers))
    }

    /// What to write when this cannot be written: a dead letter in place of an event, then a
    /// pointer in place of a dead letter. After that there is nothing smaller.
    pub fn fallback(&self, code: Code, cause: &str) -> Option<Self> {
        match &self.fate {
            Fate::DeadLetter { is_pointer: true, .. } => None,
            Fate::DeadLetter { reason, .. } => Some(Self::pointer(self.record.clone(), reason.clone())),
            _ => Some(Self::dead_letter(self.record.clone(), code.because(cause))),
        }
    }
}

fn forwarded(record: &Record, output: &OutputSettings) -> Vec<Header> {
    let wanted = || TRACE_HEADERS.into_iter().chain(output.forward_headers.iter().map(String::as_str));
    record
        .headers
        .iter()
        .filter(|(name, _)| wanted().any(|wanted| wanted == "*" || wanted.eq_ignore_ascii_case(name)))
        .cloned()
        .collect()
}

fn explanation(record: &Record, reason: &BadRecord) -> impl Iterator<Item = Header> + use<> {
    let message = reason.message.chars().take(LONGEST_MESSAGE).collect();
    [(header::CODE, reason.code.name().to_owned()), (header::MESSAGE, message)]
        .map(text)
        .into_iter()
        .chain(place(record))
}

fn place(Record { source, .. }: &Record) -> [Header; 3] {
    let (partition, offset) = (source.partition.to_string(), source.offset.to_string());
    [(header::TOPIC, source.topic.clone()), (header::PARTITION, partition), (header::OFFSET, offset)].map(text)
}

fn text((name, value): (&str, String)) -> Header {
    (name.to_owned(), Some(value.into_bytes()))
}
