//! The lock around the backlog, at which free workers wait.

use parking_lot::{Condvar, Mutex};

use super::backlog::{Backlog, Lane, Work};
use super::task::{Request, TaskWindow};
use crate::model::Layout;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    AtOnce,
    WhenEmpty,
}

pub struct Queue {
    state: Mutex<State>,
    has_work: Condvar,
}

struct State {
    backlog: Backlog<Request, TaskWindow>,
    ending: Option<Ending>,
}

impl Queue {
    pub fn new(layout: Layout, batch_tokens: usize, workers: usize) -> Self {
        let state = State { backlog: Backlog::new(layout, batch_tokens, workers), ending: None };
        Self { state: Mutex::new(state), has_work: Condvar::new() }
    }

    pub fn batch_tokens(&self) -> usize {
        self.state.lock().backlog.batch_tokens()
    }

    pub fn lookahead(&self) -> usize {
        self.state.lock().backlog.lookahead()
    }

    pub fn shrink_batches(&self, failed_tokens: usize) -> Option<usize> {
        self.state.lock().backlog.shrink_batches(failed_tokens)
    }

    pub fn push(&self, lane: Lane, request: Request) {
        self.state.lock().backlog.push_review(lane, request.review.text.len(), request);
        self.has_work.notify_one();
    }

    pub fn push_windows(&self, lane: Lane, windows: Vec<TaskWindow>) {
        let backlog = &mut self.state.lock().backlog;
        windows.into_iter().for_each(|window| backlog.push_window(lane, window.input.ids.len(), window));
        self.has_work.notify_all();
    }

    pub fn free_a_session(&self) {
        let backlog = &mut self.state.lock().backlog;
        backlog.free_a_session();
        if !backlog.is_empty() {
            self.has_work.notify_one();
        }
    }

    pub fn close(&self, ending: Ending) {
        self.state.lock().ending = Some(ending);
        self.has_work.notify_all();
    }

    pub fn next(&self) -> Option<Work<Request, TaskWindow>> {
        let mut state = self.state.lock();
        while state.ending != Some(Ending::AtOnce) {
            let work = state.backlog.take();
            // A worker that is still tokenising, or that holds a session, will run what is left.
            if work.is_some() || state.ending.is_some() {
                if !state.backlog.is_empty() {
                    self.has_work.notify_one();
                }
                return work;
            }
            self.has_work.wait(&mut state);
        }
        None
    }
}
