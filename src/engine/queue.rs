//! The work that waits for a worker, in lanes that take turns.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::batcher::Batcher;
use super::task::{Request, TaskWindow};
use crate::model::Layout;

const BYTES_PER_TURN: usize = 4096;
/// Below this, reading the weights takes a CPU too large a part of a batch's time.
const SMALLEST_SHARE: usize = 48;

/// Lanes that have work get batches in turn, so a backlog in one cannot starve another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Main,
    Api,
    Evaluation,
}

const LANES: [Lane; 3] = [Lane::Main, Lane::Api, Lane::Evaluation];

pub struct Queue {
    state: Mutex<State>,
    has_work: Condvar,
    layout: Layout,
    workers: usize,
}

struct State {
    lanes: [Waiting; LANES.len()],
    turn: usize,
    batch_tokens: usize,
    ending: Option<Ending>,
}

struct Waiting {
    requests: VecDeque<Request>,
    batcher: Batcher<TaskWindow>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    AtOnce,
    WhenEmpty,
}

pub enum Work {
    Tokenise(Lane, Vec<Request>),
    Run(Vec<TaskWindow>),
}

impl Queue {
    pub fn new(layout: Layout, batch_tokens: usize, workers: usize) -> Self {
        let waiting = |_| Waiting { requests: VecDeque::new(), batcher: Batcher::new(layout) };
        Self {
            state: Mutex::new(State { lanes: LANES.map(waiting), turn: 0, batch_tokens, ending: None }),
            has_work: Condvar::new(),
            layout,
            workers,
        }
    }

    pub fn batch_tokens(&self) -> usize {
        self.lock().batch_tokens
    }

    /// Halves the budget, unless that was done since the batch that failed was taken.
    pub fn shrink_batches(&self, failed_tokens: usize) -> Option<usize> {
        let budget = &mut self.lock().batch_tokens;
        (failed_tokens <= *budget).then(|| {
            *budget = budget.div_ceil(2);
            *budget
        })
    }

    /// How many tokens to have ready. Rows need far more, so that most lengths can fill a batch.
    pub fn lookahead(&self, batch_tokens: usize) -> usize {
        match self.layout {
            Layout::Packed => batch_tokens * self.workers,
            Layout::Rows { step, .. } => batch_tokens * 128 / step,
        }
    }

    pub fn push(&self, lane: Lane, request: Request) {
        self.lock().lanes[lane as usize].requests.push_back(request);
        self.has_work.notify_one();
    }

    pub fn push_windows(&self, lane: Lane, windows: Vec<TaskWindow>) {
        let batcher = &mut self.lock().lanes[lane as usize].batcher;
        windows.into_iter().for_each(|window| batcher.push(window.input.ids.len(), window));
        self.has_work.notify_all();
    }

    pub fn close(&self, ending: Ending) {
        self.lock().ending = Some(ending);
        self.has_work.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn next(&self) -> Option<Work> {
        let mut state = self.lock();
        while state.ending != Some(Ending::AtOnce) {
            for index in (state.turn..).take(LANES.len()).map(|turn| turn % LANES.len()) {
                let (budget, waiting) = (state.batch_tokens, &mut state.lanes[index]);
                let ready = waiting.batcher.waiting_tokens();
                if ready < self.lookahead(budget) && !waiting.requests.is_empty() {
                    let requests = waiting.take_requests();
                    // Reviews without words never fill a batch, so tokenising must use up a turn too.
                    state.turn = index + 1;
                    return Some(Work::Tokenise(LANES[index], requests));
                }
                // Until there is a backlog, a review is done sooner if all workers take a part of it.
                let share =
                    if self.layout == Layout::Packed { SMALLEST_SHARE.max(ready / self.workers) } else { budget };
                if let Some(batch) = waiting.batcher.next_batch(share.min(budget)) {
                    state.turn = index + 1;
                    return Some(Work::Run(batch));
                }
            }
            // A worker that is still tokenising will run its own windows.
            if state.ending.is_some() {
                break;
            }
            state = self.has_work.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }
}

impl Waiting {
    fn take_requests(&mut self) -> Vec<Request> {
        let mut bytes = 0;
        let has_room = |request: &&Request| {
            let before = bytes;
            bytes += request.review.text.len() + 1;
            before < BYTES_PER_TURN
        };
        let count = self.requests.iter().take_while(has_room).count();
        self.requests.drain(..count).collect()
    }
}
