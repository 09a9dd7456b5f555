//! The session of a tagger or a span model: windows of token ids in, scores for each token out.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ort::memory::{Allocator, MemoryInfo};
use ort::session::Session;
use ort::value::Tensor;

use super::embeddings::Embeddings;
use super::fused::POSITIONS;
use super::manifest::Manifest;
use super::tags::TAG_COUNT;
use super::{Input, Layout, Place};

/// One token's score for each of the manifest's labels. A span model leaves the last ones at 0.
pub type Scores = [f32; TAG_COUNT];

const LENGTHS: &str = "lengths";
/// Tensor cores want multiples of 8, and fewer shapes mean fewer kernels to choose.
const LENGTH_STEP: usize = 16;

pub struct Scorer {
    embeddings: Arc<Embeddings>,
    width: usize,
    labels: usize,
    // This must be dropped before its session.
    host: Allocator,
    session: Session,
    pub layout: Layout,
}

impl Scorer {
    pub fn new(manifest: &Manifest, embeddings: Arc<Embeddings>, session: Session, place: &Place) -> Result<Self> {
        let takes = |name| session.inputs().iter().any(|input| input.name() == name);
        let step = if takes(LENGTHS) { LENGTH_STEP } else { 1 };
        let layout =
            if takes(POSITIONS) { Layout::Packed } else { Layout::Rows { step, most: manifest.window_tokens } };
        let (width, labels) = (manifest.width, manifest.labels.len());
        let host = Allocator::new(&session, place.host_memory()?)?;
        Ok(Self { embeddings, width, labels, host, session, layout })
    }

    /// Scores each window's tokens, less the control token at either end.
    pub fn run(&mut self, inputs: &[&Input]) -> Result<Vec<Vec<Scores>>> {
        let (width, labels) = (self.width, self.labels);
        let lengths = || inputs.iter().map(|input| input.ids.len());
        let row = self.layout.row(lengths().max().unwrap_or(0));
        let is_masked = matches!(self.layout, Layout::Rows { step: LENGTH_STEP, .. });
        let fits = |length| length >= 2 && row.is_none_or(|row| row == length || is_masked);
        ensure!(lengths().all(fits), "the windows do not form a batch");
        let mut tokens = 0;
        let place = |length| {
            let first = tokens;
            tokens += row.unwrap_or(length);
            first..first + length
        };
        let places: Vec<_> = lengths().map(place).collect();

        let mut words =
            Tensor::<f32>::new(&self.host, row.map_or(vec![tokens, width], |row| vec![inputs.len(), row, width]))?;
        let (_, vectors) = words.extract_tensor_mut();
        for (input, place) in inputs.iter().zip(&places) {
            for (&id, vector) in input.ids.iter().zip(vectors[place.start * width..].chunks_exact_mut(width)) {
                self.embeddings.look_up(id, vector);
            }
        }
        let mut binding = self.session.create_binding()?;
        binding.bind_input("words", &words)?;
        let integers = |values: Vec<i32>| Tensor::from_array(([values.len()], values));
        if row.is_none() {
            binding.bind_input(POSITIONS, &integers(lengths().flat_map(|length| 0..length as i32).collect())?)?;
        } else if is_masked {
            binding.bind_input(LENGTHS, &integers(lengths().map(|length| length as i32).collect())?)?;
        }
        binding.bind_output_to_device("logits", &MemoryInfo::default())?;
        let outputs = self.session.run_binding(&binding)?;
        let (_, logits) = outputs.get("logits").context("the graph gave no logits")?.try_extract_tensor::<f32>()?;
        ensure!(logits.len() == tokens * labels, "the graph's output has the wrong shape");

        let widened = |own: &[f32]| {
            let mut scores = [0.0; TAG_COUNT];
            scores[..labels].copy_from_slice(own);
            scores
        };
        let inner = places.iter().map(|place| &logits[(place.start + 1) * labels..(place.end - 1) * labels]);
        let scores: Vec<Vec<_>> = inner.map(|window| window.chunks(labels).map(widened).collect()).collect();
        ensure!(
            scores.iter().flatten().flatten().all(|score| score.is_finite()),
            "the model gave a score that is not a number"
        );
        Ok(scores)
    }
}
