//! One review on its way through the engine: cut into windows, scored, and put together again.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use super::{EngineError, Outcome};
use crate::model::tags::TAG_COUNT;
use crate::model::{Model, Scores, decode};
use crate::review::{Analysis, Review};
use crate::text::{Sentence, language, windows};

pub struct Request {
    pub review: Review,
    pub submitted: Instant,
    pub reply: Box<dyn FnOnce(Outcome) + Send>,
}

struct Task {
    request: Request,
    sentences: Vec<(Sentence, Vec<Scores>)>,
    unscored_windows: usize,
}

/// The part of a review that goes into a batch. The task is gone once it has had its reply.
pub struct TaskWindow {
    pub ids: Vec<u32>,
    /// On a review's last window only, so that its wait is counted once.
    pub submitted: Option<Instant>,
    task: Arc<Mutex<Option<Task>>>,
    sentence: usize,
    first_read: usize,
    decides: Range<usize>,
}

impl Request {
    pub fn into_windows(self, model: &Model) -> Vec<TaskWindow> {
        // A text that broke the tokenizer would break it again after every restart.
        let sentences = match catch_unwind(AssertUnwindSafe(|| model.tokenizer.sentences(&self.review.text))) {
            Ok(Ok(sentences)) => sentences,
            _ => {
                (self.reply)(Err(EngineError::Review("the tokenizer failed on this text".to_owned())));
                return Vec::new();
            }
        };
        let shared = Arc::new(Mutex::new(None));
        let mut found = Vec::new();
        for (index, sentence) in sentences
            .iter()
            .enumerate()
            .filter(|(_, sentence)| sentence.tokens.iter().any(|token| token.can_start_term))
        {
            found.extend(windows(sentence.tokens.len(), model.manifest.window_tokens - 2).into_iter().map(|window| {
                TaskWindow {
                    ids: model.tokenizer.framed(&sentence.tokens[window.reads.clone()]),
                    submitted: None,
                    task: shared.clone(),
                    sentence: index,
                    first_read: window.reads.start,
                    decides: window.decides,
                }
            }));
        }
        if let Some(last) = found.last_mut() {
            last.submitted = Some(self.submitted);
        }
        let with_room = |sentence: Sentence| {
            let scores = vec![[0.0; TAG_COUNT]; sentence.tokens.len()];
            (sentence, scores)
        };
        let task = Task {
            request: self,
            sentences: sentences.into_iter().map(with_room).collect(),
            unscored_windows: found.len(),
        };
        if found.is_empty() {
            task.finish(model);
        } else {
            *shared.lock().unwrap_or_else(PoisonError::into_inner) = Some(task);
        }
        found
    }
}

impl TaskWindow {
    /// Stores the window's scores, and replies if they were the last that the review waited for.
    pub fn complete(self, scores: Result<Vec<Scores>, EngineError>, model: &Model) {
        let mut slot = self.task.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(mut task) = slot.take() else { return };
        let scores = match scores {
            Ok(scores) => scores,
            Err(error) => return (task.request.reply)(Err(error)),
        };
        let decided = &scores[self.decides.start - self.first_read..][..self.decides.len()];
        task.sentences[self.sentence].1[self.decides].copy_from_slice(decided);
        task.unscored_windows -= 1;
        if task.unscored_windows == 0 {
            task.finish(model);
        } else {
            *slot = Some(task);
        }
    }
}

impl Task {
    fn finish(self, model: &Model) {
        let Request { review, reply, .. } = self.request;
        let analysis = Analysis {
            aspects: self
                .sentences
                .iter()
                .flat_map(|(sentence, scores)| decode(sentence, scores, model.manifest.decoding))
                .collect(),
            lang: review.lang.clone().unwrap_or_else(|| language::detect(&review.text).to_owned()),
            model: model.manifest.version.clone(),
        };
        reply(Ok((review, analysis)));
    }
}
