//! Makes new text from labelled sentences. A student learns more from a teacher's view of many
//! odd sentences than from seeing a few good ones again.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aspectd_core::review::{ByteSpan, Polarity};
use aspectd_core::text::language;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::edit::Edit;
use super::{Example, Matching};

const LONGEST_CLAUSE: usize = 60;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Augmentation {
    /// The start of one sentence and the end of another, in one language. Has no labels.
    Splice,
    /// A sentence with its terms replaced by other terms of its language.
    SwapTerms,
    /// Two sentences of one language as clauses of one.
    Join,
    /// Two short clauses, joined as their language joins clauses that agree or disagree.
    Contrast,
    /// A text as it is typed in a hurry.
    Roughen,
}

impl Augmentation {
    pub fn keeps_labels(self) -> bool {
        !matches!(self, Self::Splice)
    }

    pub fn generate(self, examples: &[Example], count: usize, random: &mut fastrand::Rng) -> Vec<Example> {
        let usable = |example: &&Example| match self {
            Self::Splice => true,
            _ if example.lost_labels > 0 => false,
            Self::Contrast => polarity_of_clause(example).is_some(),
            Self::Roughen => true,
            Self::SwapTerms | Self::Join => !example.labels.is_empty(),
        };
        let mut languages: BTreeMap<_, Vec<&Example>> = BTreeMap::new();
        for example in examples.iter().filter(usable) {
            languages.entry(&example.lang).or_default().push(example);
        }
        // Languages take turns, so that the largest set does not take most of the new text. Clauses
        // are joined and roughened in proportion, or a small language's few would be learnt by heart.
        let pools: Vec<_> = match self {
            Self::Contrast | Self::Roughen => {
                examples.iter().filter(usable).map(|example| &languages[&example.lang]).collect()
            }
            _ => languages.values().collect(),
        };
        let turns = (0..count).filter_map(|turn| {
            pools.get(if count < pools.len() { turn * pools.len() / count } else { turn % pools.len().max(1) })
        });
        turns
            .map(|pool| {
                let mut draw = || pool[random.usize(..pool.len())];
                let (first, second) = (draw(), draw());
                match self {
                    Self::Splice => splice(first, second, random),
                    Self::Join => first.joined(", ", second),
                    Self::Contrast => contrast(first, second, random),
                    Self::Roughen => roughen(first, random),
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

#[derive(Default, Deserialize)]
struct Connectives {
    agreeing: Vec<String>,
    opposing: Vec<String>,
}

static CONNECTIVES: LazyLock<BTreeMap<String, Connectives>> =
    LazyLock::new(|| toml::from_str(include_str!("connectives.toml")).expect("a test reads the table"));

/// The one polarity of a short sentence that has an opinion.
fn polarity_of_clause(example: &Example) -> Option<Polarity> {
    let mut polarities = example.labels.iter().chain(example.implicit.iter().flatten()).map(|label| label.polarity);
    let is_short = example.text.chars().count() <= LONGEST_CLAUSE && !example.text.contains('\n');
    polarities.next().filter(|&first| is_short && polarities.all(|other| other == first))
}

fn contrast(first: &Example, second: &Example, random: &mut fastrand::Rng) -> Example {
    let do_agree = polarity_of_clause(first) == polarity_of_clause(second);
    let words = CONNECTIVES
        .get(language::primary(first.language()))
        .map(|all| if do_agree { &all.agreeing } else { &all.opposing });
    let between = match words.and_then(|words| random.choice(words)).filter(|_| random.u8(..10) < 6) {
        Some(connective) => connective,
        None => *random.choice(&[", ", ", ", ", ", " ", ". ", ". ", "\n"]).unwrap_or(&", "),
    };
    // German keeps a capital for its nouns.
    let capital = second.text.chars().next().filter(|_| !between.contains(['.', '\n']) && first.language() != "de");
    let lower = capital.map(|capital| (ByteSpan::new(0, capital.len_utf8()), capital.to_lowercase().to_string()));
    first.joined(between, &lower.map_or_else(|| second.clone(), |(span, lower)| second.edited(&[(span, &lower)])))
}

/// Drops capitals, stops and accents throughout or not at all, and mistypes a few letters.
fn roughen(example: &Example, random: &mut fastrand::Rng) -> Example {
    let [lowers, drops_stops, drops_accents] = [random.bool(), random.bool(), random.u8(..4) == 0];
    let mut edits = Vec::new();
    for (at, character) in example.text.char_indices() {
        let is_within_word = character.is_lowercase() && example.text[..at].ends_with(char::is_alphabetic);
        let typed = match character {
            _ if lowers && character.is_uppercase() => character.to_lowercase().to_string(),
            '.' | ',' | '!' if drops_stops && !example.text[at + 1..].starts_with(char::is_alphanumeric) => {
                String::new()
            }
            'à'..='ž' if drops_accents => character.nfd().take(1).collect(),
            _ if is_within_word && random.u8(..40) == 0 => character.to_string().repeat(2 * random.usize(..2)),
            _ => continue,
        };
        edits.push((ByteSpan::new(at, at + character.len_utf8()), typed));
    }
    example.edited(&edits.iter().map(|(span, typed)| (*span, typed.as_str())).collect::<Vec<_>>())
}

/// Rewrites each term, given its label's index. Of overlapping labels only the first is kept.
pub fn replace_terms<'a>(example: &Example, mut replacement: impl FnMut(usize) -> &'a str) -> Example {
    let (mut edits, mut kept) =
        (Vec::<Edit>::new(), Example { labels: Vec::new(), matching: Matching::default(), ..example.clone() });
    for (index, label) in example.labels.iter().enumerate() {
        if edits.last().is_none_or(|(earlier, _)| earlier.end <= label.span.start) {
            edits.push((label.span, replacement(index)));
            kept.labels.push(*label);
        }
    }
    kept.edited(&edits)
}

#[cfg(test)]
mod tests {
    use aspectd_core::review::Polarity::{Negative, Positive};

    use super::*;

    #[test]
    fn new_text_keeps_each_targets_own_words_and_polarity() {
        let clause = |text: &str, polarity| {
            let mut example = Example { text: text.to_owned(), lang: Some("fr".to_owned()), ..Example::default() };
            example.add_opinion(Some(ByteSpan::new(0, 3)), Some(ByteSpan::new(4, 7)), polarity);
            example
        };
        let (examples, mut random) =
            ([clause("Vin bon.", Positive), clause("Riz sec!", Negative)], fastrand::Rng::with_seed(1));
        let joined = Augmentation::Contrast.generate(&examples, 200, &mut random);
        assert!(joined.iter().any(|example| example.text == "Vin bon, mais riz sec!"));
        for example in joined.iter().chain(&Augmentation::Roughen.generate(&joined, 200, &mut random)) {
            assert_eq!(example.labels.len(), 2);
            for label in &example.labels {
                let initials = [label.span, example.opinions_of(label).unwrap()[0]]
                    .map(|span| span.of(&example.text)[..1].to_lowercase());
                assert_eq!(
                    initials,
                    if label.polarity == Positive { ["v", "b"] } else { ["r", "s"] },
                    "{}",
                    example.text
                );
            }
        }
    }
}
