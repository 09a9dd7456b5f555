//! Gathers a recipe's data, and keeps what is held out away from training.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use aspectd_core::checksum;
use aspectd_formats::InputSettings;
use aspectd_inference::manifest::{DataRecord, Terms};

use super::recipe::Recipe;
use crate::corpus::{self, Example, HoldOut, fetch};

pub struct DataSet {
    pub examples: Vec<Example>,
    pub record: DataRecord,
    pub is_labelled: bool,
}

pub type DataSets = BTreeMap<String, DataSet>;

/// The data that is in files, and the sentences that nothing may train on.
pub fn gather(recipe: &Recipe, root: &Path, input: &InputSettings) -> Result<(DataSets, HoldOut)> {
    let mut hold_out = sentences_of(root, &recipe.hold_out)?;
    let mut sets = BTreeMap::new();
    for name in recipe.dev.iter().chain(&recipe.test) {
        let set = read_held_out(recipe, name, root)?;
        hold_out.extend(&set.examples);
        sets.insert(name.clone(), set);
    }
    for (name, data) in recipe.data.iter().filter(|(name, data)| !recipe.is_held_out(name) && data.from.is_none()) {
        let set = read(recipe, name, root, &hold_out, (data.unlabelled || data.labels.is_some()).then_some(input))?;
        let with_lost_labels = set.examples.iter().filter(|example| example.lost_labels > 0).count();
        let DataRecord { examples, held_out, .. } = set.record;
        tracing::info!(data = name, examples, held_out, with_lost_labels, "gathered");
        sets.insert(name.clone(), set);
    }
    Ok((sets, hold_out))
}

pub fn read_held_out(recipe: &Recipe, name: &str, root: &Path) -> Result<DataSet> {
    let whole = |set: DataSet| {
        for lang in &recipe.data[name].languages {
            let is_present = set.examples.iter().any(|example| example.lang.as_ref() == Some(lang));
            ensure!(is_present, "it has no example in {lang}; a file is missing");
        }
        Ok(set)
    };
    let set = read(recipe, name, root, &HoldOut::default(), None).and_then(whole);
    set.with_context(|| format!("the held-out set {name} cannot be read"))
}

fn sentences_of(root: &Path, patterns: &[String]) -> Result<HoldOut> {
    let mut sentences = HoldOut::default();
    for file in corpus::find(root, patterns)? {
        sentences.extend(&corpus::read(&file)?);
    }
    Ok(sentences)
}

/// With `reviews`, which says how to read them, files of plain reviews are taken too.
fn read(
    recipe: &Recipe,
    name: &str,
    root: &Path,
    hold_out: &HoldOut,
    reviews: Option<&InputSettings>,
) -> Result<DataSet> {
    let data = &recipe.data[name];
    let mut examples = Vec::new();
    let mut checksums = Vec::new();
    for file in data.bundled.iter().flat_map(|part| part.files()) {
        examples.extend(corpus::bundled::read(file)?);
        checksums.push(checksum(file));
    }
    // A retraining recipe's held-out sets include the user's own, which are whole reviews.
    let mut has_whole_reviews = recipe.data.values().any(|data| data.from.is_some());
    for file in corpus::find(if data.beside_recipe { &recipe.folder } else { root }, &data.files)? {
        match reviews {
            Some(input) if !corpus::is_labelled(&file)? => {
                has_whole_reviews = true;
                examples.extend(corpus::read_reviews(&file, input)?);
            }
            _ => examples.extend(corpus::read(&file)?),
        }
        checksums.push(checksum(fs::read(&file)?));
    }
    if let Some(labels) = data.labels.as_ref().map(|labels| recipe.folder.join(labels)) {
        examples = corpus::detached::labelled(&examples, &labels)?;
        checksums.push(checksum(fs::read(labels)?));
    }
    if !data.also_in.is_empty() {
        let wanted = sentences_of(root, &data.also_in)?;
        examples.retain(|example| wanted.contains(example));
    }
    let is_held_out =
        |example: &Example| hold_out.contains(example) || (has_whole_reviews && hold_out.overlaps(example));
    let mut set = DataSet::new(recipe, name, examples, checksum(checksums.concat()), is_held_out);
    if checksums.iter().any(|file| fetch::is_for_research(file)) {
        set.record.terms = Some(Terms::Research);
    }
    ensure!(!set.examples.is_empty(), "data.{name} has no examples left, with {} held out", set.record.held_out);
    Ok(set)
}

impl DataSet {
    /// Filters, samples and augments as the recipe says.
    pub fn new(
        recipe: &Recipe,
        name: &str,
        mut examples: Vec<Example>,
        sha256: String,
        is_held_out: impl Fn(&Example) -> bool,
    ) -> Self {
        let data = &recipe.data[name];
        if !data.languages.is_empty() {
            examples.retain(|example| example.lang.as_ref().is_some_and(|lang| data.languages.contains(lang)));
        }
        let held_out = examples.extract_if(.., |example| is_held_out(example)).count();
        for example in &mut examples {
            if data.targets_only {
                (example.opinions, example.implicit) = Default::default();
            }
            if data.detokenise {
                *example = example.detokenised();
            }
        }
        let mut random = fastrand::Rng::with_seed(
            name.bytes().fold(recipe.seed, |mixed, byte| mixed.wrapping_mul(31).wrapping_add(byte.into())),
        );
        let count = data.count.unwrap_or(examples.len());
        if let Some(augmentation) = data.augment {
            examples = augmentation.generate(&examples, count, &mut random);
        } else if count < examples.len() {
            random.shuffle(&mut examples);
            examples.truncate(count);
        }
        let terms = data.terms.or(data.from.map(|_| Terms::Own)).or(data.bundled.map(|_| Terms::Open));
        let record = DataRecord { examples: examples.len(), held_out, sha256, terms };
        Self { examples, record, is_labelled: data.is_labelled() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unlabelled_data_may_be_plain_reviews_and_is_still_kept_from_dev() {
        let folder = tempfile::tempdir().unwrap();
        let recipe = r#"
            schema = "aspectd.recipe/1"
            name = "plain"
            encoder = "unused"
            dev = ["dev"]
            data.dev.files = ["dev.jsonl"]
            data.train.files = ["train.jsonl"]
            data.reviews = { files = ["reviews*", "train.jsonl"], unlabelled = true }
            stage = [
                { name = "teacher", train = [{ data = "train" }] },
                { name = "student", teachers = { teacher = 1.0 }, train = [{ data = "reviews" }] },
            ]"#;
        for (name, content) in [
            ("dev.jsonl", r#"{"text": "The waiter forgot our second bottle.", "aspects": []}"#),
            ("train.jsonl", r#"{"text": "Fine.", "aspects": []}"#),
            ("reviews.csv", "stars,text\n5,Good soup\n1,We came late. The waiter forgot our second bottle.\n"),
            ("reviews.jsonl", r#"{"text": "Bonne soupe"}"#),
            ("reviews.txt", "<p>Buena sopa</p>\n"),
        ] {
            fs::write(folder.path().join(name), content).unwrap();
        }
        let recipe = Recipe::parse(recipe).unwrap();
        let (sets, _) = gather(&recipe, folder.path(), &InputSettings::default()).unwrap();
        let texts: Vec<_> = sets["reviews"].examples.iter().map(|example| &*example.text).collect();
        assert_eq!(texts, ["Good soup", "Bonne soupe", "<p>Buena sopa</p>", "Fine."]);
    }
}
