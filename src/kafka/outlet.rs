//! Carries out the writer's decisions on Kafka, and counts what was delivered.

use std::sync::Arc;

use anyhow::{Result, bail};
use aspectd_formats::Code;

use crate::breaker::Breaker;
use crate::connection::Connection;
use crate::failure::Permanent;
use crate::ledger::{Partition, Ticket};
use crate::meters::Meters;
use crate::processed::{Fate, Processed, header};
use crate::sink::Sink;
use crate::source::{Source, offset_list};
use crate::survey::has_readable_stretch;
use crate::writer::{Outlet, Sent};

pub struct KafkaOutlet {
    pub sink: Sink,
    pub source: Source,
    breaker: Breaker,
    connection: Arc<Connection>,
    meters: Arc<Meters>,
}

impl KafkaOutlet {
    pub fn new(sink: Sink, source: Source, connection: Arc<Connection>, meters: Arc<Meters>) -> Self {
        let input = &connection.settings.input;
        Self {
            sink,
            source,
            breaker: Breaker::new(input.failure_window.get(), input.max_failure_share),
            connection,
            meters,
        }
    }
}

impl Outlet for KafkaOutlet {
    type Item = Box<Processed>;

    fn prepare(&mut self, processed: &mut Self::Item, is_first: bool) -> Result<usize> {
        if is_first {
            self.sink.make_fit(processed)?;
        }
        // Replayed letters arrive together, and say nothing of the topic if they fail again.
        if is_first && processed.record.header(header::REPLAYED).is_none() {
            self.breaker.count(processed.failure().is_some());
        }
        if let (Some(failures), Some(last)) = (self.breaker.tripped(), processed.failure()) {
            let source = &processed.record.source;
            if last.code.is_of_reading() && self.breaker.has_worked {
                return Ok(processed.values.count());
            }
            if last.code.is_of_reading() && has_readable_stretch(&self.connection, &source.topic)? {
                tracing::warn!(
                    "{failures} of the last {} records failed, but others in {} can be read, so these become dead letters",
                    self.breaker.window,
                    source.topic
                );
                self.breaker.has_worked = true;
                return Ok(processed.values.count());
            }
            bail!(Permanent(format!(
                "{failures} of the last {} records failed, so aspectd stops rather than divert the whole topic. The last, at offset {} \
                 of {} partition {}, was {}: {last}. Mend the settings, or set input.max_failure_share = 1 to let such records through",
                self.breaker.window,
                source.offset,
                source.topic,
                source.partition,
                last.code.name(),
            )));
        }
        Ok(processed.values.count())
    }

    fn send(&mut self, ticket: Ticket, processed: &Self::Item, index: usize) -> Result<Sent> {
        self.sink.send(ticket, processed, index)
    }

    fn replace_refused(&mut self, processed: &mut Self::Item, code: Code, cause: &str) -> Result<()> {
        if processed.failure().is_none() {
            self.breaker.amend();
        }
        self.sink.replace_refused(processed, code, cause)
    }

    fn check(&self) -> Result<()> {
        self.sink.check()
    }

    fn reopen(&mut self) -> Result<()> {
        self.sink.reopen()
    }

    fn begin(&mut self) -> Result<()> {
        self.sink.begin()
    }

    fn commit(&mut self, offsets: &[(Partition, i64)]) -> Result<Result<(), String>> {
        let outcome = self.sink.commit(offset_list(offsets)?, self.source.group_metadata()?)?;
        self.meters.transactions.with_label_values(&["committed"]).inc_by(outcome.is_ok().into());
        Ok(outcome)
    }

    fn abort(&mut self) -> Result<()> {
        self.sink.abort()?;
        self.meters.transactions.with_label_values(&["aborted"]).inc();
        Ok(())
    }

    fn store(&mut self, offsets: &[(Partition, i64)]) -> Result<()> {
        self.source.store(offsets)
    }

    fn delivered(&mut self, records: Vec<Self::Item>) {
        let now = jiff::Timestamp::now().as_millisecond();
        for processed in records {
            match processed.fate {
                Fate::Analysed { on_delivery, at } => {
                    self.meters.delivering.observe(at.elapsed().as_secs_f64());
                    if let Some(produced) = processed.record.epoch_millis {
                        self.meters.end_to_end.observe(now.saturating_sub(produced).max(0) as f64 / 1000.0);
                    }
                    self.breaker.confirm();
                    on_delivery();
                }
                Fate::Tombstone => self.meters.tombstones.inc(),
                Fate::DeadLetter { reason, .. } => {
                    let source = &processed.record.source;
                    tracing::warn!(
                        topic = source.topic,
                        source.partition,
                        source.offset,
                        code = reason.code.name(),
                        "dead letter: {reason}"
                    );
                    self.meters.dead_letters.with_label_values(&[reason.code.name()]).inc();
                }
            }
        }
    }
}
