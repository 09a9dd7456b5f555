//! What the probes are told.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Longer than any one call that the loop blocks in.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// Liveness follows the loop's progress and not the broker's, since a restart cannot mend a broker.
pub struct Health {
    started: Instant,
    /// Milliseconds from the start to the last beat, or 0 while the model loads.
    last_beat: AtomicU64,
    is_ready: AtomicBool,
    is_broken: AtomicBool,
    /// How many parts wait for something that should have come long ago.
    stalls: AtomicUsize,
}

impl Default for Health {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            last_beat: AtomicU64::new(0),
            is_ready: AtomicBool::new(false),
            is_broken: AtomicBool::new(false),
            stalls: AtomicUsize::new(0),
        }
    }
}

impl Health {
    pub fn beat(&self) {
        self.last_beat.store(self.started.elapsed().as_millis() as u64, Relaxed);
    }

    pub fn is_alive(&self) -> bool {
        let last_beat = Duration::from_millis(self.last_beat.load(Relaxed));
        !self.is_broken.load(Relaxed) && (last_beat.is_zero() || self.started.elapsed() < last_beat + LONGEST_SILENCE)
    }

    /// For what only a restart mends.
    pub fn set_broken(&self) {
        self.is_broken.store(true, Relaxed);
    }

    /// The replica is not ready for as long as the result is held.
    pub fn stall(self: &Arc<Self>) -> Stall {
        self.stalls.fetch_add(1, Relaxed);
        Stall(self.clone())
    }

    pub fn set_ready(&self) {
        self.is_ready.store(true, Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Relaxed) && self.stalls.load(Relaxed) == 0 && !self.is_broken.load(Relaxed)
    }
}

pub struct Stall(Arc<Health>);

impl Drop for Stall {
    fn drop(&mut self) {
        self.0.stalls.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_passes_and_asks_for_no_restart_while_a_broken_device_does() {
        let health = Arc::new(Health::default());
        health.set_ready();
        let (probes, stall) = (|| (health.is_alive(), health.is_ready()), health.stall());
        assert_eq!(probes(), (true, false));
        drop(stall);
        assert_eq!(probes(), (true, true));
        health.set_broken();
        assert_eq!(probes(), (false, false));
    }
}
