//! The sentences of this replica's latest events, for its own page where the topic carries none.

use std::collections::{HashMap, VecDeque};

use aspectd_core::review::ReviewEvent;
use aspectd_store::Event;
use parking_lot::Mutex;

const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Quotes(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    events: HashMap<String, Event>,
    /// Each id with its size, the oldest first.
    order: VecDeque<(String, usize)>,
    bytes: usize,
}

impl Quotes {
    /// Takes an event that was written with quotes.
    pub fn keep(&self, quoted: &ReviewEvent) {
        let Ok(event) = Event::parse(serde_json::json!(quoted), None) else { return };
        let (size, mut kept) = (event.size() + 500, self.0.lock());
        kept.events.insert(quoted.event_id.clone(), event);
        kept.order.push_back((quoted.event_id.clone(), size));
        kept.bytes += size;
        while kept.bytes > MOST_BYTES
            && let Some((oldest, size)) = kept.order.pop_front()
        {
            kept.events.remove(&oldest);
            kept.bytes -= size;
        }
    }

    pub fn fill(&self, event: &mut Event) {
        let kept = self.0.lock();
        if let Some(quoted) = kept.events.get(event.id()) {
            event.quote_from(quoted);
        }
    }
}
