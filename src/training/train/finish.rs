//! Turns exported graphs into a bundle: golden examples, decoder settings, scores and a manifest.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use aspectd_core::checksum;
use aspectd_inference::bundle::{GOLDEN, MANIFEST};
use aspectd_inference::engine::Engine;
use aspectd_inference::manifest::{DevScore, FORMAT, Manifest};
use aspectd_inference::runtime::{Graphs, Place, Profile, Runtime};
use aspectd_inference::{Bundle, Constraint, Decoding, Device, Kind, ModelSettings, golden, kinds};

use super::data::DataSet;
use super::recipe::Recipe;
use crate::eval::{self, Judged, Scores, calibration};

/// The ways to trade precision against recall that are tried on dev.
fn decodings(kind: Kind) -> Vec<Decoding> {
    let plain = Decoding::default();
    match kind {
        Kind::Tagger => [0.0, -0.4, -0.8, -1.2, 0.4].map(|outside_bias| Decoding { outside_bias, ..plain }).into(),
        Kind::Span => [0.0, -1.0, -2.0, -3.0, 1.0].map(|threshold| Decoding { threshold, ..plain }).into(),
        Kind::Generator => vec![plain],
    }
}

/// `folder` holds the tokenizer, the tables and the graphs.
pub fn finish(
    recipe: &Recipe,
    sets: &BTreeMap<String, DataSet>,
    width: usize,
    folder: &Path,
    settings: &ModelSettings,
) -> Result<Manifest> {
    let mut manifest = Manifest {
        format: FORMAT.to_owned(),
        version: String::new(),
        kind: recipe.kind,
        labels: recipe.kind.labels(),
        outputs: BTreeMap::new(),
        window_tokens: recipe.window_tokens,
        width,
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
        recipe.dev.iter().map(|name| eval::evaluate(&engine, &sets[name].examples)).collect()
    };
    let (mut best_f1, mut decoding) = (f64::NEG_INFINITY, Decoding::default());
    for tried in decodings(recipe.kind) {
        let judged = judge(tried)?;
        let f1 = judged.iter().map(|judged| Scores::of(judged).mean_f1).sum::<f64>() / judged.len() as f64;
        tracing::info!(outside_bias = %tried.outside_bias, threshold = %tried.threshold, "dev F1 is {f1:.1}");
        if f1 > best_f1 {
            let outcomes: Vec<_> = judged.iter().flat_map(|judged| calibration::outcomes(judged)).collect();
            let (confidence_slope, confidence_intercept) = calibration::fit(&outcomes);
            (best_f1, decoding) = (f1, Decoding { confidence_slope, confidence_intercept, ..tried });
        }
    }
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
    let (model, graphs) =
        (kinds::load(bundle, settings.decoding)?, Graphs::read(bundle, Profile::of(Device::Cpu), false)?);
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
