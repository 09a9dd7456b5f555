//! A worker tokenises, runs batches and decodes, so no stage needs a thread count of its own.

use std::sync::Arc;

use super::backlog::Work;
use super::batcher::bisect;
use super::meters::Meters;
use super::queue::Queue;
use super::task::{EngineError, Request, TaskWindow};
use crate::golden::{self, Golden};
use crate::model::{Discards, Input, Model, Output, Session};

pub struct Worker {
    pub model: Arc<Model>,
    pub session: Box<dyn Session>,
    pub golden: Vec<Golden>,
    pub meters: Meters,
}

impl Worker {
    pub fn serve(mut self, queue: &Queue) {
        while let Some(work) = queue.next() {
            match work {
                Work::Tokenise(lane, requests) => {
                    queue.push_windows(lane, requests.into_iter().flat_map(|request| self.tokenise(request)).collect());
                }
                Work::Run(batch) => self.run(batch, queue),
            }
        }
    }

    fn tokenise(&self, request: Request) -> Vec<TaskWindow> {
        self.meters.tokenising.observe_closure_duration(|| request.into_windows(&self.model))
    }

    fn run(&mut self, batch: Vec<TaskWindow>, queue: &Queue) {
        let inputs: Vec<_> = batch.iter().map(|window| &window.input).collect();
        let tokens = self.meters.count_batch(&inputs, self.session.layout());
        let waits = &self.meters.waiting;
        batch.iter().filter_map(|window| window.submitted).for_each(|at| waits.observe(at.elapsed().as_secs_f64()));
        let timer = self.meters.inference.start_timer();
        let mut has_failed = false;
        let mut results = bisect(&inputs, &mut |inputs| self.session.run(inputs).inspect_err(|_| has_failed = true));
        timer.observe_duration();
        // A review is to blame only if the device still does other work, and the review fails again.
        let is_device_broken = results.iter().any(Result::is_err) && !self.is_device_sound(&inputs);
        if !is_device_broken {
            self.retry_failed(&inputs, &mut results);
        }
        // Each library words a lack of memory differently, but it always spares the batch's parts.
        if has_failed
            && inputs.len() > 1
            && results.iter().all(Result::is_ok)
            && let Some(batch_tokens) = queue.shrink_batches(tokens)
        {
            tracing::warn!(batch_tokens, "a batch was too large for the device, so batches are now smaller");
        }
        let blame = if is_device_broken { EngineError::Device } else { EngineError::Review };
        for (window, result) in batch.into_iter().zip(results) {
            if let Some(output) = result.as_ref().ok().filter(|output| output.discards != Discards::default()) {
                self.meters.count_discards(output.discards);
            }
            window.complete(result.map_err(|error| blame(format!("{error:#}"))), &self.model);
        }
    }

    fn is_device_sound(&mut self, inputs: &[&Input]) -> bool {
        let longest = inputs.iter().map(|input| input.ids.len()).max().unwrap_or(0);
        golden::verify(&self.model, &mut *self.session, &self.golden).is_ok()
            && golden::fill_window(&self.model, &mut *self.session, longest).is_ok()
    }

    fn retry_failed(&mut self, inputs: &[&Input], results: &mut [anyhow::Result<Output>]) {
        for (input, result) in inputs.iter().zip(results).filter(|(_, result)| result.is_err()) {
            if let Some(output) = self.session.run(&[input]).ok().and_then(|mut outputs| outputs.pop()) {
                *result = Ok(output);
            }
        }
    }
}
