//! A worker tokenises, runs batches and decodes, so no stage needs a thread count of its own.

use std::sync::Arc;

use super::EngineError;
use super::batcher::bisect;
use super::meters::{Discards, Meters, Stage};
use super::queue::{Queue, Work};
use super::task::{Request, TaskWindow};
use crate::model::golden::{self, Golden};
use crate::model::{Input, Model, Output, Runner};

pub struct Worker {
    pub model: Arc<Model>,
    pub runner: Runner,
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
        self.meters.stage(Stage::Tokenise).observe_closure_duration(|| request.into_windows(&self.model))
    }

    fn run(&mut self, batch: Vec<TaskWindow>, queue: &Queue) {
        let inputs: Vec<_> = batch.iter().map(|window| &window.input).collect();
        let tokens = self.meters.count_batch(&inputs, self.runner.layout());
        let waits = self.meters.stage(Stage::Queue);
        batch.iter().filter_map(|window| window.submitted).for_each(|at| waits.observe(at.elapsed().as_secs_f64()));
        let timer = self.meters.stage(Stage::Inference).start_timer();
        let mut has_failed = false;
        let mut results = bisect(&inputs, &mut |inputs| self.runner.run(inputs).inspect_err(|_| has_failed = true));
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
            if let Ok(Output::Written(written)) = &result {
                self.meters.count_discards(Discards { malformed: written.malformed, absent: written.absent });
            }
            window.complete(result.map_err(|error| blame(format!("{error:#}"))), &self.model);
        }
    }

    fn is_device_sound(&mut self, inputs: &[&Input]) -> bool {
        let longest = inputs.iter().map(|input| input.ids.len()).max().unwrap_or(0);
        golden::verify(&mut self.runner, &self.golden).is_ok() && golden::fill_window(&mut self.runner, longest).is_ok()
    }

    fn retry_failed(&mut self, inputs: &[&Input], results: &mut [anyhow::Result<Output>]) {
        for (input, result) in inputs.iter().zip(results).filter(|(_, result)| result.is_err()) {
            if let Some(output) = self.runner.run(&[input]).ok().and_then(|mut outputs| outputs.pop()) {
                *result = Ok(output);
            }
        }
    }
}
