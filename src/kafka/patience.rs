//! Decides how long failing clients go on being replaced. It is told the time, and does no I/O.

use std::time::{Duration, Instant};

/// New clients that settle nothing for this long will not be mended by newer ones. It outlasts
/// the 45 seconds for which a broker holds a dead static member's place.
const PATIENCE: Duration = Duration::from_secs(90);

pub struct Patience {
    /// Only the first connection has one: later, an outage is waited out.
    deadline: Option<Instant>,
    failing_since: Option<Instant>,
}

impl Patience {
    pub fn new(now: Instant, connect_timeout: Duration) -> Self {
        Self { deadline: Some(now + connect_timeout), failing_since: None }
    }

    pub fn connected(&mut self) {
        self.deadline = None;
    }

    /// An outage explains the failures before it, and a broker that is back holds the old
    /// clients' places for a while, so it starts the count again.
    pub fn bears_outage(&mut self, now: Instant) -> bool {
        self.failing_since = None;
        self.deadline.is_none_or(|deadline| now <= deadline)
    }

    /// Whether to replace clients that were made at `started` and have just failed.
    pub fn bears_failure(&mut self, started: Instant, now: Instant, has_settled_any: bool) -> bool {
        if has_settled_any || now - started > PATIENCE {
            self.failing_since = None;
        }
        now - *self.failing_since.get_or_insert(now) <= PATIENCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_connection_has_a_deadline() {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let mut patience = Patience::new(start, 30 * second);
        assert!(patience.bears_outage(start + 30 * second) && !patience.bears_outage(start + 31 * second));
        patience.connected();
        assert!(patience.bears_outage(start + 100_000 * second));
    }

    #[test]
    fn it_gives_up_exactly_when_failures_alone_have_lasted_too_long() {
        let mut given_up = 0;
        for seed in 0..200 {
            let (mut random, mut now) = (fastrand::Rng::with_seed(seed), Instant::now());
            let mut patience = Patience::new(now, Duration::ZERO);
            patience.connected();
            // The times of the failures since the last sign of health or of an outage.
            let mut run = Vec::new();
            for _ in 0..50 {
                let (started, lasted) = (now, Duration::from_secs(random.u64(1..100)));
                now += lasted;
                if random.u8(..5) == 0 {
                    assert!(patience.bears_outage(now));
                    run.clear();
                    continue;
                }
                let has_settled = random.u8(..4) == 0;
                if has_settled || lasted > PATIENCE {
                    run.clear();
                }
                run.push(now);
                let is_borne = patience.bears_failure(started, now, has_settled);
                assert_eq!(is_borne, now - run[0] <= PATIENCE, "seed {seed}");
                given_up += usize::from(!is_borne);
            }
        }
        assert!(given_up > 100);
    }
}
