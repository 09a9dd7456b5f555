//! Decodes records and hands them to the handler. It has its own thread, since it may have to
//! wait for the schema registry and the consumer must not.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use aspectd_core::review::{Origin, Review};
use aspectd_formats::wire::{Decoder, Encoder};
use aspectd_formats::{BadRecord, Code, OutputSettings, from_epoch_millis};
use aspectd_system::threads;
use backon::{BackoffBuilder, ExponentialBuilder};
use crossbeam_channel::{Sender, unbounded};
use prometheus::Histogram;

use crate::handler::{Failure, Handled, Handler};
use crate::ledger::Ticket;
use crate::notice::Notice;
use crate::processed::Processed;
use crate::record::Record;

/// Each aspect's event repeats `meta`, so one record could otherwise fill the memory.
const MAX_BYTES_OF_ONE_REVIEW: usize = 16 << 20;

/// Dropping this ends the thread. The pump's limit on records in flight bounds the channel.
pub struct Processor {
    records: Arc<Sender<(Ticket, Record)>>,
}

pub struct Finisher {
    pub output: OutputSettings,
    pub encoder: Encoder,
    pub notices: Sender<Notice>,
}

impl Processor {
    pub fn start(
        mut decoder: Decoder,
        handler: Arc<dyn Handler>,
        finisher: Finisher,
        timer: Histogram,
    ) -> Result<Self> {
        let (sender, records) = unbounded();
        let processor = Self { records: Arc::new(sender) };
        let (owner, finisher) = (Arc::downgrade(&processor.records), Arc::new(finisher));
        threads::spawn("decode", move || {
            for (ticket, record) in records {
                let decoded = |value| timer.observe_closure_duration(|| decode(&mut decoder, value, &owner));
                let processed = match record.value.as_deref().map(decoded) {
                    None if record.key.is_some() => Processed::tombstone(record, &finisher.output),
                    None => Processed::dead_letter(
                        record,
                        Code::MissingText.because("the record has neither a key nor a value"),
                    ),
                    Some(None) => return,
                    Some(Some(Err(reason))) => Processed::dead_letter(record, reason),
                    Some(Some(Ok(mut review))) => {
                        let (finisher, origin) = (finisher.clone(), complete(&mut review, &record));
                        let reply = move |outcome| finisher.notify(ticket, finisher.finish(record, outcome));
                        handler.handle(review, origin, Box::new(reply));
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
    let pauses =
        ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_delay(Duration::from_secs(5));
    for pause in pauses.without_max_times().build().take_while(|_| owner.strong_count() > 0) {
        match decoder.decode(value) {
            Ok(decoded) => return Some(decoded),
            Err(error) => tracing::warn!("waiting: {error}"),
        }
        thread::sleep(pause);
    }
    None
}

/// Gives a review that names no id or time those of its record.
fn complete(review: &mut Review, record: &Record) -> Origin {
    let key_as_text = |key: &[u8]| str::from_utf8(key).map_or_else(|_| hex::encode(key), str::to_owned);
    review.id = review.id.take().or_else(|| record.key.as_deref().map(key_as_text));
    review.timestamp = review.timestamp.take().or_else(|| from_epoch_millis(record.epoch_millis?));
    Origin::kafka(record.source.clone(), record.value.as_deref().unwrap_or_default())
}

impl Finisher {
    fn finish(&self, record: Record, outcome: Result<Handled, Failure>) -> Result<Processed> {
        let handled = match outcome {
            Ok(handled) => handled,
            Err(Failure::Review(cause)) => {
                return Ok(Processed::dead_letter(record, Code::AnalysisFailed.because(cause)));
            }
            Err(Failure::Handler(error)) => return Err(error),
        };
        let (mut values, mut bytes) = (Vec::new(), 0);
        for value in self.encoder.encode(&handled.event) {
            let value = value?;
            bytes += value.len();
            if bytes > MAX_BYTES_OF_ONE_REVIEW {
                let cause = format!("its events come to more than {MAX_BYTES_OF_ONE_REVIEW} bytes");
                return Ok(Processed::dead_letter(record, Code::EventTooLarge.because(cause)));
            }
            values.push(value);
        }
        Ok(Processed::analysed(record, handled, values, &self.output))
    }

    fn notify(&self, ticket: Ticket, processed: Result<Processed>) {
        // If the pump has gone, its successor reads the record again.
        let _ = self.notices.send(Notice::Processed(ticket, processed.map(Box::new)));
    }
}
