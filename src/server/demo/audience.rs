//! Sends the reviews in, and prints what comes out beside them.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use aspectd_core::review::{Polarity, Review, ReviewEvent};
use aspectd_formats::files::{Entries, Problem};
use aspectd_kafka::{Record, StreamSettings, header};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use serde_json::json;

use super::show;

/// The embedded broker keeps only 5 MiB of a partition, and an event can outgrow its review.
const MAX_WAITING_BYTES: usize = 256 << 10;

pub struct Audience {
    topic: String,
    producer: BaseProducer,
    consumer: BaseConsumer,
    records: Option<Entries>,
    /// The place, text and size of each review that has not come out yet, by its offset.
    waiting: BTreeMap<i64, (String, String, usize)>,
    waiting_bytes: usize,
    sent: i64,
    pub is_clean: bool,
}

impl Audience {
    pub fn new(settings: &StreamSettings, records: Entries) -> Result<Self> {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &settings.kafka.brokers[0]).set_log_level(RDKafkaLogLevel::Error);
        let producer = config.clone().set("enable.idempotence", "true").set("message.max.bytes", "5000000").create()?;
        let consumer: BaseConsumer = config
            .set("group.id", "demo")
            .set("enable.auto.commit", "false")
            .set("fetch.wait.max.ms", "20")
            .create()?;
        let mut topics = TopicPartitionList::new();
        for topic in [&settings.output.topic, &settings.output.dead_letter_topic] {
            topics.add_partition_offset(topic, 0, Offset::Beginning)?;
        }
        consumer.assign(&topics)?;
        Ok(Self {
            topic: settings.input.topics[0].clone(),
            producer,
            consumer,
            records: Some(records),
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
            sent: 0,
            is_clean: true,
        })
    }

    pub fn has_seen_all(&self) -> bool {
        self.records.is_none() && self.waiting.is_empty()
    }

    pub fn turn(&mut self) -> Result<()> {
        while let Some(records) = self.records.as_mut().filter(|_| self.waiting_bytes < MAX_WAITING_BYTES) {
            match records.next() {
                Some(Ok(entry)) => self.send(entry.place, entry.review),
                Some(Err(Problem::Record(problem))) => self.complain(&problem),
                Some(Err(problem)) => return Err(problem.into()),
                None => self.records = None,
            }
        }
        self.producer.poll(Duration::ZERO);
        let polled =
            self.consumer.poll(Duration::from_millis(100)).and_then(Result::ok).map(|message| Record::new(&message));
        polled.map_or(Ok(()), |record| self.show(&record))
    }

    fn send(&mut self, place: String, review: Review) {
        let Review { id, text, lang, timestamp, meta, answers } = review;
        // The answers end the text, the liked ones first, so the daemon joins these three into the same text.
        let part = |wanted| {
            let parts = answers.iter().filter(|(_, polarity)| *polarity == wanted).map(|(span, _)| span.of(&text));
            Vec::from_iter(parts).join("\n")
        };
        let own = answers.first().map_or(&*text, |(span, _)| &text[..span.start.saturating_sub(1)]);
        let value =
            json!({"id": id, "text": own, "liked": part(Polarity::Positive), "disliked": part(Polarity::Negative),
            "lang": lang, "timestamp": timestamp, "meta": meta})
            .to_string();
        if let Err((error, _)) = self.producer.send(BaseRecord::<(), _>::to(&self.topic).payload(&value)) {
            return self.complain(&format!("{place}: {error}"));
        }
        self.waiting.insert(self.sent, (place, text, value.len()));
        self.waiting_bytes += value.len();
        self.sent += 1;
    }

    fn complain(&mut self, problem: &str) {
        eprintln!("error: {problem}");
        self.is_clean = false;
    }

    fn show(&mut self, record: &Record) -> Result<()> {
        let mut take = |offset: i64| self.waiting.remove(&offset).inspect(|(_, _, size)| self.waiting_bytes -= size);
        if let Some(offset) = record.header(header::OFFSET) {
            if let Some((place, ..)) = take(offset.parse()?) {
                self.complain(&format!("{place}: {}", record.header(header::MESSAGE).unwrap_or_default()));
            }
            return Ok(());
        }
        let Some(value) = &record.value else { return Ok(()) };
        let event: ReviewEvent = serde_json::from_slice(value)?;
        // The text of a review that someone else sent is not known here.
        let text = event.source.as_ref().and_then(|source| take(source.offset)).map(|(_, text, _)| text);
        let has_colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        Ok(writeln!(io::stdout(), "{}", show::marked(text.as_deref().unwrap_or_default(), &event, has_colour))?)
    }
}
