//! The session of a tagger or a span model: windows of token ids in, scores for each token out.

use std::sync::Arc;

use anyhow::{Result, ensure};
use ort::session::Session;
use ort::value::TensorRef;

use super::Input;
use super::embeddings::Embeddings;
use super::manifest::Manifest;
use super::tags::TAG_COUNT;

/// One token's score for each of the manifest's labels. A span model leaves the last ones at 0.
pub type Scores = [f32; TAG_COUNT];

pub struct Scorer {
    embeddings: Arc<Embeddings>,
    width: usize,
    labels: usize,
    session: Session,
    /// The fp16 graph masks padding. The int8 graph has no mask, and is never padded.
    takes_lengths: bool,
    words: Vec<f32>,
}

impl Scorer {
    pub fn new(manifest: &Manifest, embeddings: Arc<Embeddings>, session: Session) -> Self {
        let takes_lengths = session.inputs().iter().any(|input| input.name() == "lengths");
        let (width, labels) = (manifest.width, manifest.labels.len());
        Self { embeddings, width, labels, session, takes_lengths, words: Vec::new() }
    }

    /// Scores each window's tokens, less the control token at either end.
    pub fn run(&mut self, inputs: &[&Input]) -> Result<Vec<Vec<Scores>>> {
        let (width, labels) = (self.width, self.labels);
        let windows: Vec<&[u32]> = inputs.iter().map(|input| &input.ids[..]).collect();
        let longest = windows.iter().map(|ids| ids.len()).max().unwrap_or(0);
        ensure!(
            windows.iter().all(|ids| ids.len() >= 2 && (self.takes_lengths || ids.len() == longest)),
            "the windows do not form a batch"
        );
        self.words.clear();
        self.words.resize(windows.len() * longest * width, 0.0);
        for (row, ids) in windows.iter().enumerate() {
            for (&id, vector) in ids.iter().zip(self.words[row * longest * width..].chunks_exact_mut(width)) {
                self.embeddings.look_up(id, vector);
            }
        }
        let lengths: Vec<i32> = windows.iter().map(|ids| ids.len() as i32).collect();
        let mut inputs =
            ort::inputs!["words" => TensorRef::from_array_view(([windows.len(), longest, width], &self.words[..]))?];
        if self.takes_lengths {
            inputs.push(("lengths".into(), TensorRef::from_array_view(([windows.len()], &lengths[..]))?.into()));
        }
        let outputs = self.session.run(inputs)?;
        ensure!(outputs.contains_key("logits"), "the graph has no output named logits");
        let (_, logits) = outputs["logits"].try_extract_tensor::<f32>()?;
        ensure!(logits.len() == windows.len() * longest * labels, "the graph's output has the wrong shape");
        let widened = |own: &[f32]| {
            let mut scores = [0.0; TAG_COUNT];
            scores[..labels].copy_from_slice(own);
            scores
        };
        let rows = logits.chunks(longest.max(1) * labels).zip(windows);
        let scores: Vec<Vec<_>> = rows
            .map(|(row, ids)| row[labels..(ids.len() - 1) * labels].chunks(labels).map(widened).collect())
            .collect();
        ensure!(
            scores.iter().flatten().flatten().all(|score| score.is_finite()),
            "the model gave a score that is not a number"
        );
        Ok(scores)
    }
}
