//! Swaps the aspect terms of a sentence and its translation.

use anyhow::{Context, Result};

use crate::corpus::augment::replace_terms;
use crate::corpus::{Example, Label};

pub struct Switched {
    /// The original sentence, with the translation's terms.
    pub source: Example,
    /// The translation, with the original's terms.
    pub target: Example,
}

/// `None` for a sentence without aspects, which switching would only repeat.
pub fn switch(translation: &Example) -> Result<Option<Switched>> {
    let unprojected = "it does not say which original term each aspect translates; `aspectd data project` writes that";
    let original = translation.translation_of.as_deref().context(unprojected)?;
    let paired =
        |label: &Label| Some((Label { span: *translation.original_spans.get(&label.span)?, ..*label }, label.span));
    let mut pairs: Vec<_> = translation.labels.iter().map(paired).collect::<Option<_>>().context(unprojected)?;
    if pairs.is_empty() {
        return Ok(None);
    }
    let target = replace_terms(translation, |index| pairs[index].0.span.of(original));
    pairs.sort();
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
