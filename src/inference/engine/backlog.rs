//! Decides what a free worker does next. It has no lock, no clock and no I/O.

use std::collections::VecDeque;

use super::batcher::Batcher;
use crate::model::Layout;

const BYTES_PER_TURN: usize = 4096;
/// Below this, reading the weights takes a CPU too large a part of a batch's time.
const SMALLEST_SHARE: usize = 48;
/// A device that was short of memory may have it again. Each failure doubles this wait, in batches.
const CALM_TO_GROW: usize = 256;
const LONGEST_CALM: usize = 16_384;
/// Under a backlog, an evaluation gets one turn in so many, so that it still ends.
const EVALUATION_EVERY: usize = 16;
/// For so many turns after live traffic, an evaluation's batches are small, since an arrival must wait for them.
const LIVE_FOR: usize = 4096;

/// The stream and the API get batches in turn, so a backlog in one cannot starve the other. An
/// evaluation gets what they leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Main,
    Api,
    Evaluation,
}

const LANES: [Lane; 3] = [Lane::Main, Lane::Api, Lane::Evaluation];

#[derive(Debug, PartialEq)]
pub enum Work<R, W> {
    Tokenise(Lane, Vec<R>),
    /// It takes a session, until `free_a_session`.
    Run(Lane, Vec<W>),
}

/// Holds reviews `R` until they are tokenised, and their windows `W` until they run.
pub struct Backlog<R, W> {
    lanes: [Waiting<R, W>; LANES.len()],
    turn: usize,
    since_live: usize,
    since_evaluation: usize,
    free_sessions: usize,
    batch_tokens: usize,
    largest_tokens: usize,
    /// Batches since the budget last changed, and how many it takes to try a larger one.
    calm: usize,
    calm_to_grow: usize,
    layout: Layout,
    workers: usize,
}

struct Waiting<R, W> {
    /// Each with its bytes.
    reviews: VecDeque<(usize, R)>,
    windows: Batcher<W>,
}

impl<R, W> Backlog<R, W> {
    pub fn new(layout: Layout, batch_tokens: usize, workers: usize) -> Self {
        let lanes = LANES.map(|_| Waiting { reviews: VecDeque::new(), windows: Batcher::new(layout) });
        Self {
            lanes,
            turn: 0,
            since_live: LIVE_FOR,
            since_evaluation: 0,
            free_sessions: workers,
            batch_tokens,
            largest_tokens: batch_tokens,
            calm: 0,
            calm_to_grow: CALM_TO_GROW / 2,
            layout,
            workers,
        }
    }

    pub fn batch_tokens(&self) -> usize {
        self.batch_tokens
    }

    /// Halves the budget, unless that was done since the batch that failed was taken.
    pub fn shrink_batches(&mut self, failed_tokens: usize) -> Option<usize> {
        (failed_tokens <= self.batch_tokens).then(|| {
            (self.calm, self.calm_to_grow) = (0, LONGEST_CALM.min(2 * self.calm_to_grow));
            self.batch_tokens = self.batch_tokens.div_ceil(2);
            self.batch_tokens
        })
    }

    /// How many tokens to have ready. Rows need far more, so that most lengths can fill a batch.
    pub fn lookahead(&self) -> usize {
        match self.layout {
            Layout::Packed => self.batch_tokens * self.workers,
            Layout::Rows { step, .. } => self.batch_tokens * 128 / step,
        }
    }

    pub fn push_review(&mut self, lane: Lane, bytes: usize, review: R) {
        self.lanes[lane as usize].reviews.push_back((bytes, review));
    }

    pub fn push_window(&mut self, lane: Lane, tokens: usize, window: W) {
        self.lanes[lane as usize].windows.push(tokens, window);
    }

    pub fn free_a_session(&mut self) {
        self.free_sessions += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.iter().all(|waiting| waiting.windows.waiting_tokens() == 0 && waiting.reviews.is_empty())
    }

    pub fn take(&mut self) -> Option<Work<R, W>> {
        let mut order = [LANES[self.turn], LANES[1 - self.turn], Lane::Evaluation];
        order.rotate_right(usize::from(self.since_evaluation >= EVALUATION_EVERY));
        let (lane, work) = order.into_iter().find_map(|lane| Some((lane, self.take_from(lane)?)))?;
        // Reviews without words never fill a batch, so tokenising must use up a turn too.
        if lane == Lane::Evaluation {
            (self.since_live, self.since_evaluation) = (self.since_live.saturating_add(1), 0);
        } else {
            (self.turn, self.since_live, self.since_evaluation) =
                (1 - lane as usize, 0, self.since_evaluation.saturating_add(1));
        }
        let sessions = usize::from(matches!(work, Work::Run(..)));
        (self.calm, self.free_sessions) = (self.calm + sessions, self.free_sessions - sessions);
        if self.calm >= self.calm_to_grow {
            (self.calm, self.batch_tokens) = (0, self.largest_tokens.min(2 * self.batch_tokens));
        }
        Some(work)
    }

    fn take_from(&mut self, lane: Lane) -> Option<Work<R, W>> {
        let (lookahead, waiting) = (self.lookahead(), &mut self.lanes[lane as usize]);
        let ready = waiting.windows.waiting_tokens();
        // A GPU must not wait while the lookahead is topped up, which its other threads will do.
        let is_padded = matches!(self.layout, Layout::Rows { step: 2.., .. });
        let enough = if is_padded && self.free_sessions > 0 { lookahead.div_ceil(2) } else { lookahead };
        if ready < enough && !waiting.reviews.is_empty() {
            return Some(Work::Tokenise(lane, waiting.take_reviews()));
        }
        let share = match self.layout {
            _ if self.free_sessions == 0 => return None,
            _ if lane == Lane::Evaluation && self.since_live < LIVE_FOR => self.batch_tokens / 4,
            // Until there is a backlog, a review is done sooner if all workers take a part of it.
            Layout::Packed => SMALLEST_SHARE.max(ready / self.workers),
            Layout::Rows { .. } => usize::MAX,
        };
        waiting.windows.next_batch(share.min(self.batch_tokens)).map(|batch| Work::Run(lane, batch))
    }
}

impl<R, W> Waiting<R, W> {
    fn take_reviews(&mut self) -> Vec<R> {
        let (mut taken, mut bytes) = (Vec::new(), 0);
        while bytes < BYTES_PER_TURN
            && let Some((size, review)) = self.reviews.pop_front()
        {
            bytes += size + 1;
            taken.push(review);
        }
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_review_in_one_lane_waits_for_one_turn_of_another_lanes_backlog() {
        let mut backlog = Backlog::new(Layout::Packed, 100, 1);
        (0..50).for_each(|_| backlog.push_window(Lane::Main, 60, "main"));
        backlog.push_review(Lane::Api, 10, "api");
        assert_eq!(backlog.take(), Some(Work::Run(Lane::Main, vec!["main"])));
        assert_eq!(backlog.take(), Some(Work::Tokenise(Lane::Api, vec!["api"])));
    }

    #[test]
    fn an_evaluation_gets_little_of_a_backlog_and_small_batches_after_it() {
        let mut backlog = Backlog::<(), _>::new(Layout::Packed, 100, 1);
        (0..99).for_each(|_| backlog.push_window(Lane::Evaluation, 20, 'e'));
        let turn = |backlog: &mut Backlog<_, _>| {
            let Some(Work::Run(_, batch)) = backlog.take() else { panic!("there is work") };
            backlog.free_a_session();
            String::from_iter(batch)
        };
        assert_eq!(turn(&mut backlog), "eeeee");
        (0..18).for_each(|_| backlog.push_window(Lane::Main, 60, 'm'));
        assert_eq!(Vec::from_iter((0..21).map(|_| turn(&mut backlog))).join(" "), "m ".repeat(16) + "e m m e e");
    }

    #[test]
    fn a_thread_that_finds_no_session_tokenises_and_then_waits() {
        let mut backlog = Backlog::new(Layout::Rows { step: 16, most: 96 }, 16, 1);
        (0..2).for_each(|window| backlog.push_window(Lane::Main, 16, window));
        assert_eq!(backlog.take(), Some(Work::Run(Lane::Main, vec![0])));
        backlog.push_review(Lane::Main, 10, "next");
        assert_eq!([backlog.take(), backlog.take()], [Some(Work::Tokenise(Lane::Main, vec!["next"])), None]);
        backlog.free_a_session();
        assert_eq!(backlog.take(), Some(Work::Run(Lane::Main, vec![1])));
    }

    #[test]
    fn a_lone_review_is_shared_among_the_workers() {
        let mut backlog = Backlog::<(), _>::new(Layout::Packed, 256, 2);
        (0..4).for_each(|window| backlog.push_window(Lane::Main, 30, window));
        assert_eq!(backlog.take(), Some(Work::Run(Lane::Main, vec![0, 1])));
    }

    #[test]
    fn two_failures_of_one_size_halve_the_budget_once() {
        let mut backlog = Backlog::<(), ()>::new(Layout::Packed, 256, 2);
        assert_eq!([250, 250, 100].map(|failed| backlog.shrink_batches(failed)), [Some(128), None, Some(64)]);
    }

    #[test]
    fn the_budget_grows_back_and_waits_longer_after_each_failure() {
        let mut backlog = Backlog::<(), ()>::new(Layout::Packed, 256, 2);
        let mut after = |failed: Option<usize>, batches| {
            failed.map(|tokens| backlog.shrink_batches(tokens));
            for _ in 0..batches {
                backlog.push_window(Lane::Main, 1, ());
                backlog.take();
                backlog.free_a_session();
            }
            backlog.batch_tokens()
        };
        let budgets = [(Some(256), 255), (None, 1), (None, 999), (Some(256), 511), (None, 1)]
            .map(|(failed, batches)| after(failed, batches));
        assert_eq!(budgets, [128, 256, 256, 128, 256]);
    }

    /// A review here is its lane, its number and its one window's tokens.
    #[test]
    fn every_window_runs_once_within_the_budget_and_little_is_tokenised_ahead() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let layout = if random.bool() { Layout::Packed } else { Layout::Rows { step: 16, most: 96 } };
            let budget = random.usize(1..400);
            let (mut backlog, mut ran) = (Backlog::new(layout, budget, random.usize(1..4)), Vec::new());
            let mut arrivals = (0..300).peekable();
            loop {
                for number in arrivals.by_ref().take(random.usize(..40)) {
                    let lane = random.choice(LANES).unwrap();
                    backlog.push_review(lane, 1000, (lane, number, random.usize(2..=96)));
                }
                match backlog.take() {
                    Some(Work::Tokenise(lane, reviews)) => {
                        assert!(
                            reviews.len() <= 5
                                && backlog.lanes[lane as usize].windows.waiting_tokens() < backlog.lookahead()
                        );
                        reviews.into_iter().for_each(|review| backlog.push_window(lane, review.2, review));
                    }
                    Some(Work::Run(_, batch)) => {
                        backlog.free_a_session();
                        let tokens: usize =
                            batch.iter().map(|&(.., tokens)| layout.row(tokens).unwrap_or(tokens)).sum();
                        assert!(batch.len() == 1 || tokens <= budget, "seed {seed}");
                        ran.extend(batch);
                    }
                    None if arrivals.peek().is_none() => break,
                    None => {}
                }
            }
            let numbers = |lane| ran.iter().filter(move |window| window.0 == lane).map(|window| window.1);
            assert!(layout != Layout::Packed || LANES.iter().all(|&lane| numbers(lane).is_sorted()), "seed {seed}");
            let mut all: Vec<_> = LANES.into_iter().flat_map(numbers).collect();
            all.sort_unstable();
            assert!(all.into_iter().eq(0..300), "seed {seed}");
        }
    }
}
