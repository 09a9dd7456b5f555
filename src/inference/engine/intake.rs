//! The way in to an engine, which stays the same when the model is swapped.

use std::sync::Arc;
use std::time::Instant;

use aspectd_core::review::{Lease, Review};
use parking_lot::RwLock;

use super::backlog::Lane;
use super::meters::Meters;
use super::queue::Queue;
use super::task::{Outcome, Request};

/// Where any thread hands reviews in. It has no bound: each caller limits what it has in flight.
#[derive(Clone)]
pub struct Intake {
    pub(super) queue: Arc<RwLock<Arc<Queue>>>,
    pub(super) lane: Lane,
    pub(super) meters: Meters,
}

impl Intake {
    /// `reply` runs on a worker, in no particular order.
    pub fn submit(&self, review: Review, lease: Lease, reply: impl FnOnce(Outcome) + Send + 'static) {
        let queued = self.meters.queued.clone();
        queued.inc();
        let reply = Box::new(move |outcome| {
            queued.dec();
            reply(outcome);
        });
        // The lock is held while pushing, so nothing reaches a queue after its handover.
        let queue = self.queue.read();
        queue.push(self.lane, Request { review, lease, submitted: Instant::now(), reply });
    }

    /// Queues a review, and gives the channel on which its outcome will arrive.
    pub(super) fn enqueue(&self, review: Review) -> crossbeam_channel::Receiver<Outcome> {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        self.submit(review, Lease::default(), move |outcome| drop(sender.send(outcome)));
        receiver
    }
}
