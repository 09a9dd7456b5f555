//! What taggers and span models share: an encoder that gives named scores for each token.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use aspectd_core::text::{Passage, Token, Tokenizer};
use ort::memory::{Allocator, MemoryInfo};
use ort::value::Tensor;

use crate::bundle::{self, Bundle};
use crate::embeddings::Embeddings;
use crate::manifest::Manifest;
use crate::model::{Input, Layout, Output, Session};
use crate::runtime::fused::POSITIONS;
use crate::runtime::{Graphs, IDS, Place, Runtime};
use crate::scores::{Scores, Table};

const LENGTHS: &str = "lengths";
/// Tensor cores want multiples of 8, and fewer shapes mean fewer kernels to choose.
const LENGTH_STEP: usize = 16;

/// From a window's scores to the probabilities that its golden example records.
type Probe = fn(&Scores) -> Vec<f32>;

pub struct Encoder {
    pub manifest: Manifest,
    tokenizer: Arc<Tokenizer>,
    embeddings: Arc<Embeddings>,
}

impl Encoder {
    pub fn load(bundle: &Bundle, tokenizer: Arc<Tokenizer>) -> Result<Self> {
        let misfit = || format!("{} does not fit the tokenizer", bundle::WORDS);
        let embeddings = Embeddings::new(bundle.read(bundle::WORDS)?, bundle.manifest.width).with_context(misfit)?;
        ensure!(embeddings.rows() == tokenizer.vocabulary_size(), misfit());
        Ok(Self { manifest: bundle.manifest.clone(), tokenizer, embeddings: Arc::new(embeddings) })
    }

    pub fn input(&self, window: &[Token]) -> Input {
        Input { ids: self.tokenizer.framed(window), tokens: Vec::new() }
    }

    pub fn open(&self, runtime: &Runtime, graphs: &Graphs, place: &Place, probe: Probe) -> Result<Box<dyn Session>> {
        let [graph] = &graphs.files[..] else { bail!("these graphs are not an encoder's") };
        let session = runtime.session(graph, graphs.fused.as_ref().ok(), place)?;
        let takes = |name| session.inputs().iter().any(|input| input.name() == name);
        let (step, most) = (if takes(LENGTHS) { LENGTH_STEP } else { 1 }, self.manifest.window_tokens);
        Ok(Box::new(Scorer {
            embeddings: (!takes(IDS)).then(|| self.embeddings.clone()),
            width: self.manifest.width,
            window_tokens: most,
            outputs: self.manifest.all_outputs().map(|(name, width)| (name.into(), width)).collect(),
            probe,
            layout: if takes(POSITIONS) { Layout::Packed } else { Layout::Rows { step, most } },
            host: Allocator::new(&session, place.host_memory()?)?,
            session,
        }))
    }
}

/// Each token's scores, from the window that decides it.
pub fn stitched(passage: &Passage, outputs: &[Output]) -> Scores {
    Scores::join(passage.windows.iter().zip(outputs).map(|(window, output)| {
        (&output.scores, window.decides.start - window.reads.start..window.decides.end - window.reads.start)
    }))
}

struct Scorer {
    /// Unless the graph holds them.
    embeddings: Option<Arc<Embeddings>>,
    width: usize,
    window_tokens: usize,
    outputs: Vec<(Arc<str>, usize)>,
    probe: Probe,
    layout: Layout,
    // This must be dropped before its session.
    host: Allocator,
    session: ort::session::Session,
}

impl Session for Scorer {
    fn layout(&self) -> Layout {
        self.layout
    }

    /// Scores each window's tokens, less the control token at either end.
    fn run(&mut self, inputs: &[&Input]) -> Result<Vec<Output>> {
        let width = self.width;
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

        let shape = row.map_or(vec![tokens], |row| vec![inputs.len(), row]);
        let mut binding = self.session.create_binding()?;
        if let Some(embeddings) = &self.embeddings {
            let mut words = Tensor::<f32>::new(&self.host, [shape, vec![width]].concat())?;
            let (_, vectors) = words.extract_tensor_mut();
            for (input, place) in inputs.iter().zip(&places) {
                for (&id, vector) in input.ids.iter().zip(vectors[place.start * width..].chunks_exact_mut(width)) {
                    embeddings.look_up(id, vector);
                }
            }
            binding.bind_input("words", &words)?;
        } else {
            let mut ids = vec![0; tokens];
            for (input, place) in inputs.iter().zip(&places) {
                ids[place.clone()].iter_mut().zip(&input.ids).for_each(|(slot, id)| *slot = id.cast_signed());
            }
            binding.bind_input(IDS, &Tensor::from_array((shape, ids))?)?;
        }
        let integers = |values: Vec<i32>| Tensor::from_array(([values.len()], values));
        if row.is_none() {
            binding.bind_input(POSITIONS, &integers(lengths().flat_map(|length| 0..length as i32).collect())?)?;
        } else if is_masked {
            binding.bind_input(LENGTHS, &integers(lengths().map(|length| length as i32).collect())?)?;
        }
        for (name, _) in &self.outputs {
            binding.bind_output_to_device(&**name, &MemoryInfo::default())?;
        }
        let given = self.session.run_binding(&binding)?;

        let mut outputs: Vec<_> = inputs.iter().map(|_| Output::default()).collect();
        for &(ref name, width) in &self.outputs {
            let tensor = given.get(&**name).with_context(|| format!("the graph gave no {name}"))?;
            let (_, all) = tensor.try_extract_tensor::<f32>()?;
            ensure!(all.len() == tokens * width, "the graph's {name} has the wrong shape");
            for (output, place) in outputs.iter_mut().zip(&places) {
                let values = all[(place.start + 1) * width..(place.end - 1) * width].to_vec();
                ensure!(values.iter().all(|score| score.is_finite()), "the model gave a score that is not a number");
                output.scores.0.push(Table { name: name.clone(), width, values });
            }
        }
        Ok(outputs)
    }

    fn probe(&mut self, input: &Input) -> Result<Vec<f32>> {
        Ok(self.run(&[input])?.iter().flat_map(|output| (self.probe)(&output.scores)).collect())
    }

    fn warm_up(&mut self, batch_tokens: usize) -> Result<()> {
        let (shortest, longest) = (self.layout.row(2).unwrap_or(2), self.window_tokens);
        for (windows, length) in [(1, shortest), (batch_tokens / shortest, shortest), (batch_tokens / longest, longest)]
        {
            let input = Input { ids: vec![0; length], tokens: Vec::new() };
            self.run(&vec![&input; windows.max(1)])?;
        }
        Ok(())
    }
}
