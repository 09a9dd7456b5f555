//! Decodes records and hands them to the handler. It has its own thread, since it may have to
//! wait for the schema registry and the consumer must not.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use aspectd_core::review::{Lease, Origin, Review, Source};
use aspectd_formats::wire::{Decoder, Encoder};
use aspectd_formats::{BadRecord, Change, Code, OutputSettings, RegistryError, from_epoch_millis};
use aspectd_system::{Health, threads};
use backon::{BackoffBuilder, ExponentialBuilder};
use crossbeam_channel::{Sender, unbounded};

use crate::handler::{Failure, Handled, Handler};
use crate::ledger::Ticket;
use crate::meters::Watchers;
use crate::notice::Notice;
use crate::processed::{Processed, header};
use crate::record::Record;
use crate::values::Values;

const MAX_BYTES_OF_ONE_REVIEW: usize = 16 << 20;
/// Past this wait for the schema registry, the replica says that it is not ready.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Dropping this ends the thread. The pump's limit on records in flight bounds the channel.
pub struct Processor {
    records: Sender<(Ticket, Record, Lease)>,
}

pub struct Finisher {
    pub output: OutputSettings,
    pub encoder: Arc<Encoder>,
    pub notices: Sender<Notice>,
}

impl Processor {
    pub fn start(
        mut decoder: Decoder,
        handler: Arc<dyn Handler>,
        finisher: Finisher,
        watchers: Watchers,
    ) -> Result<Self> {
        let ((sender, records), finisher) = (unbounded::<(Ticket, Record, Lease)>(), Arc::new(finisher));
        threads::spawn("decode", move || {
            for (ticket, record, lease) in records {
                let timer = watchers.meters.decoding.start_timer();
                let Some(decoded) = persist(&lease, &watchers.health, || decode(&mut decoder, &record)) else {
                    continue;
                };
                timer.observe_duration();
                let processed = match decoded {
                    Decoded::Deletion(id) => Processed::deletion(record, id, &finisher.output),
                    Decoded::Bad(reason) => Processed::dead_letter(record, reason),
                    Decoded::Review(review, origin) => {
                        let finisher = finisher.clone();
                        let reply = move |outcome| finisher.notify(ticket, finisher.finish(record, outcome));
                        handler.handle(*review, origin, lease, Box::new(reply));
                        continue;
                    }
                };
                finisher.notify(ticket, Ok(processed));
            }
        })?;
        Ok(Self { records: sender })
    }

    pub fn submit(&self, ticket: Ticket, record: Record, lease: Lease) -> Result<()> {
        self.records.send((ticket, record, lease)).map_err(|_| anyhow::anyhow!("the decoding thread has ended"))
    }
}

/// Outlasts any outage of the registry. `None` means that nobody waits for the answer any more.
fn persist<T>(lease: &Lease, health: &Arc<Health>, mut attempt: impl FnMut() -> Result<T, RegistryError>) -> Option<T> {
    let pauses =
        ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_delay(Duration::from_secs(5));
    let (started, mut stall) = (Instant::now(), None);
    for pause in pauses.without_max_times().build().take_while(|_| lease.is_held()) {
        match attempt() {
            Ok(decoded) => return Some(decoded),
            Err(error) => tracing::warn!("waiting: {error}"),
        }
        if started.elapsed() > LONGEST_WAIT {
            stall.get_or_insert_with(|| health.stall());
        }
        thread::sleep(pause);
    }
    None
}

enum Decoded {
    Review(Box<Review>, Origin),
    Deletion(Option<String>),
    Bad(BadRecord),
}

/// A review that names no id or time gets those of its record.
fn decode(decoder: &mut Decoder, record: &Record) -> Result<Decoded, RegistryError> {
    let mut review = match record.change(decoder)? {
        Ok(Change::Review(review)) => review,
        Ok(Change::Deletion(id)) => return Ok(Decoded::Deletion(id)),
        Err(reason) => return Ok(Decoded::Bad(reason)),
    };
    let key = record.key_field().filter(|_| review.id.is_none());
    review.id = key.map(|key| decoder.id(key)).transpose()?.or(review.id);
    review.timestamp = review.timestamp.or_else(|| from_epoch_millis(record.epoch_millis?));
    let replay_of = record.header(header::REPLAY_OF).and_then(|place| serde_json::from_str::<Source>(place).ok());
    let replay_of = replay_of.filter(|place| place.partition >= 0 && place.offset >= 0);
    let bytes = record.value.as_deref().unwrap_or_default();
    Ok(Decoded::Review(Box::new(review), Origin::kafka(record.source.clone(), replay_of, key.is_some(), bytes)))
}

impl Finisher {
    fn finish(&self, record: Record, outcome: Result<Handled, Failure>) -> Result<Processed> {
        let Handled { event, on_delivery } = match outcome {
            Ok(handled) => handled,
            Err(Failure::Review(cause)) => {
                return Ok(Processed::dead_letter(record, Code::AnalysisFailed.because(cause)));
            }
            Err(Failure::Handler(error)) => return Err(error),
        };
        let review_id = event.review_id.clone();
        let Some(values) = Values::of_event(event, &self.encoder, MAX_BYTES_OF_ONE_REVIEW)? else {
            let cause = format!("its events come to more than {MAX_BYTES_OF_ONE_REVIEW} bytes");
            return Ok(Processed::dead_letter(record, Code::EventTooLarge.because(cause)));
        };
        Ok(Processed::analysed(record, review_id, values, on_delivery, &self.output))
    }

    fn notify(&self, ticket: Ticket, processed: Result<Processed>) {
        // If the pump has gone, its successor reads the record again.
        let _ = self.notices.send(Notice::Processed(ticket, processed.map(Box::new)));
    }
}
