//! One worker's session: windows of token ids in, tag scores out.

use std::sync::Arc;

use anyhow::{Result, ensure};
use ort::session::Session;
use ort::value::TensorRef;

use super::tags::TAG_COUNT;
use super::{Device, Model, Runtime};

/// One token's score for each tag.
pub type Scores = [f32; TAG_COUNT];

pub struct Runner {
    pub(super) model: Arc<Model>,
    session: Session,
    /// The fp16 graph masks padding. The int8 graph has no mask, and is never padded.
    takes_lengths: bool,
    words: Vec<f32>,
}

impl Runner {
    pub fn new(model: Arc<Model>, runtime: &Runtime, graph: &[u8], device: Device) -> Result<Self> {
        let session = runtime.session(graph, device)?;
        let takes_lengths = session.inputs().iter().any(|input| input.name() == "lengths");
        Ok(Self { model, session, takes_lengths, words: Vec::new() })
    }

    /// Scores each window's tokens, less the control token at either end.
    pub fn run(&mut self, windows: &[&[u32]]) -> Result<Vec<Vec<Scores>>> {
        let width = self.model.manifest.width;
        let longest = windows.iter().map(|ids| ids.len()).max().unwrap_or(0);
        ensure!(
            windows.iter().all(|ids| ids.len() >= 2 && (self.takes_lengths || ids.len() == longest)),
            "the windows do not form a batch"
        );
        self.words.clear();
        self.words.resize(windows.len() * longest * width, 0.0);
        for (row, ids) in windows.iter().enumerate() {
            for (&id, vector) in ids.iter().zip(self.words[row * longest * width..].chunks_exact_mut(width)) {
                self.model.embeddings.look_up(id, vector);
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
        ensure!(logits.len() == windows.len() * longest * TAG_COUNT, "the graph's output has the wrong shape");
        let rows = logits.as_chunks::<TAG_COUNT>().0.chunks(longest.max(1));
        let scores: Vec<_> = rows.zip(windows).map(|(row, ids)| row[1..ids.len() - 1].to_vec()).collect();
        ensure!(
            scores.iter().flatten().flatten().all(|score| score.is_finite()),
            "the model gave a score that is not a number"
        );
        Ok(scores)
    }
}
