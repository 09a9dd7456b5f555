//! One worker's sessions, behind the one call that the engine makes for every kind of model.

use std::sync::Arc;

use anyhow::Result;

use super::bundle::{Bundle, Bytes};
use super::decode::probability;
use super::generator::{self, Constraint, Generator, Written};
use super::scorer::{Scorer, Scores};
use super::tags::OUTSIDE;
use super::{Device, Kind, Model, Place, Runtime, Tables, fused, onnx, spans};
use crate::text::Token;

pub struct Input {
    pub ids: Vec<u32>,
    /// The window itself, for a generator to copy its terms from.
    pub tokens: Vec<Token>,
}

#[derive(Debug)]
pub enum Output {
    /// For each of the window's tokens.
    Scores(Vec<Scores>),
    Written(Written),
}

/// How the windows of a batch lie in a graph's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// End to end, with no padding.
    Packed,
    /// In rows of one length, which is rounded up to a multiple of `step` but not beyond `most`.
    Rows { step: usize, most: usize },
}

impl Layout {
    pub fn row(self, longest: usize) -> Option<usize> {
        match self {
            Self::Packed => None,
            Self::Rows { step, most } => Some(longest.next_multiple_of(step).min(most).max(longest)),
        }
    }
}

/// What each worker opens its sessions from.
pub struct Graphs {
    files: Vec<Bytes>,
    pub fused: Option<fused::Layers>,
}

impl Graphs {
    pub fn read(bundle: &Bundle, device: Device, may_fuse: bool) -> Result<Self> {
        let names = bundle.manifest.kind.graphs(device);
        let files = names.iter().map(|name| bundle.read(name)).collect::<Result<Vec<_>>>()?;
        let rewritten = match (&files[..], device) {
            ([graph], Device::Cpu) if may_fuse => fused::fuse(graph).map(|(layers, rest)| (rest, Some(layers))),
            ([graph], Device::Tensorrt) => onnx::name_shapes(graph, bundle.manifest.width).map(|named| (named, None)),
            _ => None,
        };
        Ok(rewritten.map_or(Self { files, fused: None }, |(graph, fused)| Self { files: vec![graph.into()], fused }))
    }
}

pub struct Runner {
    pub(super) model: Arc<Model>,
    sessions: Sessions,
}

enum Sessions {
    Scorer(Scorer),
    Generator(Generator),
}

impl Runner {
    pub fn new(
        model: Arc<Model>,
        runtime: &Runtime,
        graphs: &Graphs,
        place: &Place,
        constraint: Constraint,
    ) -> Result<Self> {
        let sessions = match (&model.tables, &graphs.files[..]) {
            (Tables::Scorer(embeddings), [graph]) => {
                let session = runtime.session(graph, graphs.fused.as_ref(), place)?;
                Sessions::Scorer(Scorer::new(&model.manifest, embeddings.clone(), session, place)?)
            }
            (Tables::Generator(lexicon), [encoder, decoder]) => {
                let graphs = [&encoder[..], &decoder[..]];
                Sessions::Generator(Generator::new(model.clone(), lexicon.clone(), runtime, graphs, place, constraint)?)
            }
            _ => anyhow::bail!("these graphs are not a {} model's", model.manifest.kind.name()),
        };
        Ok(Self { model, sessions })
    }

    pub fn layout(&self) -> Layout {
        match &self.sessions {
            Sessions::Scorer(scorer) => scorer.layout,
            Sessions::Generator(_) => Layout::Rows { step: generator::LENGTH_STEP, most: usize::MAX },
        }
    }

    /// Runs the extreme shapes of batch. TensorRT widens its profile, and rebuilds its engine,
    /// for each shape outside those it has met, and that must not happen while reviews wait.
    pub fn warm_up(&mut self, batch_tokens: usize) -> Result<()> {
        let (layout, Sessions::Scorer(scorer)) = (self.layout(), &mut self.sessions) else { return Ok(()) };
        let (shortest, longest) = (layout.row(2).unwrap_or(2), self.model.manifest.window_tokens);
        for (windows, length) in [(1, shortest), (batch_tokens / shortest, shortest), (batch_tokens / longest, longest)]
        {
            let input = Input { ids: vec![0; length], tokens: Vec::new() };
            scorer.run(&vec![&input; windows.max(1)])?;
        }
        Ok(())
    }

    pub fn run(&mut self, inputs: &[&Input]) -> Result<Vec<Output>> {
        Ok(match &mut self.sessions {
            Sessions::Scorer(scorer) => scorer.run(inputs)?.into_iter().map(Output::Scores).collect(),
            Sessions::Generator(generator) => generator.run(inputs)?.into_iter().map(Output::Written).collect(),
        })
    }

    /// Probabilities that every part of the model goes into, and that no decision has rounded.
    pub(super) fn probe(&mut self, input: &Input) -> Result<Vec<f32>> {
        let outside = match self.model.manifest.kind {
            Kind::Span => spans::no_start_probability,
            _ => |scores: &Scores| probability(scores, OUTSIDE),
        };
        match &mut self.sessions {
            Sessions::Scorer(scorer) => Ok(scorer.run(&[input])?.iter().flatten().map(outside).collect()),
            Sessions::Generator(generator) => generator.probe(input),
        }
    }
}
