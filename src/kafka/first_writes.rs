//! Keeps a key's order where the broker cannot. It checks a batch's place in line only against earlier
//! batches that it has taken, so it takes a producer's second batch even after refusing its first.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

const MOST_PROVEN: usize = 100_000;

/// `T` names the input record that a write is for. Writes for one record share their fate.
pub struct FirstWrites<T> {
    /// Keys of which the broker has taken a write, so that it knows the producer in their partitions.
    proven: HashSet<u64>,
    unreported: HashMap<u64, T>,
}

fn hash(topic: &str, key: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (topic, key).hash(&mut hasher);
    hasher.finish()
}

impl<T: Copy + PartialEq> FirstWrites<T> {
    pub fn new() -> Self {
        Self { proven: HashSet::new(), unreported: HashMap::new() }
    }

    /// If it may, it must be reported.
    pub fn may_send(&mut self, topic: &str, key: &[u8], record: T) -> bool {
        let key = hash(topic, key);
        self.proven.contains(&key) || *self.unreported.entry(key).or_insert(record) == record
    }

    pub fn report(&mut self, topic: &str, key: &[u8], is_taken: bool) {
        let key = hash(topic, key);
        self.unreported.remove(&key);
        if self.proven.len() >= MOST_PROVEN {
            self.proven.clear();
        }
        self.proven.extend(is_taken.then_some(key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_record_of_a_key_waits_until_the_broker_has_taken_one() {
        let mut writes = FirstWrites::new();
        let sent =
            [("a", 1), ("a", 1), ("a", 2), ("b", 3)].map(|(key, record)| writes.may_send("t", key.as_bytes(), record));
        assert_eq!(sent, [true, true, false, true]);
        writes.report("t", b"a", false);
        assert_eq!([1, 2].map(|record| writes.may_send("t", b"a", record)), [true, false]);
        writes.report("t", b"a", true);
        assert_eq!([2, 4].map(|record| writes.may_send("t", b"a", record)), [true, true]);
    }
}
