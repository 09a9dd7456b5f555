//! What a report reads of either kind of event.

use anyhow::{Context, Result, bail};
use aspectd_core::review::{AspectEvent, EventAspect, ReviewEvent, Source};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::version::Version;

#[derive(Serialize, Deserialize)]
pub struct Event {
    pub event_id: String,
    /// Only an aspect's own event has this, and `own`.
    pub review_event_id: Option<String>,
    pub own: Option<EventAspect>,
    review_id: Option<String>,
    pub lang: String,
    pub aspects: Option<Vec<EventAspect>>,
    #[serde(default)]
    pub timestamp: Value,
    pub meta: Option<Map<String, Value>>,
    source: Option<Source>,
    replay_of: Option<Source>,
    #[serde(default)]
    id_is_key: bool,
}

impl Event {
    /// `None` for an opinion with no target, which is not counted. An error never quotes the event.
    pub fn parse(mut fields: Value) -> Result<Option<Self>> {
        // An Avro or Protobuf event holds it as text.
        if let Some(meta) = fields["meta"].as_str().and_then(|meta| serde_json::from_str(meta).ok()) {
            fields["meta"] = meta;
        }
        let own = match fields["schema"].as_str() {
            Some(ReviewEvent::SCHEMA) => None,
            Some(AspectEvent::SCHEMA) if fields["implicit"] == true => return Ok(None),
            Some(AspectEvent::SCHEMA) => {
                Some(EventAspect::deserialize(&fields).ok().context("the aspect is incomplete")?)
            }
            _ => bail!(
                "not an event of schema aspectd.review/1 or aspectd.aspect/1; `aspectd analyze` makes them from reviews"
            ),
        };
        Ok(Some(Self { own, ..Self::deserialize(&fields).ok().context("the event is incomplete")? }))
    }

    pub fn is_replay(&self) -> bool {
        self.replay_of.is_some()
    }

    pub fn version(&self) -> Option<Version> {
        Version::of(
            self.review_id.as_deref().filter(|_| !self.id_is_key),
            self.source.as_ref(),
            self.replay_of.as_ref(),
        )
    }
}
