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

/// Lanes that have work get batches in turn, so a backlog in one cannot starve another.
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
    Run(Vec<W>),
}

/// Holds reviews `R` until they are tokenised, and their windows `W` until they run.
pub struct Backlog<R, W> {
    lanes: [Waiting<R, W>; LANES.len()],
    turn: usize,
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

    pub fn take(&mut self) -> Option<Work<R, W>> {
        let mut turns = (self.turn..).take(LANES.len()).map(|turn| turn % LANES.len());
        let (index, work) = turns.find_map(|index| Some((index, self.take_from(index)?)))?;
        // Reviews without words never fill a batch, so tokenising must use up a turn too.
        self.turn = index + 1;
        self.calm += usize::from(matches!(work, Work::Run(_)));
        if self.calm >= self.calm_to_grow {
            (self.calm, self.batch_tokens) = (0, self.largest_tokens.min(2 * self.batch_tokens));
        }
        Some(work)
    }

    fn take_from(&mut self, index: usize) -> Option<Work<R, W>> {
        let (lookahead, waiting) = (self.lookahead(), &mut self.lanes[index]);
        let ready = waiting.windows.waiting_tokens();
        if ready < lookahead && !waiting.reviews.is_empty() {
            return Some(Work::Tokenise(LANES[index], waiting.take_reviews()));
        }
        // Until there is a backlog, a review is done sooner if all workers take a part of it.
        let share = if self.layout == Layout::Packed { SMALLEST_SHARE.max(ready / self.workers) } else { usize::MAX };
        waiting.windows.next_batch(share.min(self.batch_tokens)).map(Work::Run)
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
        assert_eq!(backlog.take(), Some(Work::Run(vec!["main"])));
        assert_eq!(backlog.take(), Some(Work::Tokenise(Lane::Api, vec!["api"])));
    }

    #[test]
    fn a_lone_review_is_shared_among_the_workers() {
        let mut backlog = Backlog::<(), _>::new(Layout::Packed, 256, 2);
        (0..4).for_each(|window| backlog.push_window(Lane::Main, 30, window));
        assert_eq!(backlog.take(), Some(Work::Run(vec![0, 1])));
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
                    Some(Work::Run(batch)) => {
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
