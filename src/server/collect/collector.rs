//! The loop from the output topic into the store. It outlasts any outage of either.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use aspectd_kafka::{Connection, Record, Tail};
use aspectd_store::Store;
use aspectd_store::keep::{Change, Positioned, Retention};
use aspectd_system::{Shutdown, threads};

use super::corrections::CorrectionsTopic;
use super::progress::Progress;
use super::quotes::Quotes;
use super::records::Reader;

const LOOK_AT_THE_LAG: Duration = Duration::from_secs(3);
const UPKEEP: Duration = Duration::from_secs(600);

pub struct Collector {
    pub connection: Arc<Connection>,
    pub store: Store,
    /// With `most_reviews`, the store only mirrors the topic's newest records.
    pub retention: Retention,
    pub progress: Arc<Progress>,
    pub quotes: Arc<Quotes>,
    pub corrections: Option<CorrectionsTopic>,
}

/// Never returns. It goes on while Kafka is away.
pub fn keep_up(store: &Store, retention: Retention) {
    loop {
        if let Err(error) = store.expire(retention).and_then(|_| store.settle()) {
            tracing::warn!("old reviews may not have been deleted: {error:#}");
        }
        thread::sleep(UPKEEP);
    }
}

impl Collector {
    pub fn run(&self, shutdown: &Shutdown) -> Result<()> {
        let (progress, store, retention) = (self.progress.clone(), self.store.clone(), self.retention);
        threads::spawn("upkeep", move || keep_up(&store, retention))?;
        threads::spawn("watch", move || progress.watch())?;
        while !shutdown.is_requested() {
            let followed = Tail::connect(&self.connection).and_then(|mut tail| {
                let followed = self.follow(&mut tail, shutdown);
                tail.close().and(followed)
            });
            if let Err(error) = followed {
                if self.progress.set_problem(Some(format!("{error:#}"))) {
                    tracing::warn!("the store waits: {error:#}");
                }
                thread::sleep(Duration::from_secs(1));
            }
        }
        self.store.settle()
    }

    fn follow(&self, tail: &mut Tail, shutdown: &Shutdown) -> Result<()> {
        let starts = self.starts(tail)?;
        tail.start(starts)?;
        let mut reader = Reader::new(&self.connection.settings)?;
        let (mut next_look, mut regrouping) = (Instant::now(), Some(0));
        while !shutdown.is_requested() {
            self.keep(&tail.stream, tail.batch()?, &mut reader)?;
            regrouping = regrouping.map(|block| self.store.regroup(block)).transpose()?.flatten();
            if Instant::now() >= next_look {
                self.progress.set_lag(tail.lag()?);
                // An idle topic must not hide a store that has gone.
                self.store.revision()?;
                if self.progress.set_problem(None) {
                    tracing::info!("the store is being filled again");
                }
                next_look = Instant::now() + LOOK_AT_THE_LAG;
            }
        }
        Ok(())
    }

    fn starts(&self, tail: &Tail) -> Result<BTreeMap<i32, i64>> {
        if self.retention.most_reviews.is_some() {
            self.store.keep_only(&tail.stream)?;
        }
        let (stored, ranges) = (self.store.positions(&tail.stream)?, tail.ranges()?);
        let newest = self.retention.most_reviews.map_or(i64::MAX, |most| (most / ranges.len().max(1)) as i64);
        let mut starts = BTreeMap::new();
        for (partition, range) in ranges {
            let start = match stored.get(&partition) {
                Some(&next) if next > range.end => {
                    tracing::warn!("partition {partition} of the output topic has become shorter, and is read again");
                    self.store.forget_position(&tail.stream, partition)?;
                    range.start
                }
                Some(&next) if next < range.start => {
                    let last = range.start - 1;
                    tracing::error!(
                        "offsets {next} to {last} of the output's partition {partition} were deleted unread"
                    );
                    range.start
                }
                Some(&next) => next,
                None => range.start.max(range.end.saturating_sub(newest)),
            };
            starts.insert(partition, start);
        }
        Ok(starts)
    }

    fn keep(&self, stream: &str, records: Vec<Record>, reader: &mut Reader) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let bad_before = reader.bad;
        let positioned = |record: Record| {
            let mut change = reader.change(&record)?;
            if let Some(Change::Event(event)) = &mut change {
                self.quotes.fill(event);
            }
            Ok(Positioned { partition: record.source.partition, offset: record.source.offset, change })
        };
        let loaded = self.store.apply_from(
            stream,
            records.into_iter().map(positioned).collect::<Result<_>>()?,
            self.retention,
        )?;
        self.progress.count(&loaded, reader.bad - bad_before);
        if let Some(topic) = self.corrections.as_ref().filter(|_| !loaded.withdrawn.is_empty())
            && let Err(error) = topic.withdraw(&loaded.withdrawn)
        {
            let keys = loaded.withdrawn.join(", ");
            tracing::error!("the corrections {keys} are of deleted sentences, and need tombstones: {error:#}");
        }
        Ok(())
    }
}
