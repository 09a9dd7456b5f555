//! The token by which one part asks the others to stop.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

#[derive(Clone, Default)]
pub struct Shutdown(Arc<OnceLock<Instant>>);

impl Shutdown {
    pub fn request(&self) {
        self.0.get_or_init(Instant::now);
    }

    pub fn is_requested(&self) -> bool {
        self.0.get().is_some()
    }

    /// Whether it was requested more than `allowed` ago.
    pub fn is_overdue(&self, allowed: Duration) -> bool {
        self.0.get().is_some_and(|requested| requested.elapsed() > allowed)
    }
}
