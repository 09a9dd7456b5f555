//! What the stream asks of whoever turns its reviews into events.

use aspectd_core::review::{Lease, Origin, Review, ReviewEvent};

pub trait Handler: Send + Sync {
    /// Must not wait. `reply` is called once, on any thread and in any order. Once the lease has
    /// ended, the review is another replica's, and any reply will do.
    fn handle(&self, review: Review, origin: Origin, lease: Lease, reply: Reply);
}

pub type Reply = Box<dyn FnOnce(Result<Handled, Failure>) + Send>;

pub type OnDelivery = Box<dyn FnOnce() + Send>;

pub struct Handled {
    pub event: ReviewEvent,
    /// Runs once the event is delivered, and never if the review is left to another replica.
    pub on_delivery: OnDelivery,
}

pub enum Failure {
    /// The review becomes a dead letter.
    Review(String),
    /// No review can be handled, so the stream ends.
    Handler(anyhow::Error),
}
