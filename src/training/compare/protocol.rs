//! The paper's protocol: its clean-up, its samples, its matching of terms and its random baseline.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use aspectd_core::review::Polarity;
use aspectd_core::text::grammar::{STEMMED, words};
use aspectd_core::text::language;
use rust_stemmers::Stemmer;

use super::study::{Set, Study};
use crate::corpus::{self, Example, HoldOut};
use crate::eval::Counts;

/// Where a set has no dev files, one in so many of its training records is dev.
const DEV_ONE_IN: usize = 10;

pub struct Sample<'a> {
    pub set: &'a Set,
    pub train: Vec<Example>,
    pub dev: Vec<Example>,
    pub test: Vec<Example>,
    pub translations: BTreeMap<&'a str, Vec<Example>>,
}

impl<'a> Sample<'a> {
    pub fn draw(study: &Study, set: &'a Set, root: &Path) -> Result<Self> {
        Self::read(study, set, root).with_context(|| format!("cannot use the set {}", set.name))
    }

    fn read(study: &Study, set: &'a Set, root: &Path) -> Result<Self> {
        let cleaned = |patterns: &[String], lang: &str| -> Result<Vec<Example>> {
            let mut examples = corpus::read_all(&corpus::find(root, patterns)?)?;
            examples.retain(|example| !example.labels.is_empty() && !example.has_conflict && example.lost_labels == 0);
            examples.iter_mut().for_each(|example| example.lang = Some(lang.to_owned()));
            fastrand::Rng::with_seed(study.seed).shuffle(&mut examples);
            Ok(examples)
        };
        let (mut train, test) = (cleaned(&set.train, &set.lang)?, cleaned(&set.test, &set.lang)?);
        let dev = match &set.dev[..] {
            [] => train.drain(..train.len().div_ceil(DEV_ONE_IN)).collect(),
            files => cleaned(files, &set.lang)?,
        };
        let mut hold_out = HoldOut::default();
        [&dev, &test].into_iter().for_each(|examples| hold_out.extend(examples));
        let sampled = |mut examples: Vec<Example>, most: Option<usize>| {
            examples.retain(|example| !hold_out.contains(example));
            examples.truncate(most.unwrap_or(usize::MAX));
            examples
        };
        let train = sampled(train, study.records);
        for (part, examples) in [("train", &train), ("dev", &dev), ("test", &test)] {
            ensure!(!examples.is_empty(), "its {part} part has no sentence with an aspect that no other part has");
        }
        let mut translations = BTreeMap::new();
        for (lang, files) in &set.translations {
            translations.insert(lang.as_str(), sampled(cleaned(files, lang)?, study.translated_records));
        }
        Ok(Self { set, train, dev, test, translations })
    }
}

/// Compares terms in lower case, without punctuation and stop words, by their Snowball stems.
pub struct Matcher {
    stop_words: &'static [&'static str],
    stemmer: Option<Stemmer>,
}

impl Matcher {
    pub fn new(lang: &str) -> Self {
        let lang = language::primary(lang);
        let stemmer = STEMMED.iter().find(|(code, _)| *code == lang).map(|&(_, rules)| Stemmer::create(rules));
        Self { stop_words: stop_words::lookup(lang).unwrap_or_default(), stemmer }
    }

    /// A term of nothing but stop words keeps them, or all such terms would be equal.
    fn content_words(&self, text: &str) -> Vec<String> {
        let (stop, content): (Vec<_>, Vec<_>) =
            words(text).into_iter().partition(|word| self.stop_words.contains(&word.as_str()));
        if content.is_empty() { stop } else { content }
    }

    fn normal(&self, term: &str) -> Vec<String> {
        let stem =
            |word: String| self.stemmer.as_ref().map_or(word.clone(), |stemmer| stemmer.stem(&word).into_owned());
        self.content_words(term).into_iter().map(stem).collect()
    }

    pub fn count<'a>(&self, example: &Example, found: impl IntoIterator<Item = (&'a str, Polarity)>) -> Counts {
        let labelled: BTreeSet<_> =
            example.labels.iter().map(|label| (self.normal(label.span.of(&example.text)), label.polarity)).collect();
        let found: BTreeSet<_> = found.into_iter().map(|(term, polarity)| (self.normal(term), polarity)).collect();
        Counts { labelled: labelled.len(), predicted: found.len(), right: labelled.intersection(&found).count() }
    }

    /// One word of each sentence that is no stop word, with the polarity of a training label.
    pub fn random_baseline(&self, train: &[Example], test: &[Example], seed: u64) -> Counts {
        let mut random = fastrand::Rng::with_seed(seed);
        let polarities: Vec<_> = train.iter().flat_map(|example| &example.labels).map(|label| label.polarity).collect();
        let guess = |example: &Example| {
            let word = random.choice(self.content_words(&example.text));
            self.count(example, word.as_deref().zip(random.choice(&polarities).copied()))
        };
        test.iter().map(guess).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_cleaned_split_and_cut_to_size_and_guesses_score_little() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, numbers: std::ops::Range<usize>| {
            let sentence = |number: usize| {
                let term = |polarity| format!("<aspectTerm term='soup' polarity='{polarity}'/>");
                let terms = [String::new(), term("positive") + &term("conflict"), term("positive"), term("positive")];
                format!("<sentence><text>The soup {name} {number} was hot</text>{}</sentence>", terms[number % 4])
            };
            std::fs::write(
                folder.path().join(name),
                format!("<all>{}</all>", numbers.map(sentence).collect::<String>()),
            )
        };
        [("a", 0..80), ("b", 0..400), ("c", 0..20)]
            .into_iter()
            .for_each(|(name, numbers)| write(name, numbers).unwrap());
        let study = "schema = ''\nrecords = 30\ntranslated_records = 7\nmodel = []\n[[set]]\nname = 's'\nlang = 'en'\n\
            domain = 'd'\ntrain = ['a']\ntest = ['b']\ntranslations.es = ['c']";
        let study: Study = toml::from_str(study).unwrap();
        let Sample { train, dev, test, translations, .. } =
            Sample::draw(&study, &study.sets[0], folder.path()).unwrap();
        assert_eq!([train.len(), dev.len(), test.len(), translations["es"].len()], [30, 4, 200, 7]);
        assert!(dev.iter().all(|example| !train.contains(example)));
        // One of each sentence's four content words is the term.
        assert!((15.0..35.0).contains(&Matcher::new("en").random_baseline(&train, &test, 1).f1()));
    }

    #[test]
    fn terms_match_whatever_their_case_punctuation_stop_words_and_endings() {
        for (lang, one, other, is_same) in [
            ("en", "The Pizzas!", "pizza", true),
            ("en", "bottle selection", "draft and bottle selection", false),
            ("en", "it", "they", false),
            ("es-MX", "atención del personal", "Atención personal", true),
            ("ru", "официанты", "официантов", true),
        ] {
            let matcher = Matcher::new(lang);
            assert_eq!(matcher.normal(one) == matcher.normal(other), is_same, "{one}");
        }
    }
}
