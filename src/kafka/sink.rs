//! The producer, and its transactions.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use aspectd_formats::Code;
use aspectd_system::threads;
use crossbeam_channel::{Sender, bounded};
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as ErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, PurgeConfig, ThreadedProducer};
use rdkafka::{ClientContext, Message, TopicPartitionList};

use crate::client::{self, Reporter, close};
use crate::connection::Connection;
use crate::failure::Permanent;
use crate::first_writes::FirstWrites;
use crate::ledger::Ticket;
use crate::meters::Watchers;
use crate::notice::Notice;
use crate::preflight::TopicRules;
use crate::processed::Processed;
use crate::record::to_kafka_headers;
use crate::writer::Sent;

/// How long one try at a transaction's step may block.
const ATTEMPT: Duration = Duration::from_secs(4);
/// For a topic whose limit is not known.
const CAUTIOUS_BATCH: usize = 64 << 10;
const TICK: Duration = Duration::from_millis(100);
/// After a broker restart, a producer can go on timing out for ever. A new one with the same
/// transactional id ends the open transaction, whichever way it had gone.
const LONGEST_STEP: Duration = Duration::from_secs(30);

struct Callbacks {
    reporter: Reporter,
    notices: Sender<Notice>,
    /// Only where a refusal is to be expected, and no transaction takes back what came after it.
    first_writes: Option<Mutex<FirstWrites<Ticket>>>,
}

impl ClientContext for Callbacks {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.reporter.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.reporter.error(error, reason);
    }
}

impl ProducerContext for Callbacks {
    type DeliveryOpaque = Box<(Ticket, usize)>;

    fn delivery(&self, result: &DeliveryResult<'_>, write: Box<(Ticket, usize)>) {
        let error = result.as_ref().err().map(|(error, _)| error.rdkafka_error_code().unwrap_or(ErrorCode::Unknown));
        let (Ok(message) | Err((_, message))) = result;
        if let Some((writes, key)) = self.first_writes.as_ref().zip(message.key()) {
            writes.lock().report(message.topic(), key, error.is_none());
        }
        let _ = self.notices.send(Notice::Delivered(*write, error));
    }
}

type Client = client::Client<ThreadedProducer<Callbacks>>;

trait Step: Fn(&Client) -> KafkaResult<()> + Send + Sync + 'static {}
impl<F: Fn(&Client) -> KafkaResult<()> + Send + Sync + 'static> Step for F {}

pub struct Sink {
    connection: Arc<Connection>,
    notices: Sender<Notice>,
    watchers: Watchers,
    is_started: bool,
    is_in_transaction: bool,
    producer: Arc<Client>,
    /// Of the output topic, then of the dead-letter topic.
    rules: [TopicRules; 2],
}

fn producer(connection: &Connection, rules: &mut [TopicRules; 2], notices: Sender<Notice>) -> Result<Arc<Client>> {
    // The broker's limit applies to a batch, so small records can break it together.
    let [first, second] = rules.map(|rules| rules.max_bytes);
    let are_known = rules.iter().all(|rules| rules.is_known);
    let config = connection.producer(
        first.min(second).saturating_sub(200).clamp(1, if are_known { 1_000_000 } else { CAUTIOUS_BATCH }),
        first.max(second).clamp(100_000, 1_000_000_000),
        if are_known { 5 } else { 1 },
    );
    let number = |name| config.get(name).and_then(|number| number.parse().ok()).unwrap_or(usize::MAX);
    let own_limit = number("message.max.bytes").min(number("queue.buffering.max.kbytes").saturating_mul(1024));
    rules.iter_mut().for_each(|rules| rules.max_bytes = rules.max_bytes.min(own_limit));
    let first_writes = (!are_known && connection.settings.kafka.transaction_interval().is_none())
        .then(|| Mutex::new(FirstWrites::new()));
    Ok(Arc::new(connection.open(&config, Callbacks { reporter: Reporter::default(), notices, first_writes })?))
}

impl Sink {
    pub fn new(
        connection: Arc<Connection>,
        watchers: Watchers,
        mut rules: [TopicRules; 2],
        notices: Sender<Notice>,
    ) -> Result<Self> {
        let producer = producer(&connection, &mut rules, notices.clone())?;
        Ok(Self { connection, notices, watchers, is_started: false, is_in_transaction: false, producer, rules })
    }

    fn topic_and_rules(&self, processed: &Processed) -> (&str, TopicRules) {
        let (output, which) = (&self.connection.settings.output, usize::from(processed.failure().is_some()));
        ([&output.topic, &output.dead_letter_topic][which], self.rules[which])
    }

    /// Replaces what its topic would refuse, before the broker refuses its neighbours with it.
    pub fn make_fit(&self, processed: &mut Processed) -> Result<()> {
        loop {
            let (size, (topic, TopicRules { max_bytes, needs_key, .. })) =
                (processed.largest_size(), self.topic_and_rules(processed));
            if size > max_bytes {
                self.fall_back(
                    processed,
                    Code::EventTooLarge,
                    &format!("{size} bytes are too many for {topic}, which takes {max_bytes}"),
                )?;
            } else if needs_key && processed.key.is_none() && processed.values.count() > 0 {
                self.fall_back(
                    processed,
                    Code::EventRejected,
                    &format!("{topic} is compacted, and the record has neither a key nor an id"),
                )?;
            } else {
                return Ok(());
            }
        }
    }

    /// Learns the topic's rule too, since each refusal costs a new producer.
    pub fn replace_refused(&mut self, processed: &mut Processed, code: Code, cause: &str) -> Result<()> {
        let rules = &mut self.rules[usize::from(processed.failure().is_some())];
        rules.is_known = false;
        match code {
            Code::EventTooLarge => rules.max_bytes = rules.max_bytes.min(processed.largest_size().saturating_sub(1)),
            _ => rules.needs_key |= processed.key.is_none(),
        }
        self.fall_back(processed, code, cause)?;
        self.make_fit(processed)
    }

    fn fall_back(&self, processed: &mut Processed, code: Code, cause: &str) -> Result<()> {
        let Some(fallback) = processed.fallback(code, cause) else {
            bail!(Permanent(format!("the dead-letter topic takes not even a pointer to a bad record: {cause}")));
        };
        *processed = fallback;
        Ok(())
    }

    pub fn send(&self, ticket: Ticket, processed: &Processed, index: usize) -> Result<Sent> {
        let value = processed.values.get(index)?;
        let mut record =
            BaseRecord::<[u8], [u8], _>::with_opaque_to(self.topic_and_rules(processed).0, Box::new((ticket, index)));
        record.key = processed.key.as_deref();
        record.payload = value.as_deref();
        record.headers = (!processed.headers.is_empty()).then(|| to_kafka_headers(&processed.headers));
        let (topic, guarded) = (record.topic, self.producer.context().first_writes.as_ref().zip(record.key));
        if guarded.is_some_and(|(writes, key)| !writes.lock().may_send(topic, key, ticket)) {
            return Ok(Sent::QueueFull);
        }
        let Err((error, _)) = self.producer.send(record) else { return Ok(Sent::Queued) };
        if let Some((writes, key)) = guarded.filter(|_| index == 0) {
            writes.lock().report(topic, key, false);
        }
        self.check()?;
        Ok(match error.rdkafka_error_code() {
            Some(ErrorCode::QueueFull) => Sent::QueueFull,
            code => Sent::Refused(code.unwrap_or(ErrorCode::Unknown)),
        })
    }

    /// Fails if the producer can no longer be used.
    pub fn check(&self) -> Result<()> {
        match self.producer.client().fatal_error() {
            None => {}
            // A request that was on its way and failed is queued again, for good.
            Some(_) if self.has_stopped_at_a_gap() => {
                self.producer.purge(PurgeConfig::default().queue().non_blocking())
            }
            Some((code, reason)) => bail!("the producer has failed: {code}: {reason}"),
        }
        Ok(())
    }

    /// Without transactions, a new producer mends whatever stopped the old one.
    fn has_stopped_at_a_gap(&self) -> bool {
        self.connection.settings.kafka.transaction_interval().is_none()
            && self.producer.client().fatal_error().is_some()
    }

    /// Call it only when every write has been reported.
    pub fn reopen(&mut self) -> Result<()> {
        if self.has_stopped_at_a_gap() {
            let new = producer(&self.connection, &mut self.rules, self.notices.clone())?;
            close(std::mem::replace(&mut self.producer, new))?;
        }
        Ok(())
    }

    /// Ends the transaction of any other producer with this id, so call it only as a member of the group.
    pub fn start(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_started, true)
            || self.connection.settings.kafka.transaction_interval().is_none()
        {
            return Ok(());
        }
        self.insist("start transactions", |producer: &Client| producer.init_transactions(ATTEMPT))
    }

    pub fn begin(&mut self) -> Result<()> {
        self.producer.begin_transaction().context("cannot begin a transaction")?;
        self.is_in_transaction = true;
        Ok(())
    }

    /// The inner error means that the transaction must be aborted, and may then be tried again.
    pub fn commit(&mut self, offsets: TopicPartitionList, group: ConsumerGroupMetadata) -> Result<Result<(), String>> {
        let send_offsets = move |producer: &Client| producer.send_offsets_to_transaction(&offsets, &group, ATTEMPT);
        let outcome = match self.persist("send offsets", send_offsets)? {
            Ok(()) => self.persist("commit a transaction", |producer: &Client| producer.commit_transaction(ATTEMPT))?,
            abort => abort,
        };
        self.is_in_transaction = outcome.is_err();
        Ok(outcome)
    }

    pub fn abort(&mut self) -> Result<()> {
        self.is_in_transaction = false;
        self.insist("abort a transaction", |producer: &Client| producer.abort_transaction(ATTEMPT))
    }

    fn insist(&self, purpose: &str, step: impl Step) -> Result<()> {
        self.persist(purpose, step)?.or_else(|reason| bail!("cannot {purpose}: {reason}"))
    }

    /// Repeats a step until its outcome is known: a commit that timed out may still have happened.
    fn persist(&self, purpose: &str, step: impl Step) -> Result<Result<(), String>> {
        let (started, step) = (Instant::now(), Arc::new(step));
        loop {
            let Err(error) = self.attempt(purpose, step.clone(), started)? else { return Ok(Ok(())) };
            match &error {
                KafkaError::Transaction(cause) if cause.code() == ErrorCode::TransactionalIdAuthorizationFailed => {
                    bail!(Permanent(
                        "exactly-once needs write access to the transactional ids that start with kafka.group"
                            .to_owned()
                    ))
                }
                KafkaError::Transaction(cause) if cause.txn_requires_abort() => return Ok(Err(cause.string())),
                KafkaError::Transaction(cause) if !cause.is_retriable() => bail!("cannot {purpose}: {error}"),
                _ => tracing::warn!("waiting to {purpose}: {error}"),
            }
            self.check_patience(purpose, started)?;
            std::thread::sleep(TICK);
        }
    }

    /// Runs on a thread that can be left behind, since librdkafka ignores the timeout for a
    /// transaction's offsets while the group's coordinator is down.
    fn attempt(&self, purpose: &str, step: Arc<impl Step>, started: Instant) -> Result<KafkaResult<()>> {
        let (producer, (sender, outcome)) = (self.producer.clone(), bounded(1));
        threads::spawn("transaction", move || drop(sender.send(step(&producer))))?;
        loop {
            if let Ok(outcome) = outcome.recv_timeout(TICK) {
                return Ok(outcome);
            }
            self.check_patience(purpose, started)?;
        }
    }

    fn check_patience(&self, purpose: &str, started: Instant) -> Result<()> {
        self.watchers.health.beat();
        ensure!(
            !self.watchers.shutdown.is_overdue(self.connection.settings.kafka.drain_time()),
            "stopped before it could {purpose}; the reviews in hand will be read again"
        );
        ensure!(started.elapsed() < LONGEST_STEP, "cannot {purpose} with this producer");
        Ok(())
    }
}

impl Drop for Sink {
    /// One try, so that readers need not wait for the transaction to time out.
    fn drop(&mut self) {
        if self.is_in_transaction {
            let _ = self.producer.abort_transaction(Duration::from_secs(1));
        }
    }
}
