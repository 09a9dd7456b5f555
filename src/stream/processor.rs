//! Decodes records and hands them to the engine. It has its own thread, since it may have to
//! wait for the schema registry and the consumer must not.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Sender, unbounded};

use super::ledger::Ticket;
use super::processed::Processed;
use super::pump::Notice;
use super::record::Record;
use crate::daemon::Daemon;
use crate::engine::{EngineError, Outcome, Router, Stage};
use crate::format::wire::{Decoder, Encoder};
use crate::format::{BadRecord, Code, from_epoch_millis};
use crate::insights::{Digest, Quote};
use crate::review::{Origin, Review, ReviewEvent};
use crate::threads;

/// Each aspect's event repeats `meta`, so one record could otherwise fill the memory.
const MAX_BYTES_OF_ONE_REVIEW: usize = 16 << 20;

/// Dropping this ends the thread. The pump's limit on records in flight bounds the channel.
pub struct Processor {
    records: Arc<Sender<(Ticket, Record)>>,
}

pub struct Finisher {
    pub daemon: Arc<Daemon>,
    pub encoder: Encoder,
    pub notices: Sender<Notice>,
}

impl Processor {
    pub fn start(mut decoder: Decoder, router: Router, finisher: Finisher) -> Result<Self> {
        let (sender, records) = unbounded();
        let processor = Self { records: Arc::new(sender) };
        let (owner, finisher) = (Arc::downgrade(&processor.records), Arc::new(finisher));
        threads::spawn("decode", move || {
            let timer = finisher.daemon.metrics.engine.stage(Stage::Decode);
            for (ticket, record) in records {
                let decoded = |value| timer.observe_closure_duration(|| decode(&mut decoder, value, &owner));
                let processed = match record.value.as_deref().map(decoded) {
                    None if record.key.is_some() => Processed::tombstone(record, &finisher.daemon.settings.output),
                    None => Processed::dead_letter(
                        record,
                        Code::MissingText.because("the record has neither a key nor a value"),
                    ),
                    Some(None) => return,
                    Some(Some(Err(reason))) => Processed::dead_letter(record, reason),
                    Some(Some(Ok(mut review))) => {
                        let finisher = finisher.clone();
                        let intake = router.choose(Some(&record.source.topic), &mut review);
                        intake.submit(review, move |outcome| finisher.notify(ticket, finisher.finish(record, outcome)));
                        continue;
                    }
                };
                finisher.notify(ticket, Ok(processed));
            }
        })?;
        Ok(processor)
    }

    pub fn submit(&self, ticket: Ticket, record: Record) -> Result<()> {
        self.records.send((ticket, record)).map_err(|_| anyhow::anyhow!("the decoding thread has ended"))
    }
}

/// Outlasts any outage of the registry. `None` means that nobody waits for the answer any more.
fn decode<T>(decoder: &mut Decoder, value: &[u8], owner: &Weak<T>) -> Option<Result<Review, BadRecord>> {
    let mut pause = Duration::from_millis(250);
    while owner.strong_count() > 0 {
        match decoder.decode(value) {
            Ok(decoded) => return Some(decoded),
            Err(error) => tracing::warn!("waiting: {error}"),
        }
        thread::sleep(pause);
        pause = Duration::from_secs(5).min(pause * 2);
    }
    None
}

impl Finisher {
    fn finish(&self, record: Record, outcome: Outcome) -> Result<Processed> {
        let (mut review, analysis) = match outcome {
            Ok(analysed) => analysed,
            Err(EngineError::Review(cause)) => {
                return Ok(Processed::dead_letter(record, Code::AnalysisFailed.because(cause)));
            }
            Err(device) => return Err(device.into()),
        };
        let key_as_text = |key: &[u8]| str::from_utf8(key).map_or_else(|_| hex::encode(key), str::to_owned);
        review.id = review.id.or_else(|| record.key.as_deref().map(key_as_text));
        review.timestamp = review.timestamp.or_else(|| from_epoch_millis(record.epoch_millis?));
        let output = &self.daemon.settings.output;
        let origin = Origin::kafka(record.source.clone(), record.value.as_deref().unwrap_or_default());
        let quotes =
            if self.daemon.settings.http.api { Quote::all(&review.text, &analysis.aspects) } else { Vec::new() };
        let event = self.daemon.taxonomy.categorise(ReviewEvent::new(review, analysis, origin, output.offset_unit));
        let digest = Digest::new(&event, quotes, &self.daemon.settings.metrics.meta_fields);
        let (mut values, mut bytes) = (Vec::new(), 0);
        for value in self.encoder.encode(&event) {
            let value = value?;
            bytes += value.len();
            if bytes > MAX_BYTES_OF_ONE_REVIEW {
                let cause = format!("its events come to more than {MAX_BYTES_OF_ONE_REVIEW} bytes");
                return Ok(Processed::dead_letter(record, Code::EventTooLarge.because(cause)));
            }
            values.push(value);
        }
        Ok(Processed::analysed(record, &event, digest, values, output))
    }

    fn notify(&self, ticket: Ticket, processed: Result<Processed>) {
        // If the pump has gone, its successor reads the record again.
        let _ = self.notices.send(Notice::Processed(ticket, processed.map(Box::new)));
    }
}
