//! Writes the ledger's finished records in order, and commits their offsets behind them.
//!
//! Every failure is met in one way: stop writing, wait for all reports, abort the transaction if
//! there is one, rewind the ledger, and write again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rdkafka::error::RDKafkaErrorCode as ErrorCode;

use super::Permanent;
use super::breaker::Breaker;
use super::ledger::{Choice, Ledger, Ticket};
use super::processed::{Fate, Processed, header};
use super::sink::{Sent, Sink};
use super::source::{Source, offset_list};
use crate::config::Delivery;
use crate::daemon::Daemon;
use crate::engine::Stage;
use crate::format::Code;

const PAUSE_AFTER_SETBACK: Duration = Duration::from_millis(300);
/// Under a backlog, a request for each event would cost the brokers more than it saves any review.
const LONGEST_GATHERING: Duration = Duration::from_millis(500);
const MAX_SETBACKS: u32 = 30;

pub type Records = Ledger<Box<Processed>>;

pub struct Writer {
    daemon: Arc<Daemon>,
    sink: Sink,
    breaker: Breaker,
    /// Released writes that the producer has not taken yet.
    outbox: VecDeque<(Ticket, usize)>,
    unreported: usize,
    transaction_began: Option<Instant>,
    failure: Option<(Ticket, ErrorCode)>,
    /// The broker refuses a whole batch for one record. To find it, the records of this
    /// ticket's partition go alone, up to and including this one.
    isolating: Option<Ticket>,
    setbacks: u32,
    resume_at: Instant,
    gathering_since: Instant,
    pub has_settled_any: bool,
}

/// The dead letter's code, if the broker objects to what was sent and not to the moment.
fn blames_record(error: ErrorCode) -> Option<Code> {
    match error {
        ErrorCode::MessageSizeTooLarge | ErrorCode::MessageBatchTooLarge => Some(Code::EventTooLarge),
        ErrorCode::InvalidRecord => Some(Code::EventRejected),
        _ => None,
    }
}

impl Writer {
    pub fn new(daemon: Arc<Daemon>, sink: Sink) -> Self {
        let input = &daemon.settings.input;
        Self {
            breaker: Breaker::new(input.failure_window.get(), input.max_failure_share),
            daemon,
            sink,
            outbox: VecDeque::new(),
            unreported: 0,
            transaction_began: None,
            failure: None,
            isolating: None,
            setbacks: 0,
            resume_at: Instant::now(),
            gathering_since: Instant::now(),
            has_settled_any: false,
        }
    }

    fn is_transactional(&self) -> bool {
        self.daemon.settings.kafka.delivery == Delivery::ExactlyOnce
    }

    pub fn start(&self) -> Result<()> {
        if self.is_transactional() { self.sink.init_transactions() } else { Ok(()) }
    }

    /// Whether everything released has been committed, or taken back.
    pub fn is_idle(&self) -> bool {
        self.is_quiet() && self.transaction_began.is_none() && self.failure.is_none()
    }

    fn is_quiet(&self) -> bool {
        self.outbox.is_empty() && self.unreported == 0
    }

    pub fn report(&mut self, ledger: &mut Records, ticket: Ticket, error: Option<ErrorCode>) {
        self.unreported -= 1;
        match error {
            None => ledger.acknowledge(ticket),
            Some(error) => self.note_failure(ticket, error),
        }
    }

    fn note_failure(&mut self, ticket: Ticket, error: ErrorCode) {
        self.outbox.clear();
        if self.failure.is_none_or(|(_, earlier)| blames_record(earlier).is_none() && blames_record(error).is_some()) {
            self.failure = Some((ticket, error));
        }
    }

    /// Does all that can be done now. While `is_winding_up`, it starts nothing new.
    pub fn advance(&mut self, ledger: &mut Records, source: &Source, is_winding_up: bool) -> Result<()> {
        let interval = Duration::from_millis(self.daemon.settings.kafka.transaction_interval_ms.into());
        let is_due = is_winding_up
            || self.isolating.is_some()
            || self.transaction_began.is_some_and(|began| began.elapsed() >= interval);
        if !self.is_transactional() {
            self.store_offsets(ledger, source)?;
        }
        if self.is_quiet() {
            if let Some((ticket, error)) = self.failure.take() {
                self.recover(ledger, ticket, error)?;
            } else if is_due && self.transaction_began.is_some() {
                self.commit_transaction(ledger, source)?;
            }
        }
        self.isolating = self.isolating.filter(|&last| ledger.result(last).is_some());
        // Reports from an aborted transaction must not be taken for those of the next.
        let is_between_transactions = self.is_transactional() && self.transaction_began.is_none();
        let may_release = if is_due || is_between_transactions { self.is_idle() } else { self.failure.is_none() };
        if may_release && !is_winding_up && Instant::now() >= self.resume_at {
            self.release(ledger)?;
        }
        self.send(ledger)
    }

    fn release(&mut self, ledger: &mut Records) -> Result<()> {
        let choice = match self.isolating {
            Some(ticket) => Choice::NextBeside(ticket),
            None if self.gathering_since.elapsed() < LONGEST_GATHERING => Choice::Gathered,
            None => {
                self.gathering_since = Instant::now();
                Choice::All
            }
        };
        let input = &self.daemon.settings.input;
        ledger.release(choice, |ticket, processed, is_first| {
            self.sink.make_fit(processed)?;
            // Replayed letters arrive together, and say nothing of the topic if they fail again.
            if is_first && processed.record.header(header::REPLAYED).is_none() {
                self.breaker.count(processed.failure().is_some());
            }
            if let (Some(failures), Some(last)) = (self.breaker.tripped(), processed.failure()) {
                let source = &processed.record.source;
                bail!(Permanent(format!(
                    "{failures} of the last {} records failed, so aspectd stops rather than divert the whole topic. The last, at offset {} \
                     of {} partition {}, was {}: {last}. Mend the settings, or set input.max_failure_share = 1 to let such records through",
                    input.failure_window, source.offset, source.topic, source.partition, last.code.name(),
                )));
            }
            self.outbox.extend((0..processed.values.len()).map(|index| (ticket, index)));
            Ok(processed.values.len())
        })?;
        if self.is_transactional() && self.transaction_began.is_none() && ledger.released() > 0 {
            self.sink.begin()?;
            self.transaction_began = Some(Instant::now());
        }
        Ok(())
    }

    fn send(&mut self, ledger: &mut Records) -> Result<()> {
        while let Some(&(ticket, index)) =
            self.outbox.front().filter(|_| self.isolating.is_none() || self.unreported == 0)
        {
            match ledger.result(ticket).map(|processed| self.sink.send(ticket, processed, index)).transpose()? {
                Some(Sent::Queued) => self.unreported += 1,
                Some(Sent::QueueFull) => break,
                Some(Sent::Refused(error)) => self.note_failure(ticket, error),
                None => {}
            }
            self.outbox.pop_front();
        }
        Ok(())
    }

    fn store_offsets(&mut self, ledger: &mut Records, source: &Source) -> Result<()> {
        let offsets = ledger.committable();
        if !offsets.is_empty() {
            source.store(&offsets)?;
            self.settle(ledger);
        }
        Ok(())
    }

    fn commit_transaction(&mut self, ledger: &mut Records, source: &Source) -> Result<()> {
        if let Err(reason) = self.sink.commit(offset_list(&ledger.committable())?, source.group_metadata()?)? {
            self.take_back(ledger)?;
            return self.count_setback(&reason);
        }
        self.transaction_began = None;
        self.daemon.metrics.transactions.with_label_values(&["committed"]).inc();
        self.settle(ledger);
        Ok(())
    }

    fn recover(&mut self, ledger: &mut Records, ticket: Ticket, error: ErrorCode) -> Result<()> {
        self.sink.check()?;
        let last_suspect = ledger.last_released_beside(ticket);
        self.take_back(ledger)?;
        let Some(code) = blames_record(error) else { return self.count_setback(&error.to_string()) };
        if self.isolating.is_none() {
            self.isolating = last_suspect;
        } else if let Some(processed) = ledger.result(ticket) {
            self.isolating = Some(ticket);
            if processed.failure().is_none() {
                self.breaker.amend();
            }
            self.sink.fall_back(processed, code, &format!("the broker refused it: {error}"))?;
        }
        Ok(())
    }

    /// Partitions are about to go with their writes unfinished. A transaction must not outlive
    /// them, or it would commit their events without their offsets.
    pub fn fence(&mut self, ledger: &mut Records) -> Result<()> {
        if self.transaction_began.is_none() {
            return Ok(());
        }
        self.outbox.clear();
        self.take_back(ledger)?;
        Ok(())
    }

    fn take_back(&mut self, ledger: &mut Records) -> Result<()> {
        if self.transaction_began.take().is_some() {
            self.sink.abort()?;
            self.daemon.metrics.transactions.with_label_values(&["aborted"]).inc();
        }
        ledger.rewind();
        Ok(())
    }

    fn count_setback(&mut self, reason: &str) -> Result<()> {
        self.setbacks += 1;
        ensure!(self.setbacks < MAX_SETBACKS, "writing keeps failing: {reason}");
        tracing::warn!("a write failed, and will be tried again: {reason}");
        self.resume_at = Instant::now() + PAUSE_AFTER_SETBACK;
        Ok(())
    }

    fn settle(&mut self, ledger: &mut Records) {
        let (metrics, now) = (&self.daemon.metrics, jiff::Timestamp::now().as_millisecond());
        for processed in ledger.settle() {
            match processed.fate {
                Fate::Analysed { digest, at } => {
                    metrics.engine.stage(Stage::Deliver).observe(at.elapsed().as_secs_f64());
                    if let Some(produced) = processed.record.epoch_millis {
                        metrics.end_to_end.observe(now.saturating_sub(produced).max(0) as f64 / 1000.0);
                    }
                    metrics.content.count(&digest);
                    if self.daemon.settings.http.api {
                        self.daemon.insights.add(digest, processed.key.as_deref());
                    }
                }
                Fate::Tombstone => {
                    metrics.tombstones.inc();
                    self.daemon.insights.forget(processed.key.as_deref());
                }
                Fate::DeadLetter { reason, .. } => {
                    let source = &processed.record.source;
                    tracing::warn!(
                        topic = source.topic,
                        source.partition,
                        source.offset,
                        code = reason.code.name(),
                        "dead letter: {reason}"
                    );
                    metrics.dead_letters.with_label_values(&[reason.code.name()]).inc();
                }
            }
        }
        self.setbacks = 0;
        self.has_settled_any = true;
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.transaction_began.is_some() {
            self.sink.abandon();
        }
    }
}
