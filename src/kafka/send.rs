//! Writes a few records by themselves, such as corrections.

use anyhow::{Context, Result};
use aspectd_system::threads::runtime;
use rdkafka::producer::{FutureProducer, FutureRecord};

use crate::client::{Client, Reporter, close};
use crate::connection::Connection;

/// Each is a key and a value, or no value for a tombstone. It returns when the broker has them all.
pub fn send(connection: &Connection, topic: &str, records: &[(&str, Option<&str>)]) -> Result<()> {
    connection.log_in()?;
    let producer: Client<FutureProducer<_>> =
        connection.open(&connection.writer(&[("message.timeout.ms", "10000")]), Reporter::quiet())?;
    let sent = records.iter().try_for_each(|&(key, payload)| {
        let record = FutureRecord { payload, ..FutureRecord::to(topic).key(key) };
        let delivery = producer.send_result(record).map_err(|(error, _)| error)?;
        anyhow::Ok(runtime().block_on(delivery)?.map(drop).map_err(|(error, _)| error)?)
    });
    close(producer)?;
    sent.with_context(|| format!("cannot write to the topic {topic}"))
}
