//! One review on its way through the engine: cut into windows, run, and put together again.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use aspectd_core::review::{Analysis, Findings, Lease, Review};
use aspectd_core::text::{Passage, answers, language};
use parking_lot::Mutex;

use super::repeats::{Key, Repeats};
use crate::model::{Input, Model, Output};

#[derive(Clone, Debug, thiserror::Error)]
pub enum EngineError {
    /// This review cannot be analysed; others can.
    #[error("{0}")]
    Review(String),
    #[error("the device has failed: {0}")]
    Device(String),
}

pub type Outcome = Result<(Review, Analysis), EngineError>;

pub struct Request {
    pub review: Review,
    pub lease: Lease,
    pub submitted: Instant,
    pub reply: Box<dyn FnOnce(Outcome) + Send>,
}

struct Task {
    request: Request,
    /// Where to keep what is found.
    memory: Option<(Arc<Repeats>, Key)>,
    parts: Vec<Part>,
    unfinished_parts: usize,
}

/// A passage's outputs are held only until it is decoded.
struct Part {
    passage: Passage,
    outputs: Vec<Output>,
    unfinished_windows: usize,
    found: Findings,
}

/// The part of a review that goes into a batch. The task is gone once it has had its reply.
pub struct TaskWindow {
    pub input: Input,
    /// On a review's last window only, so that its wait is counted once.
    pub submitted: Option<Instant>,
    task: Arc<Mutex<Option<Task>>>,
    part: usize,
    window: usize,
}

impl Request {
    /// For a text whose findings are known.
    pub fn answer(mut self, (lang, mut found): (String, Findings), model: &Model) {
        self.review.lang = Some(lang.clone());
        answers::settle(&self.review, &mut found);
        (self.reply)(Ok((self.review, Analysis { found, lang, model: model.manifest.version.clone() })));
    }

    pub fn into_windows(mut self, model: &Model, memory: Option<(Arc<Repeats>, Key)>) -> Vec<TaskWindow> {
        if !self.lease.is_held() {
            (self.reply)(Err(EngineError::Review("nobody waits for it any more".to_owned())));
            return Vec::new();
        }
        let lang = language::of(&mut self.review).to_owned();
        let text = &self.review.text;
        // A text that broke the tokenizer would break it again after every restart.
        let Ok(Ok(passages)) = catch_unwind(AssertUnwindSafe(|| model.passages(text))) else {
            (self.reply)(Err(EngineError::Review("the tokenizer failed on this text".to_owned())));
            return Vec::new();
        };
        let (shared, mut windows) = (Arc::new(Mutex::new(None)), Vec::new());
        for (part, passage) in passages.iter().enumerate() {
            windows.extend(passage.windows.iter().enumerate().map(|(window, place)| {
                let input = model.network.input(&passage.tokens[place.reads.clone()], Some(&lang));
                TaskWindow { input, submitted: None, task: shared.clone(), part, window }
            }));
        }
        let part = |passage: Passage| Part {
            outputs: passage.windows.iter().map(|_| Output::default()).collect(),
            unfinished_windows: passage.windows.len(),
            found: Findings::default(),
            passage,
        };
        let task = Task {
            unfinished_parts: passages.len(),
            parts: passages.into_iter().map(part).collect(),
            request: self,
            memory,
        };
        match windows.last_mut() {
            Some(last) => (last.submitted, *shared.lock()) = (Some(task.request.submitted), Some(task)),
            None => task.finish(model),
        }
        windows
    }
}

impl TaskWindow {
    /// Stores the window's output, and replies if it was the last that the review waited for.
    pub fn complete(self, output: Result<Output, EngineError>, model: &Model) {
        let mut slot = self.task.lock();
        let Some(mut task) = slot.take() else { return };
        let part = &mut task.parts[self.part];
        match output {
            Ok(output) => part.outputs[self.window] = output,
            Err(error) => return (task.request.reply)(Err(error)),
        }
        part.unfinished_windows -= 1;
        if part.unfinished_windows == 0 {
            part.found = model.network.decode(&part.passage, &std::mem::take(&mut part.outputs));
            task.unfinished_parts -= 1;
        }
        if task.unfinished_parts == 0 {
            task.finish(model);
        } else {
            *slot = Some(task);
        }
    }
}

impl Task {
    fn finish(self, model: &Model) {
        let (lang, mut found) = (self.request.review.lang.clone().unwrap_or_default(), Findings::default());
        self.parts.into_iter().for_each(|part| found.append(part.found));
        if let Some((repeats, key)) = self.memory {
            repeats.keep(key, (lang.clone(), found.clone()));
        }
        self.request.answer((lang, found), model);
    }
}
