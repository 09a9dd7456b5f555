//! A graph's named outputs, each with a row of values for every token.

use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Table {
    pub name: Arc<str>,
    pub width: usize,
    pub values: Vec<f32>,
}

impl Table {
    pub fn rows(&self) -> Vec<&[f32]> {
        self.values.chunks_exact(self.width).collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Scores(pub Vec<Table>);

impl Scores {
    /// A row for each token, or none if the model lacks this output.
    pub fn rows(&self, name: &str) -> Vec<&[f32]> {
        self.0.iter().find(|table| &*table.name == name).map(Table::rows).unwrap_or_default()
    }

    /// Joins these rows of each part, in order. The parts are of one model.
    pub fn join<'a>(parts: impl Iterator<Item = (&'a Self, Range<usize>)>) -> Self {
        let mut joined = Self::default();
        for (part, rows) in parts {
            if joined.0.is_empty() {
                joined.0.extend(part.0.iter().map(|table| Table {
                    name: table.name.clone(),
                    width: table.width,
                    values: Vec::new(),
                }));
            }
            for (all, table) in joined.0.iter_mut().zip(&part.0) {
                all.values.extend(&table.values[rows.start * table.width..rows.end * table.width]);
            }
        }
        joined
    }
}

pub fn probability(scores: &[f32], index: usize) -> f32 {
    1.0 / scores.iter().map(|score| (score - scores[index]).exp()).sum::<f32>()
}

pub fn softmax(scores: &[f32]) -> Vec<f32> {
    let (best, probability) = likeliest(scores);
    scores.iter().map(|score| (score - scores[best]).exp() * probability).collect()
}

/// The first of the highest scores, and its probability.
pub fn likeliest(scores: &[f32]) -> (usize, f32) {
    let best = (0..scores.len()).fold(0, |best, index| if scores[index] > scores[best] { index } else { best });
    (best, probability(scores, best))
}

pub fn sigmoid(score: f32) -> f32 {
    1.0 / (1.0 + (-score).exp())
}
