//! What the stream tells of itself, and to whom.

use std::sync::Arc;

use aspectd_formats::Code;
use aspectd_system::metrics::{Metrics, Stages};
use aspectd_system::{Health, Shutdown};
use prometheus::{Histogram, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Result, exponential_buckets};

/// The stream's ties to the rest of the process.
#[derive(Clone)]
pub struct Watchers {
    pub meters: Arc<Meters>,
    pub health: Arc<Health>,
    pub shutdown: Shutdown,
}

pub struct Meters {
    pub(crate) decoding: Histogram,
    pub(crate) delivering: Histogram,
    pub(crate) dead_letters: IntCounterVec,
    pub(crate) tombstones: IntCounter,
    pub(crate) expired: IntCounter,
    pub(crate) rebalances: IntCounterVec,
    pub(crate) transactions: IntCounterVec,
    pub(crate) reconnections: IntCounter,
    pub(crate) in_flight: IntGauge,
    pub(crate) assigned_partitions: IntGauge,
    pub(crate) paused: IntGauge,
    pub(crate) lag: IntGaugeVec,
    pub(crate) end_to_end: Histogram,
}

impl Meters {
    pub fn new(add: &Metrics, stages: &Stages) -> Result<Self> {
        Ok(Self {
            decoding: stages.named("decode"),
            delivering: stages.named("deliver"),
            dead_letters: add.counter_by(
                "aspectd_dead_letters_total",
                "Dead letters delivered.",
                "code",
                Code::NAMES,
            )?,
            tombstones: add.counter("aspectd_tombstones_total", "Tombstones passed on.")?,
            expired: add
                .counter("aspectd_expired_records_total", "Records that were deleted before they were read.")?,
            rebalances: add.counter_by(
                "aspectd_rebalances_total",
                "Changes of this replica's partitions.",
                "kind",
                &["assigned", "revoked", "lost"],
            )?,
            transactions: add.counter_by(
                "aspectd_transactions_total",
                "Kafka transactions ended.",
                "outcome",
                &["committed", "aborted"],
            )?,
            reconnections: add.counter("aspectd_reconnections_total", "Times the Kafka clients were replaced.")?,
            in_flight: add.gauge("aspectd_in_flight_records", "Records read and not yet delivered.")?,
            assigned_partitions: add.gauge("aspectd_assigned_partitions", "Partitions that this replica reads.")?,
            paused: add.gauge("aspectd_paused", "1 while reading is paused for want of room.")?,
            lag: add.gauges("aspectd_consumer_lag_records", "Records not yet delivered.", &["topic", "partition"])?,
            end_to_end: add.histogram(
                "aspectd_end_to_end_seconds",
                "From a review's Kafka timestamp to the delivery of its event.",
                exponential_buckets(0.005, 2.0, 20)?,
            )?,
        })
    }
}
