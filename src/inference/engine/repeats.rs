//! Remembers what a model found in recent texts. Streams repeat many: "Good", notices, re-sent reviews.

use std::collections::HashMap;

use aspectd_core::checksum;
use aspectd_core::review::{Findings, Review};
use parking_lot::Mutex;

/// Of each generation. A text counts for four spans, and a span takes at most 48 bytes.
const MOST_SPANS: usize = 80_000;

/// A digest, so that no review's text stays in memory.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key(String);

impl Key {
    pub fn of(review: &Review) -> Self {
        Self(checksum(format!("{}\n{}", review.lang.as_deref().unwrap_or_default(), review.text)))
    }
}

/// A text's language, and what was found in it.
type Known = (String, Findings);

/// When the newer generation is full, the older is forgotten. A text that comes again moves to the newer.
#[derive(Default)]
pub struct Repeats(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    newer: HashMap<Key, Known>,
    older: HashMap<Key, Known>,
    spans: usize,
}

impl Repeats {
    pub fn recall(&self, key: &Key) -> Option<Known> {
        let mut held = self.0.lock();
        if let Some(known) = held.newer.get(key) {
            return Some(known.clone());
        }
        let known = held.older.remove(key)?;
        held.insert(key.clone(), known.clone());
        Some(known)
    }

    pub fn keep(&self, key: Key, known: Known) {
        self.0.lock().insert(key, known);
    }
}

impl Generations {
    fn insert(&mut self, key: Key, known: Known) {
        let Findings { aspects, links, implicit } = &known.1;
        let spans = 4 + aspects.len() + links.len() + implicit.len();
        if self.spans + spans > MOST_SPANS {
            (self.older, self.spans) = (std::mem::take(&mut self.newer), 0);
        }
        self.spans += spans;
        self.newer.insert(key, known);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_that_keeps_coming_outlasts_those_that_came_once() {
        let (repeats, key) = (Repeats::default(), |number: usize| Key(number.to_string()));
        for number in 0..MOST_SPANS {
            repeats.keep(key(number), Known::default());
            assert!(repeats.recall(&key(0)).is_some());
        }
        assert!(repeats.recall(&key(1)).is_none());
        let held = repeats.0.lock();
        assert!(held.newer.len() + held.older.len() <= MOST_SPANS / 2);
    }
}
