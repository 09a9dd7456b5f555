//! One test's own topics and group on a broker.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Message as _, Offset, TopicPartitionList};
use serde_json::Value;

use super::{Broker, aspectd, eventually, variable, variables};

const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: BTreeMap<String, String>,
}

impl Message {
    pub fn new(value: impl Into<Vec<u8>>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }

    pub fn review(id: impl ToString) -> Self {
        Self::new(serde_json::json!({"id": id.to_string(), "text": "The soup was delicious."}).to_string())
    }

    pub fn keyed(self, key: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(self.value.as_ref().unwrap()).unwrap()
    }

    pub fn review_id(&self) -> String {
        self.json()["review_id"].as_str().unwrap().to_owned()
    }
}

#[derive(Clone)]
pub struct Topics {
    pub brokers: String,
    pub group: String,
    pub input: String,
    pub output: String,
    pub dead_letters: String,
    pub partitions: i32,
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

impl Topics {
    pub fn new(broker: &Broker, partitions: i32) -> Self {
        Self::with_output_settings(broker, partitions, &[])
    }

    /// Only chooses the names.
    pub fn named(brokers: String, partitions: i32) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let group = format!("test{}", MADE.fetch_add(1, Ordering::Relaxed));
        let [input, output, dead_letters] = ["in", "out", "dlq"].map(|role| format!("{group}-{role}"));
        Self { brokers, group, input, output, dead_letters, partitions }
    }

    /// The settings go to the output and dead-letter topics.
    pub fn with_output_settings(broker: &Broker, partitions: i32, settings: &[(&str, &str)]) -> Self {
        Self::created(broker.address.clone(), partitions, settings)
    }

    /// With the brokers' default replication.
    pub fn created(brokers: String, partitions: i32, settings: &[(&str, &str)]) -> Self {
        let topics = Self::named(brokers, partitions);
        let topic = |name, config: &[_]| NewTopic {
            config: config.to_vec(),
            ..NewTopic::new(name, partitions, TopicReplication::Fixed(-1))
        };
        let wanted = [
            topic(&topics.input, &[("max.message.bytes", "8000000")]),
            topic(&topics.output, settings),
            topic(&topics.dead_letters, settings),
        ];
        let admin: AdminClient<_> = topics.client().create().unwrap();
        block_on(admin.create_topics(&wanted, &AdminOptions::new()))
            .unwrap()
            .into_iter()
            .for_each(|created| drop(created.unwrap()));
        topics
    }

    pub fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.brokers)
            .set("message.max.bytes", "8000000")
            .set("reconnect.backoff.max.ms", "500");
        config
    }

    /// The command with these topics, and with settings written as `kafka.delivery=exactly-once`.
    pub fn command(&self, name: &str, settings: &[&str]) -> Command {
        let own = [
            ("kafka.brokers", &*self.brokers),
            ("kafka.group", &self.group),
            ("input.topics", &self.input),
            ("output.topic", &self.output),
            ("output.dead_letter_topic", &self.dead_letters),
            ("http.listen", "127.0.0.1:0"),
            // Most tests send one text many times, and mean the model to read each.
            ("model.reuse_repeats", "false"),
        ];
        let mut command = aspectd();
        command.envs(own.map(|(key, value)| (variable(key), value))).envs(variables(settings)).arg(name);
        command
    }

    pub fn produce(&self, messages: impl IntoIterator<Item = Message>) {
        self.produce_with("none", messages);
    }

    pub fn produce_with(&self, codec: &str, messages: impl IntoIterator<Item = Message>) {
        self.send(&self.producer(codec), messages);
    }

    pub fn producer(&self, codec: &str) -> FutureProducer {
        self.client()
            .set("enable.idempotence", "true")
            .set("queue.buffering.max.messages", "0")
            .set("compression.type", codec)
            .create()
            .unwrap()
    }

    pub fn send(&self, producer: &FutureProducer, messages: impl IntoIterator<Item = Message>) {
        let send = |message: Message| {
            let headers = message
                .headers
                .iter()
                .fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value: Some(value) }));
            let record = FutureRecord {
                key: message.key.as_deref(),
                payload: message.value.as_deref(),
                ..FutureRecord::to(&self.input).headers(headers)
            };
            producer.send_result(record).unwrap()
        };
        let deliveries: Vec<_> = messages.into_iter().map(send).collect();
        block_on(async {
            for delivery in deliveries {
                delivery.await.unwrap().unwrap();
            }
        });
    }

    /// The ids of the brokers that hold all of each of the input's partitions, its leader first.
    pub fn in_sync(&self) -> Option<Vec<Vec<i32>>> {
        let metadata = self.consumer("reader").fetch_metadata(Some(&self.input), TIMEOUT).ok()?;
        let brokers = |partition: &rdkafka::metadata::MetadataPartition| {
            let mut brokers = partition.isr().to_vec();
            brokers.sort_by_key(|&broker| broker != partition.leader());
            brokers
        };
        Some(metadata.topics().first()?.partitions().iter().map(brokers).collect())
            .filter(|all: &Vec<_>| !all.is_empty())
    }

    /// Deletes the start of the input's first partition, as retention does.
    pub fn expire_before(&self, offset: i64) {
        let (admin, mut list): (AdminClient<_>, _) = (self.client().create().unwrap(), TopicPartitionList::new());
        list.add_partition_offset(&self.input, 0, Offset::Offset(offset)).unwrap();
        block_on(admin.delete_records(&list, &AdminOptions::new())).unwrap();
    }

    fn consumer(&self, group: &str) -> BaseConsumer {
        let settings = [
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("fetch.wait.max.ms", "20"),
            ("fetch.queue.backoff.ms", "10"),
        ];
        let mut config = self.client();
        config.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
        config.set("isolation.level", "read_committed").create().unwrap()
    }

    fn all_of(&self, topic: &str) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        (0..self.partitions)
            .for_each(|partition| list.add_partition_offset(topic, partition, Offset::Beginning).unwrap());
        list
    }

    /// Everything committed to the topic so far, each partition in its order.
    pub fn read(&self, topic: &str) -> Vec<Message> {
        let consumer = self.consumer("reader");
        consumer.assign(&self.all_of(topic)).unwrap();
        let (mut messages, mut ended) = (Vec::new(), std::collections::BTreeSet::new());
        assert!(eventually(|| {
            while let Some(polled) = consumer.poll(Duration::from_millis(50)) {
                match polled {
                    Ok(message) => {
                        let text = |header: Header<&[u8]>| {
                            (header.key.to_owned(), String::from_utf8_lossy(header.value.unwrap()).into_owned())
                        };
                        let headers = message.headers().iter().flat_map(|headers| headers.iter()).map(text).collect();
                        messages.push(Message {
                            key: message.key().map(Vec::from),
                            value: message.payload().map(Vec::from),
                            headers,
                        });
                    }
                    Err(KafkaError::PartitionEOF(partition)) => drop(ended.insert(partition)),
                    Err(_) => {}
                }
            }
            ended.len() == self.partitions as usize
        }));
        messages
    }

    /// The input records that the group has not committed, if the broker answers.
    pub fn lag(&self) -> Option<i64> {
        let consumer = self.consumer(&self.group);
        let committed = consumer.committed_offsets(self.all_of(&self.input), TIMEOUT).ok()?;
        let lag = |element: &rdkafka::topic_partition_list::TopicPartitionListElem| {
            Some(
                consumer.fetch_watermarks(&self.input, element.partition(), TIMEOUT).ok()?.1
                    - element.offset().to_raw()?.max(0),
            )
        };
        committed.elements().iter().map(lag).sum()
    }
}
