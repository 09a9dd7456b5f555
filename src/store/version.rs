//! Tells which of two events for one review is the newer.

use aspectd_core::checksum;
use aspectd_core::review::Source;
use serde_json::json;

#[derive(Clone, Debug)]
pub struct Version {
    /// Equal for the versions of one review.
    pub review: String,
    /// Greater for the newer.
    pub offset: i64,
}

impl Version {
    /// Only Kafka orders records, and only within a partition. A replay keeps the place that it first had.
    pub fn of(review_id: Option<&str>, source: Option<&Source>, replay_of: Option<&Source>) -> Option<Self> {
        let Source { topic, partition, offset } = replay_of.or(source)?;
        Some(Self { review: checksum(json!([topic, partition, review_id?]).to_string()), offset: *offset })
    }
}
