//! `aspectd demo`: the daemon between two topics of librdkafka's embedded broker.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use serde_json::json;

use super::flags::{FileFlags, ModelFlags};
use super::show;
use crate::config::{self, InputSettings, Secret, Settings};
use crate::daemon::Daemon;
use crate::format::files::Records;
use crate::review::{OffsetUnit, Review};
use crate::stream::{Record, header};
use crate::threads;

const RESTAURANTS: &str = include_str!("../../config/restaurants.toml");
/// The embedded broker keeps only 5 MiB of a partition, and an event can outgrow its review.
const MAX_WAITING_BYTES: usize = 256 << 10;

#[derive(Args)]
pub struct Demo {
    /// A file of your own reviews, in any format that `analyze` reads
    #[arg(long, value_name = "FILE")]
    reviews: Option<PathBuf>,
    /// Keep running until interrupted, with the page and the HTTP API
    #[arg(long)]
    serve: bool,
    /// Where --serve listens
    #[arg(long, value_name = "HOST:PORT", requires = "serve")]
    listen: Option<String>,
    #[command(flatten)]
    file: FileFlags,
    #[command(flatten)]
    model: ModelFlags,
}

impl Demo {
    pub fn run(self, mut given: Settings) -> Result<ExitCode> {
        self.model.apply(&mut given);
        let records = match &self.reviews {
            Some(file) => self.file.reader(&given).open(file).with_context(|| file.display().to_string())?,
            None => super::samples::records()?,
        };
        let broker = MockCluster::new(1)?;
        // The user's own Kafka settings, with their secrets, are for another broker.
        let Settings { cache_dir, model, http, metrics, taxonomy, .. } = given;
        let mut settings = Settings { cache_dir, model, http, metrics, taxonomy, ..Settings::default() };
        if settings.taxonomy.file.is_none() && settings.taxonomy.categories.is_empty() {
            settings.taxonomy = config::from_toml(RESTAURANTS)?.taxonomy;
        }
        settings.http.api = self.serve;
        settings.http.listen = self.listen.unwrap_or(settings.http.listen);
        settings.kafka.brokers = vec![broker.bootstrap_servers()];
        settings.input =
            InputSettings { max_chars: given.input.max_chars, max_failure_share: 1.0, ..InputSettings::default() };
        settings.output.offset_unit = OffsetUnit::Utf8;
        // The embedded broker cannot describe its topics, and makes a classic group wait to join.
        settings.output.max_message_bytes = Some(2 << 20);
        settings.kafka.consumer_properties.0.insert("group.protocol".to_owned(), Secret::new("consumer"));
        if !self.serve {
            settings.http.listen = "127.0.0.1:0".to_owned();
        }
        for topic in [&settings.input.topics[0], &settings.output.topic, &settings.output.dead_letter_topic] {
            broker.create_topic(topic, 1, 1)?;
        }
        let mut audience = Audience::new(&settings, records)?;
        let daemon = Daemon::new(settings)?;
        let running = daemon.clone();
        let serving = threads::spawn("daemon", move || running.run())?;

        let mut watch = || {
            while !serving.is_finished() && !audience.has_seen_all() {
                audience.turn()?;
            }
            if self.serve && !serving.is_finished() {
                let Settings { kafka, input, http, .. } = &daemon.settings;
                eprintln!(
                    "Open http://{}/, or send reviews to the topic {} at {}. Ctrl-C stops.",
                    http.listen, input.topics[0], kafka.brokers[0]
                );
                while !serving.is_finished() {
                    audience.turn()?;
                }
            }
            anyhow::Ok(())
        };
        let watched = watch();
        daemon.stop();
        serving.join().map_err(|_| anyhow!("the daemon has crashed"))??;
        watched.map(|()| super::status(audience.is_clean && audience.has_seen_all()))
    }
}

/// Sends the reviews in, and prints what comes out beside them.
struct Audience {
    settings: Settings,
    producer: BaseProducer,
    consumer: BaseConsumer,
    records: Option<Records>,
    /// The line, text and size of each review that has not come out yet, by its offset.
    waiting: BTreeMap<i64, (u64, String, usize)>,
    waiting_bytes: usize,
    sent: i64,
    is_clean: bool,
}

impl Audience {
    fn new(settings: &Settings, records: Records) -> Result<Self> {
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
            settings: settings.clone(),
            producer,
            consumer,
            records: Some(records),
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
            sent: 0,
            is_clean: true,
        })
    }

    fn has_seen_all(&self) -> bool {
        self.records.is_none() && self.waiting.is_empty()
    }

    fn turn(&mut self) -> Result<()> {
        while let Some(records) = self.records.as_mut().filter(|_| self.waiting_bytes < MAX_WAITING_BYTES) {
            match records.next().transpose().context("the rest of the reviews cannot be read")? {
                Some(record) => match record.review {
                    Ok(review) => self.send(record.line, review),
                    Err(cause) => self.complain(record.line, &cause),
                },
                None => self.records = None,
            }
        }
        self.producer.poll(Duration::ZERO);
        let polled =
            self.consumer.poll(Duration::from_millis(100)).and_then(Result::ok).map(|message| Record::new(&message));
        polled.map_or(Ok(()), |record| self.show(&record))
    }

    fn send(&mut self, line: u64, review: Review) {
        let Review { id, text, lang, timestamp, meta } = review;
        let value = json!({"id": id, "text": text, "lang": lang, "timestamp": timestamp, "meta": meta}).to_string();
        if let Err((error, _)) =
            self.producer.send(BaseRecord::<(), _>::to(&self.settings.input.topics[0]).payload(&value))
        {
            return self.complain(line, &error.to_string());
        }
        self.waiting.insert(self.sent, (line, text, value.len()));
        self.waiting_bytes += value.len();
        self.sent += 1;
    }

    fn complain(&mut self, line: u64, cause: &str) {
        eprintln!("error: line {line}: {cause}");
        self.is_clean = false;
    }

    fn show(&mut self, record: &Record) -> Result<()> {
        let mut take = |offset: i64| self.waiting.remove(&offset).inspect(|(_, _, size)| self.waiting_bytes -= size);
        if let Some(offset) = record.header(header::OFFSET) {
            if let Some((line, ..)) = take(offset.parse()?) {
                self.complain(line, record.header(header::MESSAGE).unwrap_or_default());
            }
            return Ok(());
        }
        let Some(value) = &record.value else { return Ok(()) };
        let event: show::Event = serde_json::from_slice(value)?;
        // The text of a review that someone else sent is not known here.
        let text = take(event.source.offset).map(|(_, text, _)| text);
        let has_colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        Ok(writeln!(io::stdout(), "{}", show::marked(text.as_deref().unwrap_or_default(), &event, has_colour))?)
    }
}
