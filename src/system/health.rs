//! What the probes are told.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Longer than any one call that the loop blocks in.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// Liveness follows the loop's progress and not the broker's, since a restart cannot mend a broker.
pub struct Health {
    started: Instant,
    /// Milliseconds from the start to the last beat, or 0 while the model loads.
    last_beat: AtomicU64,
    is_ready: AtomicBool,
}

impl Default for Health {
    fn default() -> Self {
        Self { started: Instant::now(), last_beat: AtomicU64::new(0), is_ready: AtomicBool::new(false) }
    }
}

impl Health {
    pub fn beat(&self) {
        self.last_beat.store(self.started.elapsed().as_millis() as u64, Relaxed);
    }

    pub fn is_alive(&self) -> bool {
        let last_beat = Duration::from_millis(self.last_beat.load(Relaxed));
        last_beat.is_zero() || self.started.elapsed() < last_beat + LONGEST_SILENCE
    }

    pub fn set_ready(&self) {
        self.is_ready.store(true, Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Relaxed)
    }
}
