//! The values to write for one record.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::Result;
use aspectd_core::review::ReviewEvent;
use aspectd_formats::wire::Encoder;

/// Each aspect's event repeats `meta`, so together they can be hundreds of times their review,
/// which is all that the limits on records in flight count. Past this, they are made again when sent.
const MOST_BYTES_HELD: usize = 32 << 10;

pub enum Values {
    Held(Vec<Option<Vec<u8>>>),
    Deferred { event: Box<ReviewEvent>, encoder: Arc<Encoder>, count: usize, largest: usize },
}

impl Values {
    pub fn one(value: Option<Vec<u8>>) -> Self {
        Self::Held(vec![value])
    }

    /// `None` if they come to more than `limit` bytes.
    pub fn of_event(event: ReviewEvent, encoder: &Arc<Encoder>, limit: usize) -> Result<Option<Self>> {
        let (mut held, mut count, mut bytes, mut largest) = (Vec::new(), 0, 0, 0);
        for value in encoder.encode(&event) {
            let value = value?;
            (count, bytes, largest) = (count + 1, bytes + value.len(), largest.max(value.len()));
            if bytes > limit {
                return Ok(None);
            }
            if count == 1 || bytes <= MOST_BYTES_HELD {
                held.push(Some(value));
            }
        }
        Ok(Some(match held.len() == count {
            true => Self::Held(held),
            false => Self::Deferred { event: Box::new(event), encoder: encoder.clone(), count, largest },
        }))
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Held(values) => values.len(),
            Self::Deferred { count, .. } => *count,
        }
    }

    /// In bytes, if there is any value.
    pub fn largest(&self) -> Option<usize> {
        match self {
            Self::Held(values) => values.iter().map(|value| value.as_ref().map_or(0, Vec::len)).max(),
            Self::Deferred { largest, .. } => Some(*largest),
        }
    }

    pub fn get(&self, index: usize) -> Result<Option<Cow<'_, [u8]>>> {
        Ok(match self {
            Self::Held(values) => values[index].as_deref().map(Cow::Borrowed),
            Self::Deferred { event, encoder, .. } => Some(encoder.encode_nth(event, index)?.into()),
        })
    }
}

#[cfg(test)]
mod tests {
    use aspectd_formats::{EventKind, OutputSettings};
    use serde_json::json;

    use super::*;

    #[test]
    fn events_that_repeat_a_large_meta_are_not_held_and_still_come_out_the_same() {
        let aspects = Vec::from_iter((0..40).map(|index| json!({"term": index.to_string(), "polarity": "positive"})));
        let event = json!({"schema": "", "event_id": "", "lang": "", "model": "", "offset_unit": "utf8", "aspects": aspects,
            "meta": {"photo": "x".repeat(30_000)}});
        let event: ReviewEvent = serde_json::from_value(event).unwrap();
        let encoder =
            Arc::new(Encoder::json(&OutputSettings { events: EventKind::Aspect, ..OutputSettings::default() }));
        let values = Values::of_event(event.clone(), &encoder, 2 << 20).unwrap().unwrap();
        assert!(matches!(values, Values::Deferred { count: 40, .. }));
        let sent = (0..40).map(|index| values.get(index).unwrap().unwrap().into_owned());
        assert!(sent.eq(encoder.encode(&event).map(Result::unwrap)));
        assert!(Values::of_event(event, &encoder, 1 << 20).unwrap().is_none());
    }
}
