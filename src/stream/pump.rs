//! The loop that owns the consumer. It never waits for inference: everything that happens
//! elsewhere reaches it as a notice on one channel.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use crossbeam_channel::{Receiver, unbounded};
use rdkafka::error::RDKafkaErrorCode;

use super::lag::{self, Lag};
use super::ledger::{Ledger, Partition, Ticket};
use super::preflight::Destination;
use super::processed::Processed;
use super::processor::{Finisher, Processor};
use super::shares::{self, Load};
use super::sink::Sink;
use super::source::{Polled, Source};
use super::writer::{Records, Writer};
use super::{Connection, Permanent};
use crate::config::Settings;
use crate::daemon::Daemon;
use crate::engine::Router;
use crate::format::Mapping;
use crate::format::wire::Decoder;

const IDLE_TICK: Duration = Duration::from_millis(100);
const BUSY_TICK: Duration = Duration::from_millis(10);
/// A pause throws away what was read ahead, so a short wait for room is simply waited out.
const LONGEST_WITHOUT_POLL: Duration = Duration::from_secs(1);
const LONGEST_HANDOVER: Duration = Duration::from_secs(10);
const POSITION_INTERVAL: Duration = Duration::from_millis(500);
/// One empty poll may only mean that the library took an event for itself.
const EMPTY_POLLS: usize = 3;

pub enum Notice {
    Readable,
    /// An error is the device's or the encoder's, never the record's.
    Processed(Ticket, Result<Box<Processed>>),
    Delivered(Ticket, Option<RDKafkaErrorCode>),
}

struct Handover {
    partitions: Vec<Partition>,
    deadline: Instant,
}

pub struct Pump {
    daemon: Arc<Daemon>,
    notices: Receiver<Notice>,
    ledger: Records,
    processor: Processor,
    writer: Writer,
    source: Source,
    handover: Option<Handover>,
    last_poll: Instant,
    lag: Lag,
    positions_due: Instant,
}

impl Pump {
    pub fn new(daemon: Arc<Daemon>, connection: &Connection, destination: Destination, router: Router) -> Result<Self> {
        let (sender, notices) = unbounded();
        let input = &daemon.settings.input;
        let decoder = Decoder::new(Mapping(input.clone()), connection.registry.clone());
        let finisher = Finisher { daemon: daemon.clone(), encoder: destination.encoder, notices: sender.clone() };
        let sink =
            Sink::new(daemon.clone(), connection, [destination.events, destination.dead_letters], sender.clone())?;
        Ok(Self {
            notices,
            ledger: Ledger::new(),
            processor: Processor::start(decoder, router, finisher)?,
            writer: Writer::new(daemon.clone(), sink),
            source: Source::new(connection, &input.topics, sender)?,
            handover: None,
            last_poll: Instant::now(),
            lag: Lag::start(connection, daemon.metrics.lag.clone())?,
            positions_due: Instant::now(),
            daemon,
        })
    }

    pub fn has_settled_any(&self) -> bool {
        self.writer.has_settled_any
    }

    /// An open transaction is aborted before the group is left. The two close apart, so that a
    /// producer which hangs cannot keep the consumer in the group.
    pub fn close(self) -> Result<()> {
        let metrics = &self.daemon.metrics;
        [&metrics.in_flight, &metrics.assigned_partitions, &metrics.paused].into_iter().for_each(|gauge| gauge.set(0));
        super::close(self.writer)?;
        super::close(self.source)
    }

    /// Returns once a stop has been asked for and every record in hand is delivered.
    pub fn run(&mut self) -> Result<()> {
        self.writer.start()?;
        while !(self.daemon.is_stopping() && self.ledger.records() == 0) {
            ensure!(
                !self.daemon.is_out_of_time(),
                "stopped with {} records undelivered; they will be read again",
                self.ledger.records()
            );
            self.take_notices()?;
            self.writer.advance(&mut self.ledger, &self.source, self.handover.is_some())?;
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
                Notice::Delivered(ticket, error) => self.writer.report(&mut self.ledger, ticket, error),
            }
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        let kafka = &self.daemon.settings.kafka;
        self.ledger.records() >= kafka.max_in_flight_records.get()
            || self.ledger.bytes() >= kafka.max_in_flight_bytes.get()
    }

    fn keep_to_shares(&mut self) -> Result<()> {
        let Settings { kafka, input, .. } = &self.daemon.settings;
        if !self.daemon.settings.topics_share_room() {
            return Ok(());
        }
        let room = Load { records: kafka.max_in_flight_records.get(), bytes: kafka.max_in_flight_bytes.get() };
        self.source.set_held(shares::to_hold(self.ledger.loads(), self.source.held(), room, input.topics.len()))
    }

    /// A paused consumer still polls, which keeps its place in the group.
    fn read(&mut self) -> Result<()> {
        if self.handover.is_some() {
            return Ok(());
        }
        self.keep_to_shares()?;
        let has_waited = self.source.is_paused() || self.last_poll.elapsed() > LONGEST_WITHOUT_POLL;
        self.source.set_paused(self.daemon.is_stopping() || (self.is_full() && has_waited))?;
        let mut empty_polls = 0;
        while empty_polls < EMPTY_POLLS && self.handover.is_none() && (self.source.is_paused() || !self.is_full()) {
            self.last_poll = Instant::now();
            match self.source.poll()? {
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
                    self.processor.submit(ticket, record)?;
                    self.keep_to_shares()?;
                }
            }
            Polled::Assigned(partitions) => {
                self.note_rebalance("assigned", &partitions);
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

    /// Gives revoked partitions up once all that was written for them is committed. Records that
    /// were not written yet are left to the next owner, so a handover repeats no event.
    fn hand_over(&mut self) -> Result<()> {
        let Some(handover) =
            self.handover.take_if(|handover| self.writer.is_idle() || Instant::now() >= handover.deadline)
        else {
            return Ok(());
        };
        self.writer.fence(&mut self.ledger)?;
        handover.partitions.iter().for_each(|partition| self.ledger.revoke(partition));
        self.positions_due = Instant::now();
        self.source.give_up()
    }

    fn note_rebalance(&self, kind: &str, partitions: &[Partition]) {
        if !partitions.is_empty() {
            let names: Vec<_> = partitions.iter().map(|(topic, number)| format!("{topic}/{number}")).collect();
            tracing::info!("partitions {kind}: {}", names.join(" "));
            self.daemon.metrics.rebalances.with_label_values(&[kind]).inc();
        }
    }

    fn publish_state(&mut self) -> Result<()> {
        if Instant::now() >= self.positions_due {
            let read = lag::offsets(&self.source.positions()?);
            let position = |(partition, oldest): (&Partition, Option<i64>)| {
                (partition.clone(), oldest.or(read.get(partition).copied()))
            };
            self.lag.update(self.ledger.oldest().map(position).collect());
            self.positions_due = Instant::now() + POSITION_INTERVAL;
        }
        let metrics = &self.daemon.metrics;
        metrics.in_flight.set(self.ledger.records() as i64);
        metrics.assigned_partitions.set(self.ledger.partitions() as i64);
        metrics.paused.set((self.source.is_paused() || !self.source.held().is_empty()).into());
        self.daemon.health.beat();
        Ok(())
    }
}
