//! Checks the brokers, the topics and the schema registry, and names what is wrong with them.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use aspectd_formats::wire::Encoder;
use aspectd_formats::{EventKind, RegistryError};
use aspectd_system::UsageError;
use aspectd_system::threads::runtime;
use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;

use crate::client::{Client, Reader, Reporter};
use crate::connection::Connection;
use crate::failure::Permanent;

const TIMEOUT: Duration = Duration::from_secs(5);
/// Kafka's default for `max.message.bytes`, for when the topic's own cannot be read.
const DEFAULT_LIMIT: usize = 1_048_588;

/// What the producer must know of where it writes.
pub struct Destination {
    pub encoder: Encoder,
    pub events: TopicRules,
    pub dead_letters: TopicRules,
}

#[derive(Clone, Copy)]
pub struct TopicRules {
    pub max_bytes: usize,
    /// A compacted topic refuses a record without a key.
    pub needs_key: bool,
    /// Whether the broker said so.
    pub is_known: bool,
}

pub fn run(connection: &Connection) -> Result<Destination> {
    let (probe, settings) = (Probe::connect(connection)?, &connection.settings);
    settings.input.topics.iter().try_for_each(|topic| probe.partitions(topic, "input.topics").map(drop))?;
    // A producer's client asks the broker to create what is missing, where the broker allows that.
    let admin: Client<AdminClient<_>> =
        connection.open(&connection.writer(&[("enable.idempotence", "false")]), Reporter::quiet())?;
    let rules = |topic: &str, setting: &str| {
        let deadline = Instant::now() + Duration::from_secs(3);
        while let Err(error) = partitions(admin.inner(), topic, setting) {
            if Instant::now() > deadline {
                return Err(error);
            }
            thread::sleep(Duration::from_millis(100));
        }
        let assumed = |max_bytes| TopicRules { max_bytes, needs_key: false, is_known: false };
        Ok(settings
            .output
            .max_message_bytes
            .map(assumed)
            .or_else(|| describe(&admin, topic))
            .unwrap_or(assumed(DEFAULT_LIMIT)))
    };
    let events = rules(&settings.output.topic, "output.topic")?;
    check_compaction(connection)?;
    let dead_letters = rules(&settings.output.dead_letter_topic, "output.dead_letter_topic")?;
    let encoder =
        Encoder::new(&settings.output, connection.registry.as_ref()).map_err(|error| match error.downcast_ref() {
            Some(RegistryError::Refused(_)) => Permanent(error.to_string()).into(),
            _ => error,
        })?;
    Ok(Destination { encoder, events, dead_letters })
}

/// A review's aspect events share its key, so compaction would keep only one of them.
pub fn check_compaction(connection: &Connection) -> Result<()> {
    let output = &connection.settings.output;
    if output.events == EventKind::Review {
        return Ok(());
    }
    let admin: Client<AdminClient<_>> =
        connection.open(&connection.writer(&[("enable.idempotence", "false")]), Reporter::quiet())?;
    if describe(&admin, &output.topic).is_some_and(|rules| rules.needs_key) {
        bail!(UsageError(format!(
            "{} is compacted, which would keep only one aspect of each review; set output.events = \"review\", or the topic's cleanup.policy to delete",
            output.topic
        )));
    }
    Ok(())
}

/// A client that only looks. It joins no group and creates no topic.
pub struct Probe(Reader);

impl Probe {
    pub fn connect(connection: &Connection) -> Result<Self> {
        let (reporter, settings) = (Reporter::quiet(), &connection.settings);
        connection.log_in()?;
        let consumer: Reader = connection.open(&connection.reader(None), reporter.clone())?;
        let deadline = Instant::now() + TIMEOUT;
        let mut timeout = Duration::from_millis(500);
        while consumer.fetch_metadata(Some(&settings.output.topic), timeout).is_err() {
            timeout *= 2;
            let served = Instant::now() + Duration::from_millis(50);
            while Instant::now() < served {
                consumer.poll(Duration::from_millis(10));
            }
            let (code, reason) = reporter.telling_error().unwrap_or((None, "there was no answer".to_owned()));
            let brokers = settings.kafka.brokers.join(",");
            match code {
                Some(RDKafkaErrorCode::Authentication) if !reason.contains("Broker transport failure") => {
                    bail!(Permanent(format!(
                        "authentication at {brokers} failed; check {}: {reason}",
                        connection.credentials()
                    )))
                }
                _ if code == Some(RDKafkaErrorCode::SSL) || reason.contains("SSL alert") => bail!(
                    "TLS with {brokers} failed; check ssl.ca.location, the client's certificate and the host name: {reason}"
                ),
                _ if Instant::now() + timeout > deadline => bail!(
                    "cannot reach a Kafka broker at {brokers}; check kafka.brokers and security.protocol: {reason}"
                ),
                _ => {}
            }
        }
        Ok(Self(consumer))
    }

    pub fn has_partition(&self, topic: &str, partition: i32) -> Result<bool> {
        let metadata = self.0.fetch_metadata(Some(topic), TIMEOUT)?;
        Ok(metadata.topics().iter().flat_map(|topic| topic.partitions()).any(|found| found.id() == partition))
    }

    /// The topic's partitions. `setting` is the key that named it.
    pub fn partitions(&self, topic: &str, setting: &str) -> Result<Vec<i32>> {
        partitions(self.0.client(), topic, setting)
    }
}

fn partitions(client: &rdkafka::client::Client<Reporter>, topic: &str, setting: &str) -> Result<Vec<i32>> {
    let metadata = client
        .fetch_metadata(Some(topic), TIMEOUT)
        .map_err(|error| anyhow!("cannot look up the topic {topic}: {error}"))?;
    let Some(found) = metadata.topics().first() else { bail!("the broker says nothing of the topic {topic}") };
    match found.error().map(RDKafkaErrorCode::from) {
        None => Ok(found.partitions().iter().map(|partition| partition.id()).collect()),
        Some(RDKafkaErrorCode::UnknownTopicOrPartition | RDKafkaErrorCode::UnknownTopic) => {
            bail!("the topic {topic} does not exist; create it, or correct {setting}")
        }
        Some(RDKafkaErrorCode::TopicAuthorizationFailed) => {
            bail!("this account is not authorised to use the topic {topic}")
        }
        Some(other) => bail!("the topic {topic} is not ready: {other}"),
    }
}

fn describe(admin: &AdminClient<Reporter>, topic: &str) -> Option<TopicRules> {
    let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
    let described =
        runtime().block_on(admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options)).ok()?.pop()?.ok()?;
    let value = |name| described.get(name)?.value.as_deref();
    Some(TopicRules {
        max_bytes: value("max.message.bytes")?.parse().ok()?,
        needs_key: value("cleanup.policy")?.contains("compact"),
        is_known: true,
    })
}
