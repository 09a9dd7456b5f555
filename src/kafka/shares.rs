//! Shares the room for records in flight, so that a slow model's backlog cannot fill all of it.

use std::collections::{BTreeMap, BTreeSet};

use crate::ledger::{Load, Partition};

impl Load {
    fn fills(self, room: Self, parts: usize) -> bool {
        self.records * parts >= room.records || self.bytes * parts >= room.bytes
    }
}

/// The partitions to pause. Half of a topic's share goes to whichever partition comes first. The
/// other half is kept for each in equal parts, since a fetch may always bring the same one first.
/// A pause costs a new fetch, so it lasts until the load has halved.
pub fn to_hold<'a>(
    loads: impl Iterator<Item = (&'a Partition, Load)> + Clone,
    held: &BTreeSet<Partition>,
    room: Load,
    topics: usize,
) -> BTreeSet<Partition> {
    let mut by_topic = BTreeMap::<&str, (Load, usize)>::new();
    for ((topic, _), load) in loads.clone() {
        let (total, partitions) = by_topic.entry(topic).or_default();
        *total = Load { records: total.records + load.records, bytes: total.bytes + load.bytes };
        *partitions += 1;
    }
    let is_full = |&(partition, load): &(&Partition, Load)| {
        let (total, partitions) = by_topic[partition.0.as_str()];
        let parts = 2 * topics * if held.contains(partition) { 2 } else { 1 };
        total.fills(room, parts) && load.fills(room, parts * partitions)
    };
    loads.filter(is_full).map(|(partition, _)| partition.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_pauses_itself_and_neither_another_partition_nor_another_topic() {
        let partitions = [("slow", 0), ("slow", 1), ("fast", 0)].map(|(topic, number)| (topic.to_owned(), number));
        let room = Load { records: 400, bytes: 4000 };
        for (records, bytes_each, was_held, expected) in [
            ([99, 0, 99], 1, false, [false, false, false]),
            ([100, 0, 0], 1, false, [true, false, false]),
            ([100, 49, 0], 1, false, [true, false, false]),
            ([100, 50, 0], 1, false, [true, true, false]),
            ([50, 0, 0], 1, true, [true, false, false]),
            ([49, 0, 0], 1, true, [false, false, false]),
            ([1, 0, 0], 1000, false, [true, false, false]),
        ] {
            let loads = records.map(|records| Load { records, bytes: records * bytes_each });
            let before = BTreeSet::from_iter(was_held.then(|| partitions[0].clone()));
            let held = to_hold(partitions.iter().zip(loads), &before, room, 2);
            assert_eq!(partitions.each_ref().map(|partition| held.contains(partition)), expected, "{records:?}");
        }
    }
}
