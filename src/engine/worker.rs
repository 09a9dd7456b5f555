//! The workers and their shared queue. Each worker tokenises, runs batches and decodes, so no
//! stage needs a thread count of its own.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::EngineError;
use super::batcher::{Batcher, bisect};
use super::task::{Request, TaskWindow};
use crate::model::golden::{self, Golden};
use crate::model::{Model, Runner};

/// Tokenising this far ahead gives most lengths enough windows to fill a batch.
const LOOKAHEAD_BATCHES: usize = 128;
const BYTES_PER_TURN: usize = 4096;

pub struct Queue {
    state: Mutex<State>,
    has_work: Condvar,
    lookahead_tokens: usize,
}

struct State {
    requests: VecDeque<Request>,
    batcher: Batcher<TaskWindow>,
    is_closed: bool,
}

enum Work {
    Tokenise(Vec<Request>),
    Run(Vec<TaskWindow>),
}

impl Queue {
    pub fn new(length_step: usize, batch_tokens: usize) -> Self {
        let state =
            State { requests: VecDeque::new(), batcher: Batcher::new(length_step, batch_tokens), is_closed: false };
        Self {
            state: Mutex::new(state),
            has_work: Condvar::new(),
            lookahead_tokens: batch_tokens.saturating_mul(LOOKAHEAD_BATCHES),
        }
    }

    pub fn push(&self, request: Request) {
        self.lock().requests.push_back(request);
        self.has_work.notify_one();
    }

    pub fn close(&self) {
        self.lock().is_closed = true;
        self.has_work.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next(&self) -> Option<Work> {
        let mut state = self.lock();
        while !state.is_closed {
            if state.batcher.waiting_tokens() < self.lookahead_tokens && !state.requests.is_empty() {
                let mut bytes = 0;
                let has_room = |request: &&Request| {
                    let before = bytes;
                    bytes += request.review.text.len() + 1;
                    before < BYTES_PER_TURN
                };
                let count = state.requests.iter().take_while(has_room).count();
                return Some(Work::Tokenise(state.requests.drain(..count).collect()));
            }
            if let Some(batch) = state.batcher.next_batch() {
                return Some(Work::Run(batch));
            }
            state = self.has_work.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }
}

pub struct Worker {
    pub model: Arc<Model>,
    pub runner: Runner,
    pub golden: Vec<Golden>,
}

impl Worker {
    pub fn serve(mut self, queue: &Queue) {
        while let Some(work) = queue.next() {
            match work {
                Work::Tokenise(requests) => {
                    let windows: Vec<_> =
                        requests.into_iter().flat_map(|request| request.into_windows(&self.model)).collect();
                    let mut state = queue.lock();
                    windows.into_iter().for_each(|window| state.batcher.push(window.ids.len(), window));
                    queue.has_work.notify_all();
                }
                Work::Run(batch) => self.run(batch),
            }
        }
    }

    fn run(&mut self, batch: Vec<TaskWindow>) {
        let ids: Vec<&[u32]> = batch.iter().map(|window| &window.ids[..]).collect();
        let results = bisect(&ids, &mut |ids| self.runner.run(ids));
        // A review is to blame only if the device still gets the golden examples right.
        let is_device_broken =
            results.iter().any(Result::is_err) && golden::verify(&mut self.runner, &self.golden).is_err();
        let blame = if is_device_broken { EngineError::Device } else { EngineError::Review };
        for (window, result) in batch.into_iter().zip(results) {
            window.complete(result.map_err(|error| blame(format!("{error:#}"))), &self.model);
        }
    }
}
