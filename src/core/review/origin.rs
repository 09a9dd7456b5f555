//! Where a review came from, and the id of its event.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A record's place in Kafka.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub topic: String,
    #[schemars(range(min = 0))]
    pub partition: i32,
    #[schemars(range(min = 0))]
    pub offset: i64,
}

/// Where a review came from, and the id that follows from that and from its bytes.
#[derive(Clone, Debug)]
pub struct Origin {
    pub(super) event_id: String,
    pub(super) source: Option<Source>,
    pub(super) replay_of: Option<Source>,
    pub(super) id_is_key: bool,
}

impl Origin {
    /// `replay_of` is where a replayed dead letter first was.
    pub fn kafka(source: Source, replay_of: Option<Source>, id_is_key: bool, record: &[u8]) -> Self {
        let place = format!("kafka/{}/{}/{}", source.topic, source.partition, source.offset);
        Self { event_id: event_id(&place, record), source: Some(source), replay_of, id_is_key }
    }

    pub fn topic(&self) -> Option<&str> {
        self.source.as_ref().map(|source| source.topic.as_str())
    }

    /// The `number`th record of the input, counted from 1.
    pub fn numbered(number: u64, record: &[u8]) -> Self {
        Self {
            event_id: event_id(&format!("record/{number}"), record),
            source: None,
            replay_of: None,
            id_is_key: false,
        }
    }

    /// For a record with neither an id nor a time, which the same line of any other export may equal.
    pub fn anonymous(file: &str, number: u64, record: &[u8]) -> Self {
        Self {
            event_id: event_id(&format!("file/{file}/{number}"), record),
            source: None,
            replay_of: None,
            id_is_key: false,
        }
    }
}

fn event_id(place: &str, record: &[u8]) -> String {
    let digest = Sha256::new().chain_update(place).chain_update([0]).chain_update(record).finalize();
    hex::encode(&digest[..16])
}
