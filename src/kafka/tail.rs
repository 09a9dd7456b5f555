//! Follows the output topic from offsets that the caller keeps, as no member of any group.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::ptr;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rdkafka::bindings as native;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::types::RDKafkaAdminOp;
use rdkafka::{Offset, TopicPartitionList};

use crate::client::{Reader, Reporter, close};
use crate::connection::Connection;
use crate::lag::offsets;
use crate::preflight::Probe;
use crate::record::Record;

const TIMEOUT: Duration = Duration::from_secs(10);
const GATHERING: Duration = Duration::from_millis(250);
const RECORDS_AT_ONCE: usize = 10_000;
const BYTES_AT_ONCE: usize = 16 << 20;

pub struct Tail {
    consumer: Reader,
    probe: Probe,
    topic: String,
    partitions: Vec<i32>,
    starts: BTreeMap<i32, i64>,
    /// Differs for a topic that was deleted and made again, whose offsets mean something else.
    pub stream: String,
}

impl Tail {
    pub fn connect(connection: &Connection) -> Result<Self> {
        let (probe, topic) = (Probe::connect(connection)?, connection.settings.output.topic.clone());
        let partitions = probe.partitions(&topic, "output.topic")?;
        let mut config = connection.observer();
        let consumer: Reader = connection.open(config.set("isolation.level", "read_committed"), Reporter::default())?;
        let id = topic_id(&consumer, &topic)?;
        let stream = format!("{}/{topic}/{id}", consumer.client().fetch_cluster_id(TIMEOUT).unwrap_or_default());
        Ok(Self { consumer, probe, topic, partitions, starts: BTreeMap::new(), stream })
    }

    fn list(&self, offset: impl Fn(i32) -> Offset) -> Result<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        self.partitions
            .iter()
            .try_for_each(|&number| list.add_partition_offset(&self.topic, number, offset(number)))?;
        Ok(list)
    }

    fn edge(&self, edge: Offset) -> Result<BTreeMap<i32, i64>> {
        let found = offsets(&self.consumer.offsets_for_times(self.list(|_| edge)?, TIMEOUT)?);
        ensure!(found.len() == self.partitions.len(), "a partition of {} has no leader", self.topic);
        Ok(found.into_iter().map(|((_, number), offset)| (number, offset)).collect())
    }

    /// The offsets that each partition holds.
    pub fn ranges(&self) -> Result<BTreeMap<i32, Range<i64>>> {
        let (starts, ends) = (self.edge(Offset::Beginning)?, self.edge(Offset::End)?);
        Ok(starts.into_iter().zip(ends.into_values()).map(|((number, start), end)| (number, start..end)).collect())
    }

    pub fn start(&mut self, starts: BTreeMap<i32, i64>) -> Result<()> {
        self.consumer
            .assign(&self.list(|number| starts.get(&number).map_or(Offset::Beginning, |&at| Offset::Offset(at)))?)?;
        self.starts = starts;
        Ok(())
    }

    /// What comes within a moment.
    pub fn batch(&self) -> Result<Vec<Record>> {
        let (mut records, mut bytes, deadline) = (Vec::new(), 0, Instant::now() + GATHERING);
        while records.len() < RECORDS_AT_ONCE && bytes < BYTES_AT_ONCE && Instant::now() < deadline {
            match self.consumer.poll(deadline.saturating_duration_since(Instant::now())) {
                Some(Ok(message)) => {
                    let record = Record::new(&message);
                    bytes += record.size();
                    records.push(record);
                }
                Some(Err(error)) => match error.rdkafka_error_code() {
                    Some(Code::TopicAuthorizationFailed) => bail!("this account may not read the topic {}", self.topic),
                    // librdkafka would step over it.
                    Some(Code::BadCompression | Code::BadMessage | Code::NotImplemented) => {
                        bail!("a batch of {} cannot be read: {error}", self.topic)
                    }
                    _ => {}
                },
                None => {}
            }
        }
        Ok(records)
    }

    /// The records that have not been read. It fails if the topic has changed, which a new tail mends.
    pub fn lag(&self) -> Result<i64> {
        let is_the_same = self.probe.partitions(&self.topic, "output.topic")?.len() == self.partitions.len()
            && self.stream.ends_with(&topic_id(&self.consumer, &self.topic)?);
        ensure!(is_the_same, "the topic {} has new partitions, or was made anew", self.topic);
        let positions = offsets(&self.consumer.position()?);
        let position = |number: i32| positions.get(&(self.topic.clone(), number)).or(self.starts.get(&number));
        Ok(self.edge(Offset::End)?.into_iter().map(|(number, end)| (end - position(number).unwrap_or(&0)).max(0)).sum())
    }

    pub fn close(self) -> Result<()> {
        close((self.consumer, self.probe))
    }
}

/// rdkafka has no safe way to ask. A broker older than Kafka 2.8 gives every topic the same one.
fn topic_id(client: &Reader, topic: &str) -> Result<String> {
    // By default the controller is asked, and the embedded broker names none.
    let broker = client.fetch_metadata(Some(topic), TIMEOUT)?.brokers().first().map_or(-1, |broker| broker.id());
    let (client, name) = (client.client().native_ptr(), CString::new(topic)?);
    // SAFETY: the client is alive, the request copies the name and the options, each pointer is checked before it is
    // read, the id is copied before its event is destroyed, and all that is made here is destroyed once.
    let id = unsafe {
        let (queue, mut names) = (native::rd_kafka_queue_new(client), [name.as_ptr()]);
        let topics = native::rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), 1);
        let options = native::rd_kafka_AdminOptions_new(client, RDKafkaAdminOp::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
        let mut error = [0; 256];
        native::rd_kafka_AdminOptions_set_broker(options, broker, error.as_mut_ptr(), error.len());
        native::rd_kafka_DescribeTopics(client, topics, options, queue);
        native::rd_kafka_AdminOptions_destroy(options);
        let (event, mut count) = (native::rd_kafka_queue_poll(queue, TIMEOUT.as_millis() as i32), 0);
        let result = if event.is_null() { ptr::null() } else { native::rd_kafka_event_DescribeTopics_result(event) };
        let found = (!result.is_null()).then(|| native::rd_kafka_DescribeTopics_result_topics(result, &mut count));
        let found =
            found.filter(|_| count == 1).filter(|found| native::rd_kafka_TopicDescription_error(**found).is_null());
        let id = found.map(|found| native::rd_kafka_Uuid_base64str(native::rd_kafka_TopicDescription_topic_id(*found)));
        let id = id.filter(|id| !id.is_null()).map(|id| CStr::from_ptr(id).to_string_lossy().into_owned());
        native::rd_kafka_event_destroy(event);
        native::rd_kafka_TopicCollection_destroy(topics);
        native::rd_kafka_queue_destroy(queue);
        id
    };
    id.ok_or_else(|| anyhow::anyhow!("the broker does not describe the topic {topic}"))
}
