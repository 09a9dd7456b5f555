//! One worker's sessions, behind the one call that the engine makes for every kind of model.

use std::sync::Arc;

use anyhow::Result;

use super::bundle::Bytes;
use super::decode::probability;
use super::generator::{Constraint, Generator, Written};
use super::scorer::{Scorer, Scores};
use super::tags::OUTSIDE;
use super::{Device, Kind, Model, Runtime, Tables, spans};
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

pub struct Runner {
    pub(super) model: Arc<Model>,
    sessions: Sessions,
}

enum Sessions {
    Scorer(Scorer),
    Generator(Generator),
}

impl Runner {
    /// `graphs` are the files that `Kind::graphs` names.
    pub fn new(
        model: Arc<Model>,
        runtime: &Runtime,
        graphs: &[Bytes],
        device: Device,
        constraint: Constraint,
    ) -> Result<Self> {
        let sessions = match (&model.tables, graphs) {
            (Tables::Scorer(embeddings), [graph]) => {
                Sessions::Scorer(Scorer::new(&model.manifest, embeddings.clone(), runtime.session(graph, device)?))
            }
            (Tables::Generator(lexicon), [encoder, decoder]) => {
                let graphs = [&encoder[..], &decoder[..]];
                Sessions::Generator(Generator::new(
                    model.clone(),
                    lexicon.clone(),
                    runtime,
                    graphs,
                    device,
                    constraint,
                )?)
            }
            _ => anyhow::bail!("these graphs are not a {} model's", model.manifest.kind.name()),
        };
        Ok(Self { model, sessions })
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
