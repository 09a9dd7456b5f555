//! The offset ledger: which records are in hand, which may be written next, and which offsets
//! may be committed. It does no I/O.
//!
//! A record is received, completed in any order, released in its partition's order, acknowledged,
//! and settled. It keeps its result until then, so a failed write is repeated without a seek.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use aspectd_core::review::{Holder, Lease};

/// A partition with a backlog gathers its results until they are one in this many of its records.
const GATHERED: usize = 8;

pub type Partition = (String, i32);

#[derive(Clone, Copy, Default)]
pub struct Load {
    pub records: usize,
    pub bytes: usize,
}

/// Names a record within one assignment of its partition. After a revocation it names nothing,
/// even if the partition comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    epoch: u64,
    sequence: u64,
}

/// Which of the completed records that have no unreleased record before them to release.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    All,
    /// Those of partitions that have no backlog, or have gathered enough.
    Gathered,
    /// The next one in this ticket's partition.
    NextBeside(Ticket),
}

/// Those of a record's writes that have been acknowledged, by their numbers.
pub type Written = BTreeSet<usize>;

struct Entry<T> {
    offset: i64,
    bytes: usize,
    result: Option<T>,
    writes: usize,
    written: Written,
    was_released: bool,
}

struct Lane<T> {
    partition: Partition,
    entries: VecDeque<Entry<T>>,
    first_sequence: u64,
    last_offset: Option<i64>,
    released: usize,
    bytes: usize,
    holder: Holder,
}

impl<T> Lane<T> {
    fn acknowledged(&self) -> usize {
        self.entries.iter().take(self.released).take_while(|entry| entry.written.len() >= entry.writes).count()
    }

    fn has_gathered(&self) -> bool {
        let last = self.released + (self.entries.len() - self.released) / GATHERED;
        self.entries.get(last).is_some_and(|entry| entry.result.is_some())
    }
}

pub struct Ledger<T> {
    /// By assignment epoch.
    lanes: BTreeMap<u64, Lane<T>>,
    epochs: BTreeMap<Partition, u64>,
    next_epoch: u64,
    records: usize,
    bytes: usize,
}

impl<T> Ledger<T> {
    pub fn new() -> Self {
        Self { lanes: BTreeMap::new(), epochs: BTreeMap::new(), next_epoch: 0, records: 0, bytes: 0 }
    }

    pub fn records(&self) -> usize {
        self.records
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// What is in hand from each assigned partition.
    pub fn loads(&self) -> impl Iterator<Item = (&Partition, Load)> + Clone {
        self.lanes.values().map(|lane| (&lane.partition, Load { records: lane.entries.len(), bytes: lane.bytes }))
    }

    pub fn partitions(&self) -> usize {
        self.lanes.len()
    }

    /// Each assigned partition, with the offset of its first record in hand.
    pub fn oldest(&self) -> impl Iterator<Item = (&Partition, Option<i64>)> {
        self.lanes.values().map(|lane| (&lane.partition, lane.entries.front().map(|entry| entry.offset)))
    }

    /// Records released and not yet settled.
    pub fn released(&self) -> usize {
        self.lanes.values().map(|lane| lane.released).sum()
    }

    pub fn assign(&mut self, partition: Partition) {
        self.revoke(&partition);
        self.epochs.insert(partition.clone(), self.next_epoch);
        self.lanes.insert(
            self.next_epoch,
            Lane {
                partition,
                entries: VecDeque::new(),
                first_sequence: 0,
                last_offset: None,
                released: 0,
                bytes: 0,
                holder: Holder::default(),
            },
        );
        self.next_epoch += 1;
    }

    pub fn revoke(&mut self, partition: &Partition) {
        if let Some(lane) = self.epochs.remove(partition).and_then(|epoch| self.lanes.remove(&epoch)) {
            self.records -= lane.entries.len();
            self.bytes -= lane.bytes;
        }
    }

    /// `None` if the partition is not assigned, or if this record has just been received: a
    /// rebalance that begins while librdkafka hands a record over makes it fetch that one again.
    pub fn receive(&mut self, partition: &Partition, offset: i64, bytes: usize) -> Option<Ticket> {
        let epoch = *self.epochs.get(partition)?;
        let lane = self.lanes.get_mut(&epoch)?;
        if lane.last_offset.replace(offset) == Some(offset) {
            return None;
        }
        let sequence = lane.first_sequence + lane.entries.len() as u64;
        lane.entries.push_back(Entry {
            offset,
            bytes,
            result: None,
            writes: 0,
            written: Written::new(),
            was_released: false,
        });
        self.records += 1;
        self.bytes += bytes;
        lane.bytes += bytes;
        Some(Ticket { epoch, sequence })
    }

    /// Ends when the ticket's partition is revoked.
    pub fn lease(&self, ticket: Ticket) -> Lease {
        self.lanes.get(&ticket.epoch).map_or_else(|| Holder::default().lease(), |lane| lane.holder.lease())
    }

    fn entry(&mut self, ticket: Ticket) -> Option<&mut Entry<T>> {
        let lane = self.lanes.get_mut(&ticket.epoch)?;
        lane.entries.get_mut(ticket.sequence.checked_sub(lane.first_sequence)? as usize)
    }

    pub fn complete(&mut self, ticket: Ticket, result: T) {
        if let Some(entry) = self.entry(ticket) {
            entry.result = Some(result);
        }
    }

    pub fn result(&mut self, ticket: Ticket) -> Option<&mut T> {
        self.entry(ticket)?.result.as_mut()
    }

    /// `writes` is told whether this is the record's first release, and what earlier ones wrote.
    /// It says how many writes the record has in all.
    pub fn release<E>(
        &mut self,
        choice: Choice,
        mut writes: impl FnMut(Ticket, &mut T, bool, &mut Written) -> Result<usize, E>,
    ) -> Result<(), E> {
        for (&epoch, lane) in &mut self.lanes {
            let limit = match choice {
                Choice::All => usize::MAX,
                Choice::Gathered if lane.has_gathered() => usize::MAX,
                Choice::NextBeside(ticket) if ticket.epoch == epoch => 1,
                _ => 0,
            };
            for entry in lane.entries.iter_mut().skip(lane.released).take(limit) {
                let Some(result) = &mut entry.result else { break };
                let ticket = Ticket { epoch, sequence: lane.first_sequence + lane.released as u64 };
                entry.writes = writes(ticket, result, !entry.was_released, &mut entry.written)?;
                entry.was_released = true;
                lane.released += 1;
            }
        }
        Ok(())
    }

    /// The last record released in this one's partition.
    pub fn last_released_beside(&self, ticket: Ticket) -> Option<Ticket> {
        let lane = self.lanes.get(&ticket.epoch)?;
        Some(Ticket { sequence: lane.first_sequence + lane.released.checked_sub(1)? as u64, ..ticket })
    }

    pub fn acknowledge(&mut self, ticket: Ticket, write: usize) {
        if let Some(entry) = self.entry(ticket) {
            entry.written.insert(write);
        }
    }

    /// For putting something else in the result's place, of which nothing has been written.
    pub fn result_to_replace(&mut self, ticket: Ticket) -> Option<&mut T> {
        let entry = self.entry(ticket)?;
        entry.written.clear();
        entry.result.as_mut()
    }

    /// Takes back every release. No acknowledgement of those releases may still be on its way.
    pub fn rewind(&mut self) {
        self.lanes.values_mut().for_each(|lane| lane.released = 0);
    }

    /// The offset to resume from, for each partition that starts with acknowledged records.
    pub fn committable(&self) -> Vec<(Partition, i64)> {
        let next_offset = |lane: &Lane<T>| {
            Some((lane.partition.clone(), lane.entries[lane.acknowledged().checked_sub(1)?].offset + 1))
        };
        self.lanes.values().filter(|lane| lane.released > 0).filter_map(next_offset).collect()
    }

    /// Removes the records that `committable` covers, and gives their results.
    pub fn settle(&mut self) -> Vec<T> {
        let mut settled = Vec::new();
        for lane in self.lanes.values_mut() {
            let count = lane.acknowledged();
            lane.first_sequence += count as u64;
            lane.released -= count;
            for entry in lane.entries.drain(..count) {
                self.records -= 1;
                self.bytes -= entry.bytes;
                lane.bytes -= entry.bytes;
                settled.extend(entry.result);
            }
        }
        settled
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::convert::Infallible;

    use super::*;

    const PARTITIONS: usize = 3;

    /// A partition's number, an offset in it, and which of that record's writes.
    type Write = (usize, i64, usize);

    /// A broker and an engine that answer in random order, around one ledger.
    struct World {
        random: fastrand::Rng,
        ledger: Ledger<(usize, i64)>,
        logs: Vec<Vec<i64>>,
        committed: [i64; PARTITIONS],
        /// The next offset to read, while the partition is assigned.
        positions: [Option<i64>; PARTITIONS],
        /// The least offset that may be released next.
        release_floor: [i64; PARTITIONS],
        working: Vec<(Ticket, (usize, i64))>,
        writing: Vec<(Ticket, Write)>,
        written: BTreeSet<Write>,
    }

    fn partition(number: usize) -> Partition {
        ("reviews".to_owned(), number as i32)
    }

    fn writes(offset: i64) -> usize {
        offset as usize % 3
    }

    impl World {
        fn new(seed: u64) -> Self {
            let mut random = fastrand::Rng::with_seed(seed);
            let logs = (0..PARTITIONS).map(|_| (0..100).filter(|_| random.bool()).collect()).collect();
            let (committed, positions, release_floor) = Default::default();
            Self {
                random,
                ledger: Ledger::new(),
                logs,
                committed,
                positions,
                release_floor,
                working: vec![],
                writing: vec![],
                written: BTreeSet::new(),
            }
        }

        fn step(&mut self, has_faults: bool) {
            let number = self.random.usize(..PARTITIONS);
            match self.random.usize(..100) {
                0..30 => self.read(number),
                30..55 if !self.working.is_empty() => {
                    let (ticket, record) = self.working.swap_remove(self.random.usize(..self.working.len()));
                    self.ledger.complete(ticket, record);
                }
                55..65 => self.release(),
                65..90 if !self.writing.is_empty() => {
                    let (ticket, write) = self.writing.swap_remove(self.random.usize(..self.writing.len()));
                    self.written.insert(write);
                    self.ledger.acknowledge(ticket, write.2);
                }
                90..97 => self.commit(),
                97..99 if has_faults => {
                    self.ledger.revoke(&partition(number));
                    self.positions[number] = None;
                }
                99 if has_faults => {
                    self.writing.clear();
                    self.ledger.rewind();
                    self.release_floor = self.committed;
                }
                _ => {}
            }
        }

        fn read(&mut self, number: usize) {
            let Some(position) = self.positions[number] else {
                assert_eq!(self.ledger.receive(&partition(number), 0, 1), None);
                self.ledger.assign(partition(number));
                self.positions[number] = Some(self.committed[number]);
                self.release_floor[number] = self.committed[number];
                return;
            };
            if let Some(&offset) = self.logs[number].iter().find(|&&offset| offset >= position) {
                self.working.push((self.ledger.receive(&partition(number), offset, 7).unwrap(), (number, offset)));
                assert_eq!(self.ledger.receive(&partition(number), offset, 7), None);
                self.positions[number] = Some(offset + 1);
            }
        }

        fn release(&mut self) {
            let only = self.writing.first().map(|(ticket, _)| *ticket).filter(|_| self.random.bool());
            let before = self.ledger.released();
            let many = if self.random.bool() { Choice::All } else { Choice::Gathered };
            let Ok(()) =
                self.ledger.release(only.map_or(many, Choice::NextBeside), |ticket, &mut (number, offset), _, _| {
                    let due = self.logs[number].iter().find(|&&offset| offset >= self.release_floor[number]);
                    assert_eq!(due, Some(&offset), "records are released in their partition's order");
                    self.release_floor[number] = offset + 1;
                    self.writing.extend((0..writes(offset)).map(|index| (ticket, (number, offset, index))));
                    Ok::<_, Infallible>(writes(offset))
                });
            assert!(only.is_none() || self.ledger.released() <= before + 1);
        }

        fn commit(&mut self) {
            for ((_, number), next) in self.ledger.committable() {
                let number = number as usize;
                assert!(self.positions[number].is_some(), "a revoked partition is never committed");
                assert!(next > self.committed[number], "commits only move forward");
                for &offset in self.logs[number].iter().filter(|&&offset| offset < next) {
                    assert!(
                        (0..writes(offset)).all(|index| self.written.contains(&(number, offset, index))),
                        "offset {offset} would be lost"
                    );
                }
                self.committed[number] = next;
            }
            assert!(self.ledger.settle().into_iter().all(|(number, offset)| offset < self.committed[number]));
            assert_eq!(self.ledger.bytes(), 7 * self.ledger.records());
        }
    }

    #[test]
    fn only_a_partition_with_a_backlog_gathers_its_results() {
        let released = |received: i64, completed: i64, choice| {
            let mut ledger = Ledger::new();
            for (number, received, completed) in [(0, received, completed), (1, 3, 1)] {
                ledger.assign(partition(number));
                for offset in 0..received {
                    let ticket = ledger.receive(&partition(number), offset, 1).unwrap();
                    (offset < completed).then(|| ledger.complete(ticket, ()));
                }
            }
            let Ok(()) = ledger.release(choice, |_, (), _, _| Ok::<_, Infallible>(1));
            ledger.released()
        };
        assert_eq!(released(80, 10, Choice::Gathered), 1);
        assert_eq!(released(80, 11, Choice::Gathered), 12);
        assert_eq!(released(80, 10, Choice::All), 11);
    }

    #[test]
    fn nothing_unwritten_is_committed_and_everything_is_in_the_end() {
        for seed in 0..200 {
            let mut world = World::new(seed);
            (0..1500).for_each(|_| world.step(true));
            (0..2500).for_each(|_| world.step(false));
            let ends: Vec<_> = world.logs.iter().map(|log| log.last().unwrap() + 1).collect();
            assert_eq!(world.committed.to_vec(), ends, "seed {seed}");
            assert_eq!(world.ledger.records(), 0);
        }
    }

    #[test]
    fn work_for_a_partition_that_has_gone_is_not_wanted_even_if_it_comes_back() {
        let (mut ledger, partition) = (Ledger::<()>::new(), (String::new(), 0));
        ledger.assign(partition.clone());
        let ticket = ledger.receive(&partition, 0, 1).unwrap();
        let lease = ledger.lease(ticket);
        assert!(lease.is_held());
        ledger.revoke(&partition);
        ledger.assign(partition);
        assert!(!lease.is_held() && !ledger.lease(ticket).is_held());
    }
}
