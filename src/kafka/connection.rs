//! From the settings to librdkafka's configuration.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use aspectd_formats::SchemaRegistry;
use aspectd_system::{Secret, UsageError, random_id};
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::producer::FutureProducer;
use rdkafka::{ClientConfig, ClientContext};

use crate::client::{Client, Native, Reader, Reporter, close, without_value};
use crate::settings::{Delivery, Properties, StreamSettings};
use crate::tokens::Tokens;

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
    tokens: Option<Arc<Tokens>>,
    pub registry: Option<SchemaRegistry>,
}

impl Connection {
    pub fn new(settings: &StreamSettings) -> Result<Self> {
        let kafka = &settings.kafka;
        let mut common = kafka.properties.0.clone();
        for (name, file) in &kafka.property_files.0 {
            common.insert(name.clone(), Secret::from_file(Path::new(file.expose()))?);
        }
        let tokens = Tokens::from_properties(&mut common, kafka.msk_iam_region.as_deref())?;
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
        Ok(Self { settings: Arc::new(settings.clone()), common, transactional_id, tokens, registry })
    }

    pub(crate) fn open<C: ClientContext, T: FromClientConfigAndContext<C> + Native>(
        &self,
        config: &ClientConfig,
        context: C,
    ) -> Result<Client<T>, UsageError> {
        Client::new(config, context, self.tokens.as_ref())
    }

    /// Gets the first token, if the brokers want one. No client connects without it.
    pub(crate) fn log_in(&self) -> Result<()> {
        self.tokens.as_ref().map_or(Ok(()), |tokens| tokens.log_in())
    }

    /// What to check when the brokers refuse to authenticate.
    pub(crate) fn credentials(&self) -> &'static str {
        self.tokens.as_ref().map_or("sasl.mechanism, sasl.username and sasl.password", |tokens| tokens.advice())
    }

    /// Finds properties that are right alone and wrong together, which only making the clients shows.
    pub fn try_clients(&self) -> Result<()> {
        let consumer: Reader = self.open(&self.consumer(), Reporter::quiet())?;
        let producer: Client<FutureProducer<_>> =
            self.open(&self.producer(1_000_000, 1_000_000, 5), Reporter::quiet())?;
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
            let aliases = [
                ("linger.ms", "queue.buffering.max.ms"),
                ("message.timeout.ms", "delivery.timeout.ms"),
                ("max.in.flight", "max.in.flight.requests.per.connection"),
            ];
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

    pub fn producer(&self, batch_bytes: usize, record_bytes: usize, requests_in_flight: usize) -> ClientConfig {
        // The library's own bound on what waits to be sent is a gigabyte.
        let queued_kbytes = (record_bytes / 1024 + (16 << 10)).to_string();
        let (batch_bytes, record_bytes) = (batch_bytes.to_string(), record_bytes.to_string());
        let mut defaults = vec![("batch.size", &*batch_bytes), ("message.max.bytes", &*record_bytes)];
        defaults.push(("queue.buffering.max.kbytes", &queued_kbytes));
        let requests_in_flight = requests_in_flight.to_string();
        if self.settings.kafka.delivery == Delivery::AtLeastOnce {
            // Nothing may overtake a batch that the broker refuses.
            defaults.extend([("enable.gapless.guarantee", "true"), ("max.in.flight", &requests_in_flight)]);
            // An outage then holds events back for as long as it lasts.
            defaults.push(("message.timeout.ms", "0"));
        } else {
            // A killed replica's open transaction holds readers up for this long.
            defaults.extend([("transaction.timeout.ms", "20000"), ("transactional.id", &self.transactional_id)]);
        }
        self.writer(&defaults)
    }
}
