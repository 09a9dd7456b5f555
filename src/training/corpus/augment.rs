//! Makes new text from labelled sentences. A student learns more from a teacher's view of many
//! odd sentences than from seeing a few good ones again.

use std::collections::BTreeMap;

use aspectd_core::review::{Aspect, ByteSpan};
use serde::{Deserialize, Serialize};

use super::Example;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Augmentation {
    /// The start of one sentence and the end of another, in one language. Has no labels.
    Splice,
    /// A sentence with its terms replaced by other terms of its language.
    SwapTerms,
    /// Two sentences of one language as clauses of one.
    Join,
}

impl Augmentation {
    pub fn keeps_labels(self) -> bool {
        !matches!(self, Self::Splice)
    }

    pub fn generate(self, examples: &[Example], count: usize, random: &mut fastrand::Rng) -> Vec<Example> {
        let usable = |example: &&Example| {
            matches!(self, Self::Splice) || (!example.labels.is_empty() && example.lost_labels == 0)
        };
        let mut languages: BTreeMap<_, Vec<&Example>> = BTreeMap::new();
        for example in examples.iter().filter(usable) {
            languages.entry(&example.lang).or_default().push(example);
        }
        // Languages take turns, so that the largest set does not take most of the new text.
        let turns = languages.values().cycle().take(count);
        turns
            .map(|pool| {
                let mut draw = || pool[random.usize(..pool.len())];
                let (first, second) = (draw(), draw());
                match self {
                    Self::Splice => splice(first, second, random),
                    Self::Join => join(first, second),
                    Self::SwapTerms => replace_terms(first, |_| {
                        let donor = pool[random.usize(..pool.len())];
                        donor.labels[random.usize(..donor.labels.len())].span.of(&donor.text)
                    }),
                }
            })
            .collect()
    }
}

fn splice(first: &Example, second: &Example, random: &mut fastrand::Rng) -> Example {
    let mut cut = |text: &str| {
        let mut places: Vec<_> = text.match_indices(' ').map(|(at, _)| at).collect();
        if places.is_empty() {
            places = text.char_indices().map(|(at, _)| at).collect();
        }
        places.get(places.len() / 4 + random.usize(..=places.len() / 2)).copied().unwrap_or(0)
    };
    let text = format!("{}{}", &first.text[..cut(&first.text)], &second.text[cut(&second.text)..]);
    Example { text, lang: first.lang.clone(), ..Example::default() }
}

fn join(first: &Example, second: &Example) -> Example {
    let last_label = first.labels.iter().map(|label| label.span.end).max().unwrap_or(0);
    let kept = first.text.trim_end_matches(['.', '!', '。', '।', ' ']).len().max(last_label);
    let mut joined = Example {
        text: format!("{}, ", &first.text[..kept]),
        lang: first.lang.clone(),
        labels: first.labels.clone(),
        ..Example::default()
    };
    let shift = joined.text.len();
    joined.text.push_str(&second.text);
    let shifted =
        |label: &Aspect| Aspect::label(ByteSpan::new(label.span.start + shift, label.span.end + shift), label.polarity);
    joined.labels.extend(second.labels.iter().map(shifted));
    joined
}

/// Rewrites each term, given its label's index. Of overlapping labels only the first is kept.
pub fn replace_terms<'a>(example: &Example, mut replacement: impl FnMut(usize) -> &'a str) -> Example {
    let mut replaced = Example { lang: example.lang.clone(), ..Example::default() };
    let mut copied = 0;
    for (index, label) in example.labels.iter().enumerate() {
        if label.span.start < copied {
            continue;
        }
        replaced.text.push_str(&example.text[copied..label.span.start]);
        let start = replaced.text.len();
        replaced.text.push_str(replacement(index));
        replaced.labels.push(Aspect::label(ByteSpan::new(start, replaced.text.len()), label.polarity));
        copied = label.span.end;
    }
    replaced.text.push_str(&example.text[copied..]);
    replaced
}
