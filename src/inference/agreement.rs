//! Holds a device to the CPU's results, in real batches. The golden examples run one at a time.

use anyhow::{Result, ensure};
use aspectd_core::review::{Analysis, Aspect, Review};

use crate::bundle::Bundle;
use crate::engine::{Engine, Lane};
use crate::settings::{Device, ModelSettings};

/// int8 and fp16 may differ on the aspects that the model is unsure of.
const LEAST_PER_CENT: usize = 80;
/// About what the short windows of one copy of the reviews come to. Enough copies fill a GPU's batch.
const SHORT_TOKENS: usize = 1024;

/// Says how well `engine` agrees with ONNX Runtime's own int8 operators on the CPU.
pub fn check(engine: &Engine, bundle: &Bundle, settings: &ModelSettings, samples: &[String]) -> Result<String> {
    let plain =
        ModelSettings { fused: false, workers: 1.try_into().ok(), batch_tokens: None, ..settings.on(Device::Cpu) };
    let reviews = reviews(samples);
    let expected = Engine::start(bundle, &plain)?.alone(Lane::Evaluation).analyze_all(reviews.clone())?;
    let copies = engine.batch_tokens().div_ceil(SHORT_TOKENS);
    judge(&engine.alone(Lane::Evaluation).analyze_all(vec![reviews; copies].concat())?, &expected)
}

/// Windows of every length: the beginnings of each sample, and of all the samples as one sentence.
fn reviews(texts: &[String]) -> Vec<Review> {
    let joined = texts.join(" ").replace(['.', '。'], ",");
    let mut reviews = Vec::new();
    for (text, step) in texts.iter().map(|text| (text, 1)).chain([(&joined, 6)]) {
        let ends = text.match_indices(' ').map(|(at, _)| at).step_by(step).chain([text.len()]);
        reviews.extend(ends.map(|end| Review::from_text(&text[..end])));
    }
    reviews
}

/// `found` may have several copies of the reviews.
fn judge(found: &[Analysis], expected: &[Analysis]) -> Result<String> {
    let (mut equal, mut all) = (0, 0);
    for (Analysis { found, .. }, Analysis { found: expected, .. }) in found.iter().zip(expected.iter().cycle()) {
        let key = |aspect: &Aspect| (aspect.span, aspect.polarity);
        equal += found.aspects.iter().filter(|one| expected.aspects.iter().any(|other| key(one) == key(other))).count();
        all += found.aspects.len().max(expected.aspects.len());
    }
    if all == 0 {
        return Ok("not compared, since the model finds no aspect in the sample reviews".to_owned());
    }
    let verdict = format!("{equal} of {all} aspects are as ONNX Runtime's own operators find them on the CPU");
    ensure!(100 * equal >= LEAST_PER_CENT * all, "only {verdict}; try model.device = \"cpu\" and model.fused = false");
    Ok(verdict)
}

#[cfg(test)]
mod tests {
    use super::*;
    use aspectd_core::review::{ByteSpan, Findings, Polarity};

    #[test]
    fn a_few_aspects_may_differ_but_not_many() {
        let with_wrong = |wrong: usize| {
            let aspect = |at| {
                let polarity = if at < wrong { Polarity::Negative } else { Polarity::Positive };
                Aspect { span: ByteSpan::new(at, at + 1), sentence: ByteSpan::new(0, 10), polarity, confidence: 1.0 }
            };
            [Analysis {
                found: Findings::of_aspects((0..10).map(aspect).collect()),
                lang: String::new(),
                model: String::new(),
            }]
        };
        assert!(judge(&with_wrong(1), &with_wrong(0)).unwrap().starts_with("9 of 10"));
        assert!(judge(&with_wrong(3), &with_wrong(0)).unwrap_err().to_string().starts_with("only 7 of 10"));
        assert!(judge(&[], &[]).unwrap().starts_with("not compared"));
    }
}
