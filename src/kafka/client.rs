//! A Kafka client's life: its tokens, its log, and its end.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use aspectd_system::{UsageError, threads};
use crossbeam_channel::bounded;
use parking_lot::Mutex;
use rdkafka::admin::AdminClient;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{FutureProducer, Producer, ProducerContext, ThreadedProducer};
use rdkafka::types::RDKafka;
use rdkafka::{ClientConfig, ClientContext};

use crate::tokens::{Subscription, Tokens};

const LONGEST_CLOSE: Duration = Duration::from_secs(4);

pub struct Client<T> {
    /// First, so that it ends before the client does.
    _tokens: Option<Subscription>,
    inner: T,
}

pub type Reader = Client<BaseConsumer<Reporter>>;

impl<T: Native> Client<T> {
    pub fn new<C: ClientContext>(
        config: &ClientConfig,
        context: C,
        tokens: Option<&Arc<Tokens>>,
    ) -> Result<Self, UsageError>
    where
        T: FromClientConfigAndContext<C>,
    {
        let inner: T = config.create_with_context(context).map_err(without_value)?;
        // SAFETY: the subscription is dropped before the client.
        Ok(Self { _tokens: tokens.map(|tokens| unsafe { tokens.subscribe(inner.native()) }), inner })
    }
}

impl<T> Deref for Client<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> DerefMut for Client<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.inner
    }
}

pub trait Native {
    fn native(&self) -> *mut RDKafka;
}

impl<C: ConsumerContext> Native for BaseConsumer<C> {
    fn native(&self) -> *mut RDKafka {
        self.client().native_ptr()
    }
}

impl<C: ProducerContext> Native for ThreadedProducer<C> {
    fn native(&self) -> *mut RDKafka {
        self.client().native_ptr()
    }
}

impl Native for FutureProducer<Reporter> {
    fn native(&self) -> *mut RDKafka {
        self.client().native_ptr()
    }
}

impl Native for AdminClient<Reporter> {
    fn native(&self) -> *mut RDKafka {
        self.inner().native_ptr()
    }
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
pub fn without_value(error: KafkaError) -> UsageError {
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
