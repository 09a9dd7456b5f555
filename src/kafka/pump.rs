//! The loop that owns the consumer. It never waits for inference: everything that happens
//! elsewhere reaches it as a notice on one channel.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use aspectd_formats::Mapping;
use aspectd_formats::wire::Decoder;
use crossbeam_channel::{Receiver, unbounded};

use crate::client::close;
use crate::connection::Connection;
use crate::failure::{InDoubt, Permanent};
use crate::handler::Handler;
use crate::lag::{self, Lag};
use crate::ledger::{Ledger, Load, Partition};
use crate::meters::Watchers;
use crate::notice::Notice;
use crate::outlet::KafkaOutlet;
use crate::preflight::Destination;
use crate::processed::Processed;
use crate::processor::{Finisher, Processor};
use crate::settings::StreamSettings;
use crate::shares;
use crate::sink::Sink;
use crate::source::{Polled, Source};
use crate::writer::Writer;

const IDLE_TICK: Duration = Duration::from_millis(100);
const BUSY_TICK: Duration = Duration::from_millis(10);
/// A pause throws away what was read ahead, so a short wait for room is simply waited out.
const LONGEST_WITHOUT_POLL: Duration = Duration::from_secs(1);
const LONGEST_HANDOVER: Duration = Duration::from_secs(10);
const POSITION_INTERVAL: Duration = Duration::from_millis(500);
/// One empty poll may only mean that the library took an event for itself.
const EMPTY_POLLS: usize = 3;

struct Handover {
    partitions: Vec<Partition>,
    deadline: Instant,
}

pub struct Pump {
    settings: Arc<StreamSettings>,
    watchers: Watchers,
    notices: Receiver<Notice>,
    ledger: Ledger<Box<Processed>>,
    processor: Processor,
    writer: Writer,
    outlet: KafkaOutlet,
    handover: Option<Handover>,
    /// The pump ends once what it has written is settled, so that nothing is repeated, or else then.
    rejoin_by: Option<Instant>,
    last_poll: Instant,
    lag: Lag,
    /// The offset that should come next, once a partition has given a record.
    expected: BTreeMap<Partition, i64>,
    positions_due: Instant,
}

impl Pump {
    pub fn new(
        connection: &Arc<Connection>,
        destination: Destination,
        handler: Arc<dyn Handler>,
        watchers: Watchers,
    ) -> Result<Self> {
        let ((sender, notices), settings, now) = (unbounded(), connection.settings.clone(), Instant::now());
        let decoder = Decoder::new(Mapping(settings.input.clone()), connection.registry.clone());
        let finisher = Finisher {
            output: settings.output.clone(),
            encoder: Arc::new(destination.encoder),
            notices: sender.clone(),
        };
        let sink = Sink::new(
            connection.clone(),
            watchers.clone(),
            [destination.events, destination.dead_letters],
            sender.clone(),
        )?;
        let source = Source::new(connection, &settings.input.topics, sender)?;
        Ok(Self {
            notices,
            ledger: Ledger::new(),
            processor: Processor::start(decoder, handler, finisher, watchers.clone())?,
            writer: Writer::new(settings.kafka.transaction_interval(), now),
            outlet: KafkaOutlet::new(sink, source, connection.clone(), watchers.meters.clone()),
            handover: None,
            rejoin_by: None,
            last_poll: now,
            lag: Lag::start(connection, watchers.meters.clone())?,
            expected: BTreeMap::new(),
            positions_due: now,
            settings,
            watchers,
        })
    }

    pub fn expect_stale_requests(&mut self) {
        self.outlet.source.expect_stale_requests();
    }

    pub fn has_settled_any(&self) -> bool {
        self.writer.has_settled_any()
    }

    /// An open transaction is aborted before the group is left. The two close apart, so that a
    /// producer which hangs cannot keep the consumer in the group.
    pub fn close(self) -> Result<()> {
        let metrics = &self.watchers.meters;
        [&metrics.in_flight, &metrics.assigned_partitions, &metrics.paused].into_iter().for_each(|gauge| gauge.set(0));
        close(self.outlet.sink)?;
        close(self.outlet.source)
    }

    /// Returns once a stop has been asked for and every record in hand is delivered.
    pub fn run(&mut self) -> Result<()> {
        while !(self.watchers.shutdown.is_requested() && self.ledger.records() == 0) {
            ensure!(
                !self.watchers.shutdown.is_overdue(self.settings.kafka.drain_time()),
                "stopped with {} records undelivered; they will be read again",
                self.ledger.records()
            );
            self.take_notices()?;
            let now = Instant::now();
            let is_staying = self.rejoin_by.is_none() && !self.watchers.shutdown.is_requested();
            if is_staying && self.handover.is_none() && self.outlet.source.must_rejoin() {
                self.rejoin_by = Some(now + LONGEST_HANDOVER);
            }
            let is_leaving = self.handover.is_some() || self.rejoin_by.is_some();
            self.writer.advance(&mut self.ledger, &mut self.outlet, now, is_leaving)?;
            ensure!(!self.rejoin_by.is_some_and(|deadline| self.writer.is_idle() || now >= deadline), InDoubt);
            self.hand_over()?;
            self.read()?;
            self.publish_state()?;
        }
        Ok(())
    }

    fn take_notices(&mut self) -> Result<()> {
        let first = self.notices.recv_timeout(if self.ledger.records() == 0 { IDLE_TICK } else { BUSY_TICK });
        for notice in first.into_iter().chain(self.notices.try_iter()) {
            match notice {
                Notice::Readable => {}
                Notice::Processed(ticket, Ok(processed)) => self.ledger.complete(ticket, processed),
                Notice::Processed(_, Err(error)) => bail!(Permanent(format!("{error:#}"))),
                Notice::Delivered(write, error) => self.writer.report(&mut self.ledger, write, error),
            }
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        let kafka = &self.settings.kafka;
        self.ledger.records() >= kafka.max_in_flight_records.get()
            || self.ledger.bytes() >= kafka.max_in_flight_bytes.get()
    }

    fn keep_to_shares(&mut self) -> Result<()> {
        let StreamSettings { kafka, input, .. } = &*self.settings;
        if !self.settings.topics_share_room {
            return Ok(());
        }
        let room = Load { records: kafka.max_in_flight_records.get(), bytes: kafka.max_in_flight_bytes.get() };
        self.outlet.source.set_held(shares::to_hold(
            self.ledger.loads(),
            self.outlet.source.held(),
            room,
            input.topics.len(),
        ))
    }

    /// A paused consumer still polls, which keeps its place in the group.
    fn read(&mut self) -> Result<()> {
        if self.handover.is_some() {
            return Ok(());
        }
        self.keep_to_shares()?;
        let has_waited = self.outlet.source.is_paused() || self.last_poll.elapsed() > LONGEST_WITHOUT_POLL;
        self.outlet.source.set_paused(self.watchers.shutdown.is_requested() || (self.is_full() && has_waited))?;
        let mut empty_polls = 0;
        while empty_polls < EMPTY_POLLS
            && self.handover.is_none()
            && (self.outlet.source.is_paused() || !self.is_full())
        {
            self.last_poll = Instant::now();
            match self.outlet.source.poll()? {
                Some(polled) => self.accept(polled)?,
                None => empty_polls += 1,
            }
        }
        Ok(())
    }

    fn accept(&mut self, polled: Polled) -> Result<()> {
        match polled {
            Polled::Record(record) => {
                let partition = (record.source.topic.clone(), record.source.partition);
                if let Some(ticket) = self.ledger.receive(&partition, record.source.offset, record.size()) {
                    self.note_gap(partition, record.source.offset);
                    self.processor.submit(ticket, record, self.ledger.lease(ticket))?;
                    self.keep_to_shares()?;
                }
            }
            Polled::Assigned(partitions) => {
                self.note_rebalance("assigned", &partitions);
                self.outlet.sink.start()?;
                self.expected.retain(|partition, _| !partitions.contains(partition));
                partitions.into_iter().for_each(|partition| self.ledger.assign(partition));
            }
            Polled::Revoking { partitions, is_lost } => {
                self.note_rebalance(if is_lost { "lost" } else { "revoked" }, &partitions);
                self.handover = Some(Handover {
                    partitions,
                    deadline: Instant::now() + if is_lost { Duration::ZERO } else { LONGEST_HANDOVER },
                });
                self.hand_over()?;
            }
        }
        Ok(())
    }

    fn note_gap(&mut self, partition: Partition, offset: i64) {
        let expected = self.expected.insert(partition.clone(), offset + 1);
        // What follows the last record that was committed may be only its transaction's marker.
        let committed = || self.outlet.source.committed(&partition).filter(|committed| committed + 1 < offset);
        let expected = expected.or_else(|| (offset > 0).then(committed)?);
        if let Some(expected) = expected.filter(|&expected| expected < offset) {
            self.lag.suspect(partition, expected..offset);
        }
    }

    /// Gives revoked partitions up once all that was written for them is committed. Records that
    /// were not written yet are left to the next owner, so a handover repeats no event.
    fn hand_over(&mut self) -> Result<()> {
        let Some(handover) =
            self.handover.take_if(|handover| self.writer.is_idle() || Instant::now() >= handover.deadline)
        else {
            return Ok(());
        };
        self.writer.fence(&mut self.ledger, &mut self.outlet)?;
        handover.partitions.iter().for_each(|partition| self.ledger.revoke(partition));
        self.positions_due = Instant::now();
        self.outlet.source.give_up()
    }

    fn note_rebalance(&self, kind: &str, partitions: &[Partition]) {
        if !partitions.is_empty() {
            let names: Vec<_> = partitions.iter().map(|(topic, number)| format!("{topic}/{number}")).collect();
            tracing::info!("partitions {kind}: {}", names.join(" "));
            self.watchers.meters.rebalances.with_label_values(&[kind]).inc();
        }
    }

    fn publish_state(&mut self) -> Result<()> {
        if Instant::now() >= self.positions_due {
            let read = lag::offsets(&self.outlet.source.positions()?);
            // A position also steps over the markers of transactions.
            self.expected
                .iter_mut()
                .for_each(|(partition, next)| *next = read.get(partition).map_or(*next, |read| *read.max(next)));
            let position = |(partition, oldest): (&Partition, Option<i64>)| {
                (partition.clone(), oldest.or(read.get(partition).copied()))
            };
            self.lag.update(self.ledger.oldest().map(position).collect());
            self.positions_due = Instant::now() + POSITION_INTERVAL;
        }
        let metrics = &self.watchers.meters;
        metrics.in_flight.set(self.ledger.records() as i64);
        metrics.assigned_partitions.set(self.ledger.partitions() as i64);
        metrics.paused.set((self.outlet.source.is_paused() || !self.outlet.source.held().is_empty()).into());
        self.watchers.health.beat();
        Ok(())
    }
}
