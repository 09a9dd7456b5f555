//! Tells wrong settings from a bad stretch of a topic, by reading elsewhere in the topic.

use std::time::{Duration, Instant};

use anyhow::Result;
use aspectd_formats::wire::Decoder;
use aspectd_formats::{Change, Mapping};
use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use crate::client::{Reader, Reporter, close};
use crate::connection::Connection;
use crate::preflight::Probe;
use crate::scan::{TIMEOUT, assign, next};

/// Evenly from a partition's end to its start.
const PLACES: i64 = 5;
const RECORDS_AT_EACH: usize = 20;
/// The consumer does not poll meanwhile.
const LONGEST_SURVEY: Duration = Duration::from_secs(20);

/// Whether the settings read half of the records at any of the places.
pub fn has_readable_stretch(connection: &Connection, topic: &str) -> Result<bool> {
    let (partitions, started) = (Probe::connect(connection)?.partitions(topic, "input.topics")?, Instant::now());
    let consumer: Reader =
        connection.open(connection.observer().set("enable.partition.eof", "true"), Reporter::default())?;
    let mut decoder = Decoder::new(Mapping(connection.settings.input.clone()), connection.registry.clone());
    let is_readable = |(place, partition): (i64, i32)| {
        let (start, end) = consumer.fetch_watermarks(topic, partition, TIMEOUT)?;
        let last = start.max(end - RECORDS_AT_EACH as i64);
        assign(&consumer, topic, partition, Offset::Offset(start + (last - start) * place / (PLACES - 1)))?;
        let mut readable = 0;
        for record in std::iter::from_fn(|| next(&consumer).transpose()).take(RECORDS_AT_EACH) {
            let decoded = record?.value_field().map(|value| decoder.decode(value)).transpose()?;
            readable += usize::from(matches!(decoded, Some(Ok(Change::Review(_)))));
        }
        anyhow::Ok(2 * readable >= RECORDS_AT_EACH)
    };
    let places = (0..PLACES).rev().flat_map(|place| partitions.iter().map(move |&partition| (place, partition)));
    let in_time = places.take_while(|_| started.elapsed() < LONGEST_SURVEY);
    let found = in_time.map(is_readable).find(|found| !matches!(found, Ok(false)));
    close(consumer)?;
    found.unwrap_or(Ok(false))
}
