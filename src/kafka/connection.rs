//! From the settings to librdkafka's configuration, and from its log to ours.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use aspectd_formats::SchemaRegistry;
use aspectd_system::{Secret, UsageError, random_id, threads};
use crossbeam_channel::bounded;
use parking_lot::Mutex;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::FutureProducer;
use rdkafka::{ClientConfig, ClientContext};

use crate::settings::{Delivery, Properties, StreamSettings};

const LONGEST_CLOSE: Duration = Duration::from_secs(4);
/// Properties that the guarantees rest on, and what sets them instead.
const RESERVED: &[(&str, &str)] = &[
    ("group.id", "set kafka.group"),
    ("group.instance.id", "set kafka.instance_id"),
    ("transactional.id", "it follows from kafka.delivery and kafka.instance_id"),
    ("enable.auto.commit", "offsets are committed only after their events"),
    ("enable.auto.offset.store", "offsets are committed only after their events"),
    ("delivery.report.only.error", "every event must be acknowledged"),
];
/// Properties that may be given, with these values only.
const REQUIRED: &[(&str, &[&str])] =
    &[("enable.idempotence", &["true"]), ("acks", &["all", "-1"]), ("request.required.acks", &["all", "-1"])];

/// Has no `Debug`, since `ClientConfig`'s shows private keys.
pub struct Connection {
    pub settings: Arc<StreamSettings>,
    common: BTreeMap<String, Secret>,
    /// The same through every reconnection, so that a new producer ends its forerunner's transaction.
    transactional_id: String,
    pub registry: Option<SchemaRegistry>,
}

impl Connection {
    pub fn new(settings: &StreamSettings) -> Result<Self> {
        let kafka = &settings.kafka;
        let mut common = kafka.properties.0.clone();
        for (name, file) in &kafka.property_files.0 {
            common.insert(name.clone(), Secret::from_file(Path::new(file.expose()))?);
        }
        for (name, value) in common.iter().chain(&kafka.consumer_properties.0).chain(&kafka.producer_properties.0) {
            let refuse =
                |reason: &str| Err(UsageError(format!("the Kafka property {name} cannot be set: {reason}")).into());
            if let Some((_, reason)) = RESERVED.iter().find(|(reserved, _)| reserved == name) {
                return refuse(reason);
            }
            if REQUIRED.iter().any(|(required, values)| required == name && !values.contains(&value.expose())) {
                return refuse("that value could lose or reorder events");
            }
            if name == "isolation.level"
                && value.expose() != "read_committed"
                && kafka.delivery == Delivery::ExactlyOnce
            {
                return refuse("exactly-once needs read_committed");
            }
            ClientConfig::new().set(name, value.expose()).create_native_config().map_err(without_value)?;
        }
        let instance = kafka.instance_id.clone().unwrap_or_else(random_id);
        let transactional_id = format!("{}-{instance}", kafka.group);
        let registry = SchemaRegistry::new(&settings.schema_registry)?;
        Ok(Self { settings: Arc::new(settings.clone()), common, transactional_id, registry })
    }

    /// Finds properties that are right alone and wrong together, which only making the clients shows.
    pub fn try_clients(&self) -> Result<()> {
        let consumer: BaseConsumer<_> = create(&self.consumer(), Reporter::quiet())?;
        let producer: FutureProducer<_> = create(&self.producer(1_000_000, 1_000_000), Reporter::quiet())?;
        close((consumer, producer))
    }

    /// Our defaults, then the user's properties for all clients, then those for this kind.
    fn config(&self, defaults: &[(&str, &str)], own: &Properties) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.settings.kafka.brokers.join(",")).set("client.id", "aspectd");
        config
            .set("socket.nagle.disable", "true")
            .set("reconnect.backoff.max.ms", "2000")
            .set("enable.metrics.push", "false");
        for &(name, value) in defaults {
            // Some properties have two names, and it is not defined which of them would win.
            let aliases = [("linger.ms", "queue.buffering.max.ms"), ("message.timeout.ms", "delivery.timeout.ms")];
            let is_given = |alias: &str| self.common.contains_key(alias) || own.0.contains_key(alias);
            if !aliases.iter().any(|&(ours, alias)| ours == name && is_given(alias)) {
                config.set(name, value);
            }
        }
        for (name, value) in self.common.iter().chain(&own.0) {
            config.set(name, value.expose());
        }
        config.set_log_level(if config.get("debug").is_some() {
            RDKafkaLogLevel::Debug
        } else {
            RDKafkaLogLevel::Warning
        });
        config
    }

    /// A consumer outside any group, or in a group of its own that it commits for by hand.
    pub fn reader(&self, group: Option<&str>) -> ClientConfig {
        let defaults = [
            ("enable.auto.commit", "false"),
            ("fetch.wait.max.ms", "100"),
            ("queued.max.messages.kbytes", "8192"),
            ("fetch.queue.backoff.ms", "20"),
        ];
        let mut config = self.config(&defaults, &self.settings.kafka.consumer_properties);
        config.set("auto.offset.reset", "earliest");
        if let Some(group) = group {
            config.set("group.id", group);
        }
        config
    }

    /// A reader that names the daemon's group, so it needs no further rights, and never joins it or commits.
    pub fn observer(&self) -> ClientConfig {
        self.reader(Some(&self.settings.kafka.group))
    }

    pub fn consumer(&self) -> ClientConfig {
        let mut defaults = vec![
            ("auto.offset.reset", "earliest"),
            ("auto.commit.interval.ms", "500"),
            // What librdkafka reads ahead is all the memory that a backlog can take.
            ("queued.max.messages.kbytes", "4096"),
            ("queued.min.messages", "5000"),
            ("fetch.queue.backoff.ms", "20"),
            ("topic.metadata.refresh.interval.ms", "30000"),
        ];
        // A partition that resumes after a pause waits for the fetch that the idle topics hold open.
        if self.settings.topics_share_room {
            defaults.push(("fetch.wait.max.ms", "50"));
        }
        // Under KIP-848 the broker sets these, and the client refuses them.
        let protocol =
            self.settings.kafka.consumer_properties.0.get("group.protocol").or(self.common.get("group.protocol"));
        if protocol.is_none_or(|protocol| protocol.expose() != "consumer") {
            defaults.extend([
                ("partition.assignment.strategy", "cooperative-sticky"),
                ("session.timeout.ms", "20000"),
                ("heartbeat.interval.ms", "1500"),
            ]);
        }
        let mut config = self.config(&defaults, &self.settings.kafka.consumer_properties);
        config.set("group.id", &self.settings.kafka.group).set("enable.auto.offset.store", "false");
        config.set("enable.auto.commit", (self.settings.kafka.delivery == Delivery::AtLeastOnce).to_string());
        if let Some(instance) = &self.settings.kafka.instance_id {
            config.set("group.instance.id", instance);
        }
        config
    }

    /// A producer outside any transaction, partitioning as Java's does.
    pub fn writer(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let ours = [("enable.idempotence", "true"), ("partitioner", "murmur2_random"), ("linger.ms", "2")];
        self.config(&[&ours, defaults].concat(), &self.settings.kafka.producer_properties)
    }

    pub fn producer(&self, batch_bytes: usize, record_bytes: usize) -> ClientConfig {
        // The library's own bound on what waits to be sent is a gigabyte.
        let queued_kbytes = (record_bytes / 1024 + (16 << 10)).to_string();
        let (batch_bytes, record_bytes) = (batch_bytes.to_string(), record_bytes.to_string());
        let mut defaults = vec![("batch.size", &*batch_bytes), ("message.max.bytes", &*record_bytes)];
        defaults.push(("queue.buffering.max.kbytes", &queued_kbytes));
        if self.settings.kafka.delivery == Delivery::AtLeastOnce {
            // An outage then holds events back for as long as it lasts.
            defaults.push(("message.timeout.ms", "0"));
        } else {
            // A killed replica's open transaction holds readers up for this long.
            defaults.extend([("transaction.timeout.ms", "20000"), ("transactional.id", &self.transactional_id)]);
        }
        self.writer(&defaults)
    }
}

pub fn create<C: ClientContext, T: FromClientConfigAndContext<C>>(
    config: &ClientConfig,
    context: C,
) -> Result<T, UsageError> {
    config.create_with_context(context).map_err(without_value)
}

/// Drops Kafka clients, which commits stored offsets and leaves the group. That has no deadline
/// of its own, and never ends while the broker is down.
pub fn close(clients: impl Send + 'static) -> Result<()> {
    let (closed, is_closed) = bounded::<()>(0);
    threads::spawn("close", move || drop((clients, closed)))?;
    if is_closed.recv_timeout(LONGEST_CLOSE).is_err_and(|error| error.is_timeout()) {
        tracing::warn!("the broker did not answer while closing; the last reviews may be read again");
    }
    Ok(())
}

/// The library's own message repeats the property's value.
fn without_value(error: KafkaError) -> UsageError {
    UsageError(match error {
        KafkaError::ClientConfig(_, description, name, value) if !value.is_empty() => {
            format!("wrong Kafka property {name}: {}", description.replace(&format!("\"{value}\""), "given"))
        }
        other => format!("wrong Kafka properties: {other}"),
    })
}

/// Passes on librdkafka's errors, which repeat many times a second during an outage.
#[derive(Clone, Default)]
pub struct Reporter {
    /// A quiet reporter only remembers, for a caller who will word the error itself.
    is_quiet: bool,
    /// One for each kind of error, the latest last.
    reports: Arc<Mutex<Vec<Report>>>,
}

struct Report {
    code: Option<RDKafkaErrorCode>,
    reason: String,
    logged: Instant,
}

impl Reporter {
    pub fn quiet() -> Self {
        Self { is_quiet: true, ..Self::default() }
    }

    /// The latest error, unless an earlier one says more than that a connection was closed.
    pub fn telling_error(&self) -> Option<(Option<RDKafkaErrorCode>, String)> {
        let reports = self.reports.lock();
        let telling = reports.iter().max_by_key(|report| report.code != Some(RDKafkaErrorCode::BrokerTransportFailure));
        telling.map(|report| (report.code, report.reason.clone()))
    }
}

impl ClientContext for Reporter {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        match level {
            RDKafkaLogLevel::Debug => tracing::info!(target: "librdkafka", facility, message),
            // Failures come again as errors, and shared properties are bound to draw warnings.
            _ if self.is_quiet || matches!(facility, "FAIL" | "CONFWARN") => {}
            _ => tracing::warn!(target: "librdkafka", facility, message),
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code();
        if matches!(code, Some(RDKafkaErrorCode::AllBrokersDown | RDKafkaErrorCode::PartitionEOF)) {
            return;
        }
        let mut reports = self.reports.lock();
        let earlier = reports.iter().position(|report| report.code == code).map(|index| reports.remove(index));
        let recent = earlier.map(|report| report.logged).filter(|logged| logged.elapsed() < Duration::from_secs(10));
        if recent.is_none() && !self.is_quiet {
            tracing::warn!(target: "librdkafka", "{reason}");
        }
        reports.push(Report { code, reason: reason.to_owned(), logged: recent.unwrap_or_else(Instant::now) });
    }
}

impl ConsumerContext for Reporter {}
