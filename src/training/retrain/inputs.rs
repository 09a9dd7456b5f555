//! Everything that one cycle trains and judges on.

use anyhow::Result;
use aspectd_core::checksum;
use aspectd_inference::manifest::{DataRecord, Terms};
use aspectd_kafka::StreamSettings;
use serde_json::json;

use super::corrections::Corrections;
use super::plan::Plan;
use super::recent;
use crate::corpus::{self, Example, HoldOut};
use crate::settings::RetrainSettings;
use crate::train::{self, DataSet, DataSets, Fresh, LIVE, Recipe};

pub struct Inputs {
    /// Without the data that turned out to be empty.
    pub recipe: Recipe,
    pub sets: DataSets,
    pub corrections: Corrections,
    /// Recent reviews that are not trained on.
    pub shadow: Vec<Example>,
    /// Equal for two cycles of which the second has nothing new to learn.
    pub fingerprint: String,
}

impl Inputs {
    pub fn gather(
        Plan { mut recipe, data_dir }: Plan,
        settings: &RetrainSettings,
        stream: &StreamSettings,
        stored: &[String],
    ) -> Result<Self> {
        let (mut sets, hold_out) = train::gather(&recipe, &data_dir, &stream.input)?;
        let corrections = Corrections::gather(settings, stream, stored)?;
        let corrected = corrections.examples();
        let wants = |fresh| recipe.data.values().any(|data| data.from == Some(fresh));
        if !corrected.is_empty() && !wants(Fresh::Corrections) {
            tracing::warn!("there are corrections, but no data of the recipe has from = \"corrections\"");
        }
        let (mut recent, mut turn) = (recent_reviews(&corrected, settings.sample_size, stream), 0..);
        let shadow = recent.extract_if(.., |_| turn.next().is_some_and(|turn| turn % 5 == 4)).collect();
        for (name, fresh) in recipe.data.iter().filter_map(|(name, data)| Some((name, data.from?))) {
            let examples = if fresh == Fresh::Corrections { &corrected } else { &recent };
            let mut lines = Vec::new();
            // Categories teach nothing, so they are no reason for a new cycle.
            let plain = |example: &Example| Example { categories: Default::default(), ..example.clone() };
            examples.iter().try_for_each(|example| corpus::write_line(&plain(example), &mut lines))?;
            let mut set =
                DataSet::new(&recipe, name, examples.clone(), checksum(lines), |example| hold_out.overlaps(example));
            if fresh == Fresh::Corrections && corrections.has_research_data {
                set.record.terms = Some(Terms::Research);
            }
            tracing::info!(data = name, examples = set.record.examples, held_out = set.record.held_out, "gathered");
            sets.insert(name.clone(), set);
        }
        let fingerprint = fingerprint(&recipe, &sets, settings);
        for stage in &mut recipe.stages {
            stage.train.retain(|source| !sets[&source.data].examples.is_empty());
        }
        Ok(Self { recipe, sets, corrections, shadow, fingerprint })
    }
}

/// A cycle can do without them, as one that learns from files on a laptop has to.
fn recent_reviews(corrected: &[Example], size: usize, stream: &StreamSettings) -> Vec<Example> {
    if size == 0 {
        return Vec::new();
    }
    let mut recent = recent::sample(stream, size).unwrap_or_else(|error| {
        tracing::warn!("going on without recent reviews (retrain.sample_size = 0 asks for none): {error:#}");
        Vec::new()
    });
    // The teacher would repeat the very mistake that was corrected.
    let mut known = HoldOut::default();
    known.extend(corrected);
    recent.retain(|example| !known.overlaps(example));
    recent
}

/// Recent reviews count only where a stage of the recipe labels them. A model learns nothing new
/// from its own answers, and a busy topic would otherwise never let a cycle be skipped.
fn fingerprint(recipe: &Recipe, sets: &DataSets, settings: &RetrainSettings) -> String {
    let teaches = |name: &String| {
        let mut stages = recipe.stages.iter().filter(|stage| stage.train.iter().any(|source| source.data == *name));
        recipe.data[name].from != Some(Fresh::Recent)
            || stages.any(|stage| stage.teachers.keys().any(|teacher| teacher != LIVE))
    };
    // Test sets decide nothing, and data counts by its content, wherever its files are.
    let mut recipe = recipe.clone();
    for name in std::mem::take(&mut recipe.test) {
        recipe.data.remove(&name);
    }
    recipe.data.values_mut().for_each(|data| (data.files, data.terms) = Default::default());
    let content = |name: &String| DataRecord { terms: None, ..sets[name].record.clone() };
    let data: Vec<_> = recipe.data.keys().filter(|name| teaches(name)).map(content).collect();
    checksum(json!([recipe, data, settings.tolerance, settings.max_slowdown]).to_string())
}
