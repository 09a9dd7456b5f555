//! Golden examples: what a bundle computed where it was made, to be computed again wherever it
//! loads. They catch a wrong kernel, a failing device, and a tokenizer that has changed.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::{Input, Model, Session};

const TEXTS: [&str; 4] = [
    "The bread was warm and fresh, but our table was sticky and the music far too loud.",
    "La batterie tient deux jours, mais l'écran se raye facilement.",
    "Номер просторный, а вот завтрак оказался невкусным.",
    "老师讲得很清楚,可是作业太难了。",
];

/// The mean difference in probability that int8, fp16 and other processors' kernels stay within.
const TOLERANCE: f32 = 0.03;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Golden {
    text: String,
    ids: Vec<u32>,
    /// For a tagger, each token's probability of lying outside every term; see `Session::probe`.
    outside: Vec<f32>,
}

pub fn record(model: &Model, session: &mut dyn Session) -> Result<Vec<Golden>> {
    TEXTS.iter().map(|text| compute(model, session, text)).collect()
}

pub fn verify(model: &Model, session: &mut dyn Session, examples: &[Golden]) -> Result<()> {
    ensure!(!examples.is_empty(), "the bundle has no golden examples");
    for (number, expected) in (1..).zip(examples) {
        let found = compute(model, session, &expected.text)?;
        ensure!(
            found.ids == expected.ids,
            "golden example {number} is tokenised differently from when the model was trained"
        );
        let differences = found.outside.iter().zip(&expected.outside).map(|(found, expected)| (found - expected).abs());
        let mean = differences.sum::<f32>() / found.outside.len() as f32;
        ensure!(
            mean <= TOLERANCE,
            "golden example {number} is off by {mean:.3}, so this runtime or device computes wrong results"
        );
    }
    Ok(())
}

/// The examples are short, so they pass on a device that has no room for a long sentence. This
/// runs a full window, of at least `length` ids, since a generator's windows also have a prompt.
pub fn fill_window(model: &Model, session: &mut dyn Session, length: usize) -> Result<()> {
    let mut input = first_window(model, &"the bread ".repeat(model.manifest.windowing().room()))?;
    while input.ids.len() < length {
        input.ids.insert(0, input.ids[0]);
    }
    session.run(&[&input]).map(drop)
}

fn first_window(model: &Model, text: &str) -> Result<Input> {
    let mut tokens = model.tokenizer.sentences(text)?.into_iter().next().context("a golden example is empty")?.tokens;
    tokens.truncate(model.manifest.windowing().room());
    Ok(model.network.input(&tokens, None))
}

fn compute(model: &Model, session: &mut dyn Session, text: &str) -> Result<Golden> {
    let input = first_window(model, text)?;
    let outside = session.probe(&input)?.iter().map(|probability| (probability * 1e4).round() / 1e4).collect();
    Ok(Golden { text: text.to_owned(), ids: input.ids, outside })
}
