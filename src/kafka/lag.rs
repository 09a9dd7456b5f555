//! The lag of this replica's partitions. It asks the brokers on a client of its own, since a
//! paused consumer learns nothing new, and that is just when lag grows. It also finds the records
//! that retention deleted before they were read.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use aspectd_system::threads;
use parking_lot::Mutex;
use rdkafka::consumer::Consumer;
use rdkafka::{Offset, TopicPartitionList};

use crate::client::{Reader, Reporter};
use crate::connection::Connection;
use crate::ledger::Partition;
use crate::meters::Meters;

const INTERVAL: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(5);

/// Each assigned partition's first undelivered offset, once the consumer knows it.
pub type Positions = BTreeMap<Partition, Option<i64>>;

pub struct Lag(Arc<Shared>);

struct Shared {
    meters: Arc<Meters>,
    positions: Mutex<Positions>,
    /// Each partition's widest skip that has not been looked into.
    gaps: Mutex<BTreeMap<Partition, Range<i64>>>,
}

impl Lag {
    pub fn start(connection: &Connection, meters: Arc<Meters>) -> Result<Self> {
        let client: Reader = connection.open(&connection.observer(), Reporter::quiet())?;
        let starts_at_the_end =
            matches!(connection.consumer().get("auto.offset.reset"), Some("latest" | "largest" | "end"));
        let reset = if starts_at_the_end { Offset::End } else { Offset::Beginning };
        let shared = Arc::new(Shared { meters, positions: Mutex::default(), gaps: Mutex::default() });
        let watched = Arc::downgrade(&shared);
        threads::spawn("lag", move || {
            while let Some(shared) = Weak::upgrade(&watched) {
                // During an outage the last figures stand.
                let _ = shared.measure(&client, reset);
                shared.count_expired(&client);
                drop(shared);
                while client.poll(Duration::ZERO).is_some() {}
                thread::sleep(INTERVAL);
            }
        })?;
        Ok(Self(shared))
    }

    /// Compaction and transactions leave gaps too, so only the start of the log can tell.
    pub fn suspect(&self, partition: Partition, gap: Range<i64>) {
        let mut gaps = self.0.gaps.lock();
        if gaps.get(&partition).is_none_or(|known| known.end - known.start < gap.end - gap.start) {
            gaps.insert(partition, gap);
        }
    }

    pub fn update(&self, positions: Positions) {
        let mut known = self.0.positions.lock();
        for (topic, number) in known.keys().filter(|partition| !positions.contains_key(partition)) {
            let _ = self.0.meters.lag.remove_label_values(&[topic, &number.to_string()]);
        }
        *known = positions;
    }
}

impl Drop for Lag {
    fn drop(&mut self) {
        self.update(Positions::new());
    }
}

impl Shared {
    fn count_expired(&self, client: &Reader) {
        let gaps = self.gaps.lock().clone();
        for (partition @ (topic, number), gap) in &gaps {
            let Ok((start, _)) = client.fetch_watermarks(topic, *number, TIMEOUT) else { return };
            self.gaps.lock().retain(|other, known| (other, &*known) != (partition, gap));
            let (first, end) = (gap.start, gap.end.min(start));
            if first < end {
                tracing::error!(
                    "offsets {first} to {} of {topic}/{number} were deleted before they were read",
                    end - 1
                );
                self.meters.expired.inc_by(end.abs_diff(first));
            }
        }
    }

    fn measure(&self, client: &Reader, reset: Offset) -> Result<()> {
        let assigned = self.positions.lock().clone();
        let list = |offset| {
            let mut list = TopicPartitionList::new();
            assigned
                .keys()
                .try_for_each(|(topic, number)| list.add_partition_offset(topic, *number, offset))
                .map(|()| list)
        };
        if assigned.is_empty() {
            return Ok(());
        }
        let mut starts = BTreeMap::new();
        if assigned.values().any(Option::is_none) {
            starts = offsets(&client.offsets_for_times(list(reset)?, TIMEOUT)?);
            let committed = offsets(&client.committed_offsets(list(Offset::Invalid)?, TIMEOUT)?);
            // Retention may have deleted what was committed, and all after it.
            let is_kept =
                |(partition, offset): &(Partition, i64)| reset == Offset::End || starts.get(partition) <= Some(offset);
            starts.extend(committed.into_iter().filter(is_kept).collect::<Vec<_>>());
        }
        let ends = offsets(&client.offsets_for_times(list(Offset::End)?, TIMEOUT)?);
        // Under the lock, so that a partition which has just gone does not come back.
        for (partition, position) in self.positions.lock().iter() {
            if let (Some(position), Some(end)) = (position.as_ref().or(starts.get(partition)), ends.get(partition)) {
                self.meters
                    .lag
                    .with_label_values(&[&partition.0, &partition.1.to_string()])
                    .set((end - position).max(0));
            }
        }
        Ok(())
    }
}

/// Those of the list's offsets that are numbers.
pub fn offsets(list: &TopicPartitionList) -> BTreeMap<Partition, i64> {
    let number =
        |(partition, offset)| if let Offset::Offset(number) = offset { Some((partition, number)) } else { None };
    list.to_topic_map().into_iter().filter_map(number).collect()
}
