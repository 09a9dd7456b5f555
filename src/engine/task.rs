//! One review on its way through the engine: cut into windows, run, and put together again.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use super::{EngineError, Outcome};
use crate::model::tags::TAG_COUNT;
use crate::model::{Input, Kind, Model, Output, Scores};
use crate::review::{Analysis, Aspect, ByteSpan, Review};
use crate::text::{Sentence, language, windows};

pub struct Request {
    pub review: Review,
    pub submitted: Instant,
    pub reply: Box<dyn FnOnce(Outcome) + Send>,
}

struct Task {
    request: Request,
    sentences: Vec<(Sentence, Vec<Scores>)>,
    /// What a generator has written so far.
    written: Vec<Aspect>,
    unfinished_windows: usize,
}

/// The part of a review that goes into a batch. The task is gone once it has had its reply.
pub struct TaskWindow {
    pub input: Input,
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
        let lang = (model.manifest.kind == Kind::Generator)
            .then(|| language::known_or_detected(self.review.lang.as_deref(), &self.review.text));
        let shared = Arc::new(Mutex::new(None));
        let mut found = Vec::new();
        for (index, sentence) in sentences
            .iter()
            .enumerate()
            .filter(|(_, sentence)| sentence.tokens.iter().any(|token| token.can_start_term))
        {
            found.extend(windows(sentence.tokens.len(), model.manifest.window_tokens - 2).into_iter().map(|window| {
                TaskWindow {
                    input: model.input(&sentence.tokens[window.reads.clone()], lang),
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
            written: Vec::new(),
            unfinished_windows: found.len(),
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
    /// Stores the window's output, and replies if it was the last that the review waited for.
    pub fn complete(self, output: Result<Output, EngineError>, model: &Model) {
        let mut slot = self.task.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(mut task) = slot.take() else { return };
        let (sentence, all_scores) = &mut task.sentences[self.sentence];
        match output {
            Ok(Output::Scores(scores)) => {
                let decided = &scores[self.decides.start - self.first_read..][..self.decides.len()];
                all_scores[self.decides].copy_from_slice(decided);
            }
            Ok(Output::Written(written)) => {
                let tokens = &self.input.tokens;
                let decided =
                    written.terms.iter().filter(|term| self.decides.contains(&(self.first_read + term.tokens.start)));
                task.written.extend(decided.map(|term| Aspect {
                    span: ByteSpan::new(tokens[term.tokens.start].span.start, tokens[term.tokens.end - 1].span.end),
                    sentence: sentence.span,
                    polarity: term.polarity,
                    confidence: model.manifest.decoding.confidence(term.probability),
                }));
            }
            Err(error) => return (task.request.reply)(Err(error)),
        }
        task.unfinished_windows -= 1;
        if task.unfinished_windows == 0 {
            task.finish(model);
        } else {
            *slot = Some(task);
        }
    }
}

impl Task {
    fn finish(self, model: &Model) {
        let Request { review, reply, .. } = self.request;
        let mut aspects = self.written;
        // A term that starts in one window may run into one that the next window wrote.
        aspects.sort_by_key(|aspect| aspect.span);
        aspects.dedup_by(|next, kept| next.span.start < kept.span.end);
        aspects.extend(self.sentences.iter().flat_map(|(sentence, scores)| model.decode(sentence, scores)));
        let analysis = Analysis {
            aspects,
            lang: review.lang.clone().unwrap_or_else(|| language::detect(&review.text).to_owned()),
            model: model.manifest.version.clone(),
        };
        reply(Ok((review, analysis)));
    }
}
