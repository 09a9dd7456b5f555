//! Swaps the aspect terms of a sentence and its translation.

use anyhow::{Context, Result};
use aspectd_core::review::Aspect;

use crate::corpus::Example;
use crate::corpus::augment::replace_terms;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Side {
    Source,
    Target,
    Both,
}

/// The sentences of `side`, each with the other side's terms.
pub fn switch_all(translations: &[Example], side: Side) -> Result<Vec<Example>> {
    let mut written = Vec::new();
    for (number, example) in (1..).zip(translations) {
        if let Some(switched) = switch(example).with_context(|| format!("cannot switch example {number}"))? {
            written.extend((side != Side::Target).then_some(switched.source));
            written.extend((side != Side::Source).then_some(switched.target));
        }
    }
    Ok(written)
}

struct Switched {
    /// The original sentence, with the translation's terms.
    source: Example,
    /// The translation, with the original's terms.
    target: Example,
}

/// `None` for a sentence without aspects, which switching would only repeat.
fn switch(translation: &Example) -> Result<Option<Switched>> {
    let unprojected = "it does not say which original term each aspect translates; `aspectd data project` writes that";
    let original = translation.translation_of.as_deref().context(unprojected)?;
    let paired = |label: &Aspect| {
        Some((Aspect::label(*translation.original_spans.get(&label.span)?, label.polarity), label.span))
    };
    let mut pairs: Vec<_> = translation.labels.iter().map(paired).collect::<Option<_>>().context(unprojected)?;
    if pairs.is_empty() {
        return Ok(None);
    }
    let target = replace_terms(translation, |index| pairs[index].0.span.of(original));
    pairs.sort_by_key(|(label, translated)| (label.span, label.polarity, *translated));
    let source = Example {
        text: original.to_owned(),
        labels: pairs.iter().map(|(label, _)| *label).collect(),
        ..Example::default()
    };
    let source = replace_terms(&source, |index| pairs[index].1.of(&translation.text));
    // Naming the original keeps both out of training if it is held out.
    let traced = |example| Example { id: translation.id.clone(), translation_of: Some(original.to_owned()), ..example };
    Ok(Some(Switched { source: traced(source), target: traced(target) }))
}
