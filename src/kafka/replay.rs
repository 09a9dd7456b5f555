//! Sends dead letters back to be analysed again.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use aspectd_core::review::Source;
use aspectd_system::threads::runtime;
use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::Header;
use rdkafka::producer::{FutureProducer, FutureRecord};

use crate::client::{Client, Reader, Reporter};
use crate::connection::Connection;
use crate::preflight::Probe;
use crate::processed::header;
use crate::record::{Record, to_kafka_headers};
use crate::scan::{TIMEOUT, assign, next};
use crate::settings::StreamSettings;
use crate::source::offset_list;

const LETTERS_PER_COMMIT: usize = 200;

#[derive(Debug, Default)]
pub struct Replayed {
    pub by_code: BTreeMap<String, u64>,
    /// Letters whose original could not be found or written. They stay in the dead-letter topic.
    pub skipped: u64,
}

pub struct Replay<'a> {
    pub settings: &'a StreamSettings,
    /// By default each letter goes to the topic and partition that it came from.
    pub to: Option<&'a str>,
    pub is_dry_run: bool,
}

impl Replay<'_> {
    /// Goes from where the last replay ended to the topic's present end, so a record that fails
    /// again waits for the next replay.
    pub fn run(&self) -> Result<Replayed> {
        let connection = Connection::new(self.settings)?;
        let topic = &self.settings.output.dead_letter_topic;
        let probe = Probe::connect(&connection)?;
        let partitions = probe.partitions(topic, "output.dead_letter_topic")?;
        let mut config = connection.reader(Some(&format!("{}-replay", self.settings.kafka.group)));
        config.set("enable.partition.eof", "true").set("enable.auto.offset.store", "false");
        let (letters, originals): (Reader, Reader) =
            (connection.open(&config, Reporter::default())?, connection.open(&config, Reporter::default())?);
        let defaults = [
            ("message.timeout.ms", "30000"),
            ("message.max.bytes", "1000000000"),
            ("batch.num.messages", "1"),
            ("compression.type", "zstd"),
        ];
        let producer: Client<FutureProducer<_>> =
            connection.open(&connection.writer(&defaults), Reporter::default())?;

        let ends = partitions
            .into_iter()
            .map(|partition| Ok((partition, letters.fetch_watermarks(topic, partition, TIMEOUT)?.1)));
        let mut replayed = Replayed::default();
        for (partition, end) in ends.collect::<Result<Vec<_>>>()? {
            assign(&letters, topic, partition, Offset::Stored)?;
            let mut pending = std::iter::from_fn(|| {
                next(&letters).map(|letter| letter.filter(|letter| letter.source.offset < end)).transpose()
            })
            .fuse();
            loop {
                let batch: Vec<Record> = pending.by_ref().take(LETTERS_PER_COMMIT).collect::<Result<_>>()?;
                let Some(next_offset) = batch.last().map(|letter| letter.source.offset + 1) else { break };
                let mut deliveries = Vec::new();
                for letter in batch {
                    let (offset, code) = (
                        letter.source.offset,
                        letter.header(header::CODE).unwrap_or("none").escape_default().to_string(),
                    );
                    let Some(original) = original(letter, &originals, &probe)? else {
                        tracing::warn!(
                            partition,
                            offset,
                            "skipped: this is no dead letter, or its original has left its topic"
                        );
                        replayed.skipped += 1;
                        continue;
                    };
                    let delivery = (!self.is_dry_run)
                        .then(|| producer.send_result(self.addressed(&original)).map_err(|(error, _)| error));
                    deliveries.push((offset, code, delivery));
                }
                for (offset, code, delivery) in deliveries {
                    let error = match delivery {
                        Some(Ok(delivery)) => runtime().block_on(delivery)?.err().map(|(error, _)| error),
                        Some(Err(error)) => Some(error),
                        None => None,
                    };
                    match error {
                        None => *replayed.by_code.entry(code).or_default() += 1,
                        Some(error) if self.is_for_good(&error) => {
                            tracing::warn!(partition, offset, "skipped: its topic refuses it: {error}");
                            replayed.skipped += 1;
                        }
                        Some(error) => {
                            commit(&letters, topic, partition, offset)?;
                            bail!("cannot write a letter back, and the next replay starts with it: {error}");
                        }
                    }
                }
                if !self.is_dry_run {
                    commit(&letters, topic, partition, next_offset)?;
                }
            }
        }
        Ok(replayed)
    }

    /// A missing topic is the letter's fault only if the letter named it.
    fn is_for_good(&self, error: &KafkaError) -> bool {
        match error.rdkafka_error_code() {
            Some(Code::MessageSizeTooLarge | Code::InvalidRecord) => true,
            Some(Code::UnknownPartition | Code::UnknownTopic | Code::UnknownTopicOrPartition) => self.to.is_none(),
            _ => false,
        }
    }

    fn addressed<'a>(&'a self, original: &'a Record) -> FutureRecord<'a, [u8], [u8]> {
        let mut headers =
            to_kafka_headers(&original.headers).insert(Header { key: header::REPLAYED, value: Some("true") });
        if original.header(header::REPLAY_OF).is_none() {
            let place = serde_json::json!(original.source).to_string();
            headers = headers.insert(Header { key: header::REPLAY_OF, value: Some(&place) });
        }
        FutureRecord {
            topic: self.to.unwrap_or(&original.source.topic),
            partition: self.to.is_none().then_some(original.source.partition),
            key: original.key.as_deref(),
            payload: original.value.as_deref(),
            timestamp: None,
            headers: Some(headers),
        }
    }
}

/// The record as it first arrived. One that was too large to copy is read from its own topic.
fn original(mut letter: Record, reader: &Reader, probe: &Probe) -> Result<Option<Record>> {
    let place = || {
        Some((
            letter.header(header::TOPIC)?.to_owned(),
            letter.header(header::PARTITION)?.parse().ok()?,
            letter.header(header::OFFSET)?.parse().ok()?,
        ))
    };
    let Some((topic, partition, offset)) =
        place().filter(|(topic, partition, offset)| !topic.contains('\0') && *partition >= 0 && *offset >= 0)
    else {
        return Ok(None);
    };
    if letter.header(header::OMITTED).is_some() {
        if !probe.has_partition(&topic, partition)? {
            return Ok(None);
        }
        assign(reader, &topic, partition, Offset::Offset(offset))?;
        return Ok(next(reader)?.filter(|found| found.source.offset == offset));
    }
    letter.headers.retain(|(name, _)| !header::ALL.contains(&name.as_str()));
    letter.source = Source { topic, partition, offset };
    Ok(Some(letter))
}

fn commit(consumer: &Reader, topic: &str, partition: i32, next_offset: i64) -> Result<()> {
    consumer
        .commit(&offset_list(&[((topic.to_owned(), partition), next_offset)])?, CommitMode::Sync)
        .context("cannot record the progress")
}
