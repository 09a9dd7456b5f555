//! A worker tokenises, runs batches and decodes, so no stage needs a thread count of its own. It
//! holds a session only while a batch runs. A GPU has more threads than sessions, so one of them
//! feeds it the next batch while the last is still being decoded.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::backlog::{Lane, Work};
use super::batcher::bisect;
use super::meters::Meters;
use super::queue::Queue;
use super::repeats::{Key, Repeats};
use super::task::{EngineError, Request, TaskWindow};
use crate::golden::{self, Golden};
use crate::model::{Discards, Input, Model, Output, Session};

/// What all of an engine's threads share.
pub struct Workers {
    pub model: Arc<Model>,
    pub sessions: Vec<Mutex<Box<dyn Session>>>,
    pub threads: usize,
    pub queue: Arc<Queue>,
    pub repeats: Option<Arc<Repeats>>,
    pub golden: Vec<Golden>,
    pub meters: Meters,
}

impl Workers {
    pub fn serve(&self, thread: usize) {
        while let Some(work) = self.queue.next() {
            let (started, mut on_device) = (Instant::now(), 0.0);
            let (Work::Tokenise(lane, _) | Work::Run(lane, _)) = work;
            match work {
                Work::Tokenise(_, requests) => {
                    let windows = requests.into_iter().flat_map(|request| self.tokenise(lane, request));
                    self.queue.push_windows(lane, windows.collect());
                }
                Work::Run(_, batch) => {
                    let results = self.on_a_session(thread, |session| self.run(session, &batch));
                    on_device = started.elapsed().as_secs_f64();
                    batch.into_iter().zip(results).for_each(|(window, result)| window.complete(result, &self.model));
                }
            }
            // An evaluation takes only what is left over, so it is no reason to add a replica.
            if lane != Lane::Evaluation {
                let seconds =
                    if self.threads > self.sessions.len() { on_device } else { started.elapsed().as_secs_f64() };
                self.meters.busy.inc_by(seconds / self.sessions.len() as f64);
            }
        }
    }

    fn tokenise(&self, lane: Lane, request: Request) -> Vec<TaskWindow> {
        let repeats = self.repeats.clone().filter(|_| lane != Lane::Evaluation);
        let memory = repeats.map(|repeats| (repeats, Key::of(&request.review)));
        if let Some(known) = memory.as_ref().and_then(|(repeats, key)| repeats.recall(key)) {
            self.meters.repeats.inc();
            request.answer(known, &self.model);
            return Vec::new();
        }
        self.meters.tokenising.observe_closure_duration(|| request.into_windows(&self.model, memory))
    }

    /// The queue gives out a batch only when a session is free. A thread tries its own first, whose buffers are in its cache.
    fn on_a_session<T>(&self, thread: usize, work: impl FnOnce(&mut dyn Session) -> T) -> T {
        let mut next = thread;
        let result = loop {
            match self.sessions[next % self.sessions.len()].try_lock() {
                Some(mut session) => break work(&mut **session),
                None => next += 1,
            }
        };
        self.queue.free_a_session();
        result
    }

    fn run(&self, session: &mut dyn Session, batch: &[TaskWindow]) -> Vec<Result<Output, EngineError>> {
        let inputs: Vec<_> = batch.iter().map(|window| &window.input).collect();
        let tokens = self.meters.count_batch(&inputs, session.layout());
        let waits = &self.meters.waiting;
        batch.iter().filter_map(|window| window.submitted).for_each(|at| waits.observe(at.elapsed().as_secs_f64()));
        let timer = self.meters.inference.start_timer();
        let mut has_failed = false;
        let mut results = bisect(&inputs, &mut |inputs| session.run(inputs).inspect_err(|_| has_failed = true));
        timer.observe_duration();
        // A review is to blame only if the device still does other work, and the review fails again.
        let is_device_broken = results.iter().any(Result::is_err) && !self.is_device_sound(session, &inputs);
        if !is_device_broken {
            retry_failed(session, &inputs, &mut results);
        }
        // Each library words a lack of memory differently, but it always spares the batch's parts.
        if has_failed
            && inputs.len() > 1
            && results.iter().all(Result::is_ok)
            && let Some(batch_tokens) = self.queue.shrink_batches(tokens)
        {
            tracing::warn!(batch_tokens, "a batch was too large for the device, so batches are now smaller");
        }
        for output in results.iter().flatten().filter(|output| output.discards != Discards::default()) {
            self.meters.count_discards(output.discards);
        }
        let blame = if is_device_broken { EngineError::Device } else { EngineError::Review };
        results.into_iter().map(|result| result.map_err(|error| blame(format!("{error:#}")))).collect()
    }

    fn is_device_sound(&self, session: &mut dyn Session, inputs: &[&Input]) -> bool {
        let longest = inputs.iter().map(|input| input.ids.len()).max().unwrap_or(0);
        golden::verify(&self.model, session, &self.golden).is_ok()
            && golden::fill_window(&self.model, session, longest).is_ok()
    }
}

fn retry_failed(session: &mut dyn Session, inputs: &[&Input], results: &mut [anyhow::Result<Output>]) {
    for (input, result) in inputs.iter().zip(results).filter(|(_, result)| result.is_err()) {
        if let Some(output) = session.run(&[input]).ok().and_then(|mut outputs| outputs.pop()) {
            *result = Ok(output);
        }
    }
}
