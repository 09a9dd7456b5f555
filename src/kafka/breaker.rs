//! Notices when nearly every record fails from the start, which may be the settings' fault and not the records'.

use std::collections::VecDeque;

pub struct Breaker {
    /// Whether each of the latest records failed.
    latest: VecDeque<bool>,
    pub window: usize,
    max_share: f64,
    failures: usize,
    /// Once the settings are known to work, any run of unreadable records is a bad stretch of the topic.
    pub has_worked: bool,
}

impl Breaker {
    pub fn new(window: usize, max_share: f64) -> Self {
        Self { latest: VecDeque::new(), window, max_share, failures: 0, has_worked: false }
    }

    pub fn count(&mut self, is_failure: bool) {
        if self.latest.len() == self.window {
            self.failures -= usize::from(self.latest.pop_front() == Some(true));
        }
        self.latest.push_back(is_failure);
        self.failures += usize::from(is_failure);
    }

    /// An event has been delivered.
    pub fn confirm(&mut self) {
        self.has_worked |= self.latest.len() == self.window && 2 * self.failures < self.window;
    }

    /// A record that was counted as good has since been refused by the broker.
    pub fn amend(&mut self) {
        if let Some(good) = self.latest.iter_mut().rfind(|is_failure| !**is_failure) {
            *good = true;
            self.failures += 1;
        }
    }

    /// The failures in the window, if they are too many.
    pub fn tripped(&self) -> Option<usize> {
        (self.latest.len() == self.window && self.failures as f64 > self.max_share * self.window as f64)
            .then_some(self.failures)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(max_share: f64, outcomes: &str) -> Breaker {
        let mut breaker = Breaker::new(5, max_share);
        outcomes.chars().for_each(|outcome| breaker.count(outcome == 'x'));
        breaker
    }

    #[test]
    fn it_trips_only_on_a_full_window_of_nearly_all_failures() {
        assert_eq!(after(0.7, "xxxx").tripped(), None);
        assert_eq!(after(0.7, "xxx..xx").tripped(), None);
        assert_eq!(after(0.7, ".....xx.xx").tripped(), Some(4));
        assert_eq!(after(1.0, "xxxxxxxx").tripped(), None);
    }

    #[test]
    fn the_settings_have_worked_after_a_window_that_was_mostly_delivered() {
        for (before, has_worked) in [("x..x.", true), ("xx.x.", false), ("..", false)] {
            let mut breaker = after(0.7, before);
            breaker.confirm();
            (0..5).for_each(|_| breaker.count(true));
            assert_eq!(breaker.has_worked, has_worked, "{before}");
        }
    }

    #[test]
    fn late_refusals_count() {
        let mut breaker = after(0.7, "xxx..");
        breaker.amend();
        assert_eq!(breaker.tripped(), Some(4));
    }
}
