//! Decides when the ledger's finished records are written, and their offsets committed behind them.
//! It is told the time, and does no I/O of its own.
//!
//! Every failure is met in one way: stop writing, wait for all reports, abort the transaction if
//! there is one, rewind the ledger, and write what is missing.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use aspectd_formats::Code;
use rdkafka::error::RDKafkaErrorCode as ErrorCode;

use crate::ledger::{Choice, Ledger, Partition, Ticket};

const PAUSE_AFTER_SETBACK: Duration = Duration::from_millis(300);
/// Under a backlog, a request for each event would cost the brokers more than it saves any review.
const LONGEST_GATHERING: Duration = Duration::from_millis(500);
const MAX_SETBACKS: u32 = 30;

/// Where the writer's decisions take effect.
pub trait Outlet {
    type Item;

    /// Says how many writes the item takes. After a failure it is asked again.
    fn prepare(&mut self, item: &mut Self::Item, is_first: bool) -> Result<usize>;
    fn send(&mut self, ticket: Ticket, item: &Self::Item, index: usize) -> Result<Sent>;
    /// The broker has refused this very item.
    fn replace_refused(&mut self, item: &mut Self::Item, code: Code, cause: &str) -> Result<()>;
    /// Fails if the outlet can no longer be used.
    fn check(&self) -> Result<()>;
    /// A failed write stops all after it, which keeps their order. This lets writes through again.
    fn reopen(&mut self) -> Result<()>;
    fn begin(&mut self) -> Result<()>;
    /// The inner error means that the transaction must be aborted, and may then be tried again.
    fn commit(&mut self, offsets: &[(Partition, i64)]) -> Result<Result<(), String>>;
    fn abort(&mut self) -> Result<()>;
    /// Commits offsets outside any transaction.
    fn store(&mut self, offsets: &[(Partition, i64)]) -> Result<()>;
    fn delivered(&mut self, items: Vec<Self::Item>);
}

pub enum Sent {
    /// `Writer::report` will be called for it.
    Queued,
    QueueFull,
    Refused(ErrorCode),
}

#[derive(Clone, Copy)]
enum Transaction {
    /// At-least-once has none.
    Never,
    Closed {
        interval: Duration,
    },
    Open {
        interval: Duration,
        due: Instant,
    },
}

impl Transaction {
    fn is_open(self) -> bool {
        matches!(self, Self::Open { .. })
    }

    fn close(&mut self) {
        if let Self::Open { interval, .. } = *self {
            *self = Self::Closed { interval };
        }
    }
}

pub struct Writer {
    transaction: Transaction,
    /// Released writes that the producer has not taken yet.
    outbox: VecDeque<(Ticket, usize)>,
    unreported: usize,
    failure: Option<(Ticket, ErrorCode)>,
    /// The broker refuses a whole batch for one record. To find it, the records of this
    /// ticket's partition go alone, up to and including this one.
    isolating: Option<Ticket>,
    setbacks: u32,
    resume_at: Instant,
    gathering_since: Instant,
    has_settled_any: bool,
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
    pub fn new(transaction_interval: Option<Duration>, now: Instant) -> Self {
        Self {
            transaction: transaction_interval.map_or(Transaction::Never, |interval| Transaction::Closed { interval }),
            outbox: VecDeque::new(),
            unreported: 0,
            failure: None,
            isolating: None,
            setbacks: 0,
            resume_at: now,
            gathering_since: now,
            has_settled_any: false,
        }
    }

    pub fn has_settled_any(&self) -> bool {
        self.has_settled_any
    }

    /// Whether everything released has been committed, or taken back.
    pub fn is_idle(&self) -> bool {
        self.is_quiet() && !self.transaction.is_open() && self.failure.is_none()
    }

    fn is_quiet(&self) -> bool {
        self.outbox.is_empty() && self.unreported == 0
    }

    pub fn report<T>(&mut self, ledger: &mut Ledger<T>, (ticket, write): (Ticket, usize), error: Option<ErrorCode>) {
        self.unreported -= 1;
        match error {
            None => ledger.acknowledge(ticket, write),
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
    pub fn advance<O: Outlet>(
        &mut self,
        ledger: &mut Ledger<O::Item>,
        outlet: &mut O,
        now: Instant,
        is_winding_up: bool,
    ) -> Result<()> {
        let is_due = is_winding_up
            || self.isolating.is_some()
            || matches!(self.transaction, Transaction::Open { due, .. } if now >= due);
        if matches!(self.transaction, Transaction::Never) {
            self.store_offsets(ledger, outlet)?;
        }
        if self.failure.is_some() {
            outlet.check()?;
        }
        if self.is_quiet() {
            if let Some(failure) = self.failure.take() {
                self.recover(ledger, outlet, failure, now)?;
            } else if is_due && self.transaction.is_open() {
                self.commit(ledger, outlet, now)?;
            }
        }
        self.isolating = self.isolating.filter(|&last| ledger.result(last).is_some());
        // Reports from an aborted transaction must not be taken for those of the next.
        let is_between_transactions = matches!(self.transaction, Transaction::Closed { .. });
        let may_release = if is_due || is_between_transactions { self.is_idle() } else { self.failure.is_none() };
        if may_release && !is_winding_up && now >= self.resume_at {
            self.release(ledger, outlet, now)?;
        }
        self.send(ledger, outlet)
    }

    fn release<O: Outlet>(&mut self, ledger: &mut Ledger<O::Item>, outlet: &mut O, now: Instant) -> Result<()> {
        let choice = match self.isolating {
            Some(ticket) => Choice::NextBeside(ticket),
            None if now - self.gathering_since < LONGEST_GATHERING => Choice::Gathered,
            None => {
                self.gathering_since = now;
                Choice::All
            }
        };
        ledger.release(choice, |ticket, item, is_first, written| {
            // What an aborted transaction wrote is gone.
            if !matches!(self.transaction, Transaction::Never) {
                written.clear();
            }
            let writes = outlet.prepare(item, is_first)?;
            self.outbox.extend((0..writes).filter(|index| !written.contains(index)).map(|index| (ticket, index)));
            anyhow::Ok(writes)
        })?;
        if let Transaction::Closed { interval } = self.transaction
            && ledger.released() > 0
        {
            outlet.begin()?;
            self.transaction = Transaction::Open { interval, due: now + interval };
        }
        Ok(())
    }

    fn send<O: Outlet>(&mut self, ledger: &mut Ledger<O::Item>, outlet: &mut O) -> Result<()> {
        while let Some(&(ticket, index)) =
            self.outbox.front().filter(|_| self.isolating.is_none() || self.unreported == 0)
        {
            match ledger.result(ticket).map(|item| outlet.send(ticket, item, index)).transpose()? {
                Some(Sent::Queued) => self.unreported += 1,
                Some(Sent::QueueFull) => break,
                Some(Sent::Refused(error)) => self.note_failure(ticket, error),
                None => {}
            }
            self.outbox.pop_front();
        }
        Ok(())
    }

    fn store_offsets<O: Outlet>(&mut self, ledger: &mut Ledger<O::Item>, outlet: &mut O) -> Result<()> {
        let offsets = ledger.committable();
        if !offsets.is_empty() {
            outlet.store(&offsets)?;
            self.settle(ledger, outlet);
        }
        Ok(())
    }

    fn commit<O: Outlet>(&mut self, ledger: &mut Ledger<O::Item>, outlet: &mut O, now: Instant) -> Result<()> {
        if let Err(reason) = outlet.commit(&ledger.committable())? {
            self.take_back(ledger, outlet)?;
            return self.count_setback(&reason, now);
        }
        self.transaction.close();
        self.settle(ledger, outlet);
        Ok(())
    }

    fn recover<O: Outlet>(
        &mut self,
        ledger: &mut Ledger<O::Item>,
        outlet: &mut O,
        (ticket, error): (Ticket, ErrorCode),
        now: Instant,
    ) -> Result<()> {
        outlet.reopen()?;
        let last_suspect = ledger.last_released_beside(ticket);
        self.take_back(ledger, outlet)?;
        let Some(code) = blames_record(error) else { return self.count_setback(&error.to_string(), now) };
        if self.isolating.is_none() {
            self.isolating = last_suspect;
        } else if let Some(item) = ledger.result_to_replace(ticket) {
            self.isolating = Some(ticket);
            outlet.replace_refused(item, code, &format!("the broker refused it: {error}"))?;
        }
        Ok(())
    }

    /// Partitions are about to go with their writes unfinished. A transaction must not outlive
    /// them, or it would commit their events without their offsets.
    pub fn fence<O: Outlet>(&mut self, ledger: &mut Ledger<O::Item>, outlet: &mut O) -> Result<()> {
        if !self.transaction.is_open() {
            return Ok(());
        }
        self.outbox.clear();
        self.take_back(ledger, outlet)
    }

    fn take_back<O: Outlet>(&mut self, ledger: &mut Ledger<O::Item>, outlet: &mut O) -> Result<()> {
        if self.transaction.is_open() {
            self.transaction.close();
            outlet.abort()?;
        }
        ledger.rewind();
        Ok(())
    }

    fn count_setback(&mut self, reason: &str, now: Instant) -> Result<()> {
        self.setbacks += 1;
        ensure!(self.setbacks < MAX_SETBACKS, "writing keeps failing: {reason}");
        tracing::warn!("a write failed, and will be tried again: {reason}");
        self.resume_at = now + PAUSE_AFTER_SETBACK;
        Ok(())
    }

    fn settle<O: Outlet>(&mut self, ledger: &mut Ledger<O::Item>, outlet: &mut O) {
        outlet.delivered(ledger.settle());
        self.setbacks = 0;
        self.has_settled_any = true;
    }
}
