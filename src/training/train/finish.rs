//! Turns exported graphs into a bundle: golden examples, decoder settings, scores and a manifest.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use aspectd_core::checksum;
use aspectd_inference::bundle::{GOLDEN, MANIFEST};
use aspectd_inference::engine::{Engine, Lane};
use aspectd_inference::manifest::{DevScore, FORMAT, LINKS, Manifest, OPINIONS, Terms};
use aspectd_inference::runtime::{Graphs, Place, Profile, Runtime};
use aspectd_inference::tags::TAG_COUNT;
use aspectd_inference::{Bundle, Constraint, Decoding, Device, Kind, ModelSettings, golden, kinds};
use serde::Deserialize;

use super::data::DataSet;
use super::recipe::Recipe;
use super::tuning;
use crate::eval::{self, Judged, Scores};

/// What the trainer records of the model that it has made.
#[derive(Deserialize)]
pub struct Shape {
    width: usize,
    /// The width of that output, or 0 without opinions.
    #[serde(default)]
    links: usize,
}

/// `folder` holds the tokenizer, the tables and the graphs.
pub fn finish(
    recipe: &Recipe,
    sets: &BTreeMap<String, DataSet>,
    terms: Option<Terms>,
    shape: Shape,
    live: Option<&Bundle>,
    folder: &Path,
    settings: &ModelSettings,
) -> Result<Manifest> {
    let mut manifest = Manifest {
        format: FORMAT.to_owned(),
        version: String::new(),
        kind: recipe.kind,
        terms,
        labels: recipe.kind.labels(),
        outputs: [(OPINIONS, TAG_COUNT), (LINKS, shape.links)]
            .into_iter()
            .filter(|_| shape.links > 0)
            .map(|(name, width)| (name.to_owned(), width))
            .collect(),
        writes_opinions: recipe.kind == Kind::Generator && recipe.opinions,
        window_tokens: recipe.window_tokens,
        context_tokens: recipe.windowing().context_tokens,
        width: shape.width,
        decoding: Decoding::default(),
        files: BTreeMap::new(),
        scores: BTreeMap::new(),
        data: sets.iter().map(|(name, set)| (name.clone(), set.record.clone())).collect(),
        recipe: serde_json::to_value(recipe)?,
    };
    for name in recipe.kind.files().into_iter().filter(|&name| name != GOLDEN) {
        manifest.files.insert(name.to_owned(), checksum(fs::read(folder.join(name))?));
    }
    // The int8 graph is the one that is tuned and scored, wherever the training ran.
    let settings = ModelSettings { decoding: Constraint::Constrained, ..settings.on(Device::Cpu) };
    let mut bundle = Bundle::draft(manifest, folder);
    write_golden(&mut bundle, folder, &settings)?;

    let mut judge = |decoding| -> Result<Vec<Vec<Judged>>> {
        bundle.manifest.decoding = decoding;
        let engine = Engine::start(&bundle, &settings)?;
        recipe.dev.iter().map(|name| eval::evaluate(&engine.alone(Lane::Evaluation), &sets[name].examples)).collect()
    };
    let opinions = (shape.links > 0).then(|| live.and_then(|live| live.manifest.decoding.opinions).unwrap_or_default());
    let decoding = tuning::tune(recipe.kind, opinions, &mut judge)?;
    let judged = judge(decoding)?;

    let mut manifest = bundle.manifest;
    manifest.scores = recipe.dev.iter().cloned().zip(judged.iter().map(|judged| dev_score(judged))).collect();
    manifest.version =
        format!("{}-{}", recipe.name, &checksum(serde_json::to_vec(&(&manifest.files, decoding))?)[..12]);
    fs::write(folder.join(MANIFEST), serde_json::to_string_pretty(&manifest)? + "\n")?;
    Ok(manifest)
}

/// On ONNX Runtime's own operators, so that they check the fused kernels too.
fn write_golden(bundle: &mut Bundle, folder: &Path, settings: &ModelSettings) -> Result<()> {
    let (model, graphs) = (
        kinds::load(bundle, settings.decoding)?,
        Graphs::read(bundle, Profile::of(Device::Cpu), &ModelSettings { fused: false, ..settings.clone() })?,
    );
    let mut session = model.network.open(&Runtime::load(settings)?, &graphs, &Place::cpu())?;
    let json = serde_json::to_string(&golden::record(&model, &mut *session)?)? + "\n";
    bundle.manifest.files.insert(GOLDEN.to_owned(), checksum(&json));
    Ok(fs::write(folder.join(GOLDEN), json)?)
}

fn dev_score(judged: &[Judged]) -> DevScore {
    let scores = Scores::of(judged);
    let round = |value: f64, scale: f64| (value * scale).round() / scale;
    DevScore {
        mean_f1: round(scores.mean_f1, 1e2),
        f1_by_language: scores.languages.into_iter().map(|(lang, counts)| (lang, round(counts.f1(), 1e2))).collect(),
        calibration_error: round(scores.calibration_error, 1e4),
    }
}
