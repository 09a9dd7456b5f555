//! Reads topics up to their present end, as no member of any group, and commits nothing.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::{Offset, TopicPartitionList};

use crate::client::{Reader, Reporter, close};
use crate::connection::Connection;
use crate::ledger::Partition;
use crate::preflight::Probe;
use crate::record::Record;
use crate::settings::StreamSettings;

pub const TIMEOUT: Duration = Duration::from_secs(30);

/// Visits one partition after another, each in its order. `setting` is the key that named the
/// topics. With `newest`, each partition gives its share of that many records, from its end.
pub fn scan(
    settings: &StreamSettings,
    (topics, setting): (&[String], &str),
    newest: Option<usize>,
    mut visit: impl FnMut(Record) -> Result<()>,
) -> Result<()> {
    let connection = Connection::new(settings)?;
    let probe = Probe::connect(&connection)?;
    let mut partitions: Vec<Partition> = Vec::new();
    for topic in topics {
        partitions.extend(probe.partitions(topic, setting)?.into_iter().map(|number| (topic.clone(), number)));
    }
    partitions.sort();
    let consumer: Reader =
        connection.open(connection.observer().set("enable.partition.eof", "true"), Reporter::default())?;
    for (topic, number) in &partitions {
        let (start, end) = consumer.fetch_watermarks(topic, *number, TIMEOUT)?;
        let start = newest.map_or(start, |count| start.max(end - count.div_ceil(partitions.len()) as i64));
        assign(&consumer, topic, *number, Offset::Offset(start))?;
        while let Some(record) = next(&consumer)?.filter(|record| record.source.offset < end) {
            visit(record)?;
        }
    }
    close(consumer)
}

pub fn assign(consumer: &Reader, topic: &str, partition: i32, offset: Offset) -> Result<()> {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(topic, partition, offset)?;
    Ok(consumer.assign(&list)?)
}

/// `None` at the end of the assigned partition.
pub fn next(consumer: &Reader) -> Result<Option<Record>> {
    let deadline = Instant::now() + TIMEOUT;
    while Instant::now() < deadline {
        match consumer.poll(Duration::from_millis(100)) {
            Some(Ok(message)) => return Ok(Some(Record::new(&message))),
            Some(Err(KafkaError::PartitionEOF(_))) => return Ok(None),
            _ => {}
        }
    }
    bail!("the broker sent nothing for {} seconds", TIMEOUT.as_secs())
}
