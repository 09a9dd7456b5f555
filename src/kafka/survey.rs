//! Tells wrong settings from a bad stretch of a topic, by reading elsewhere in the partition.

use anyhow::Result;
use aspectd_core::review::Source;
use aspectd_formats::Mapping;
use aspectd_formats::wire::Decoder;
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};

use crate::connection::{Connection, Reporter, close, create};
use crate::scan::{TIMEOUT, assign, next};

/// Evenly from the partition's end to its start.
const PLACES: i64 = 9;
const RECORDS_AT_EACH: usize = 10;

/// Whether the settings read half of the records at any of the places.
pub fn has_readable_stretch(connection: &Connection, Source { topic, partition, .. }: &Source) -> Result<bool> {
    let consumer: BaseConsumer<_> =
        create(connection.observer().set("enable.partition.eof", "true"), Reporter::default())?;
    let mut decoder = Decoder::new(Mapping(connection.settings.input.clone()), connection.registry.clone());
    let (start, end) = consumer.fetch_watermarks(topic, *partition, TIMEOUT)?;
    // Every other offset may be a transaction's marker.
    let last = start.max(end - 2 * RECORDS_AT_EACH as i64);
    let mut is_readable = |place: i64| {
        assign(&consumer, topic, *partition, Offset::Offset(start + (last - start) * place / (PLACES - 1)))?;
        let mut readable = 0;
        for record in std::iter::from_fn(|| next(&consumer).transpose()).take(2 * RECORDS_AT_EACH) {
            let decoded = record?.value_field().map(|value| decoder.decode(value)).transpose()?;
            readable += usize::from(decoded.is_some_and(|review| review.is_ok()));
        }
        anyhow::Ok(readable >= RECORDS_AT_EACH)
    };
    let found = (0..PLACES).rev().map(&mut is_readable).find(|found| !matches!(found, Ok(false)));
    close(consumer)?;
    found.unwrap_or(Ok(false))
}
