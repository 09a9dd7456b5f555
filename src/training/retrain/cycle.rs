//! One retraining cycle: gather, train, evaluate, gate, publish. Only its last step, the
//! promotion, changes what is served.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use aspectd_core::checksum;
use aspectd_inference::{Bundle, bundle};
use aspectd_kafka::StreamSettings;
use aspectd_registry::{Author, Catalogue, Outcome, Registry, SetF1, Version};
use aspectd_system::random_id;
use serde_json::json;

use super::gate;
use super::inputs::Inputs;
use super::plan::Plans;
use super::trial::{Best, Trial};
use crate::settings::{Approval, RetrainSettings};
use crate::train::{Folders, Training, following};

pub struct Cycle<'a> {
    pub settings: &'a RetrainSettings,
    pub training: Training<'a>,
    /// Where corrections and recent reviews are read.
    pub stream: &'a StreamSettings,
    /// Those made on the page, as lines in the labelled format.
    pub stored_corrections: &'a [String],
    pub registry: Registry,
    /// Train even if nothing has changed.
    pub is_forced: bool,
}

pub struct Ended {
    pub outcome: Outcome,
    pub version: Option<String>,
    candidate: Option<(String, BTreeMap<String, SetF1>)>,
}

impl Cycle<'_> {
    /// Records the outcome in the registry, whatever it is.
    pub fn run(&self) -> Result<Ended> {
        let mut ended = self.attempt();
        let (outcome, candidate) =
            ended.as_mut().map_or((Outcome::Failed, None), |ended| (ended.outcome, ended.candidate.take()));
        if let Err(error) = self.registry.record_cycle(outcome, candidate) {
            tracing::warn!("the outcome was not recorded, so Prometheus will not see it: {error:#}");
        }
        ended
    }

    fn attempt(&self) -> Result<Ended> {
        let last_fingerprint = self.registry.cycles()?.fingerprint;
        let plans = Plans::new(self.settings, self.training.settings)?;
        let catalogue = self.registry.catalogue()?;
        let live = self.registry.bundle(&catalogue, catalogue.live())?;
        tracing::info!("gathering the data");
        let inputs = Inputs::gather(
            plans.for_model(&live.manifest).clone(),
            self.settings,
            self.stream,
            self.stored_corrections,
        )?;
        let skipped = |cause: &str| {
            tracing::info!("the cycle is skipped: {cause}");
            Ok(Ended { outcome: Outcome::Skipped, version: None, candidate: None })
        };
        if !self.is_forced && last_fingerprint.as_ref() == Some(&inputs.fingerprint) {
            return skipped("nothing has changed since the last candidate");
        }
        let fitted = inputs.recipe.uses_live_model().then(|| following(&inputs.recipe, &live.manifest)).transpose()?;
        if !fitted.as_ref().unwrap_or(&inputs.recipe).has_data_for_every_stage() {
            return skipped("a stage has no data");
        }
        self.registry.try_writing()?;
        let (_lock, work) = self.work_folder(&inputs.fingerprint)?;
        let ended = self.train_and_judge(inputs, &catalogue, &live, &work)?;
        let _ = fs::remove_dir_all(work);
        Ok(ended)
    }

    /// A cycle that failed or was killed leaves its checkpoints, and the next resumes if its data is the same.
    fn work_folder(&self, fingerprint: &str) -> Result<(File, PathBuf)> {
        let model = self.training.model;
        let place = checksum(model.registry.as_deref().unwrap_or_default());
        let folder = self.training.settings.cache_dir.join("retrain").join(format!("{}-{}", model.name, &place[..8]));
        fs::create_dir_all(&folder).with_context(|| format!("cannot write to {}; set cache_dir", folder.display()))?;
        let lock = File::open(&folder)?;
        ensure!(lock.try_lock().is_ok(), "another cycle for this model is running on this machine");
        let work = folder.join(&fingerprint[..12]);
        for stale in folder.read_dir()?.flatten().map(|entry| entry.path()).filter(|path| *path != work) {
            fs::remove_dir_all(stale)?;
        }
        Ok((lock, work))
    }

    /// A candidate that an earlier attempt finished is not trained again, though other reviews are recent now.
    fn candidate(
        &self,
        Inputs { recipe, sets, fingerprint, .. }: &Inputs,
        live: &Bundle,
        work: &Path,
    ) -> Result<Bundle> {
        let finished = work.join(format!("candidate-{}", &checksum(&live.manifest.version)[..12]));
        if let Ok(candidate) = Bundle::open(&finished).and_then(|found| found.verify().map(|()| found))
            && !self.is_forced
        {
            tracing::info!("the candidate is already trained");
            return Ok(candidate);
        }
        tracing::info!(live = live.manifest.version, "training a candidate");
        let folders = Folders { work: work.join("work"), out: work.join("candidate") };
        let mut manifest = self.training.run(recipe, sets, recipe.uses_live_model().then_some(live), &folders)?;
        // The same weights can come up for another verdict, and a version has only one.
        let attempt = self.is_forced.then(random_id);
        let trial_id = checksum(json!([manifest.version, fingerprint, live.manifest.version, attempt]).to_string());
        manifest.version = format!("{}-{}", recipe.name, &trial_id[..12]);
        fs::write(folders.out.join(bundle::MANIFEST), serde_json::to_string_pretty(&manifest)? + "\n")?;
        let _ = fs::remove_dir_all(&finished);
        fs::rename(folders.out, &finished)?;
        Bundle::open(&finished)
    }

    /// Versions that someone published or forced are theirs to prune, and the best ones are the next gate's measure.
    fn prune(&self, best: &BTreeMap<String, Best>, promoted: &[String], author: &Author) {
        let is_spared = |old: &Version| {
            old.passed_gate.is_none()
                || (old.passed_gate == Some(false) && promoted.contains(&old.version))
                || best.values().any(|best| best.version == old.version)
        };
        let keep = self.settings.keep_versions;
        if let Some(Err(error)) = (keep > 0).then(|| self.registry.prune(keep, is_spared, author)) {
            tracing::warn!("old versions were not pruned: {error:#}");
        }
    }

    /// The bundled model's version, if cycles alone led from it to the live one. A later release
    /// bundles another, which never served here and so is no measure.
    fn bundled_forerunner(&self, catalogue: &Catalogue, live: &Bundle) -> Result<Option<String>> {
        let Some(version) = catalogue.live() else { return Ok(Some(live.manifest.version.clone())) };
        let version = catalogue.find(version)?;
        let report = self.registry.report(version)?.filter(|_| version.passed_gate == Some(true));
        Ok(report.and_then(|report| Some(report.get("began_with").unwrap_or(&report["live"]).as_str()?.to_owned())))
    }

    fn train_and_judge(&self, inputs: Inputs, catalogue: &Catalogue, live: &Bundle, work: &Path) -> Result<Ended> {
        let (Inputs { recipe, sets, .. }, settings) = (&inputs, self.settings);
        live.verify()?;
        let candidate = self.candidate(&inputs, live, work)?;
        let version = &candidate.manifest.version;

        tracing::info!(version, "evaluating the candidate");
        let trial = Trial::start(&candidate, live, self.training.model)?;
        let (dev, test) = (trial.compare(&recipe.dev, sets)?, trial.compare(&recipe.test, sets)?);
        let slowdown = trial.slowdown(&sets[&recipe.dev[0]].examples)?;
        let earlier = catalogue.forerunners().map(|version| self.registry.bundle(catalogue, Some(version)));
        let (began_with, bundled) =
            (self.bundled_forerunner(catalogue, live)?, Bundle::builtin(self.training.model.builtin)?);
        let has_served = catalogue.live().is_some() && began_with.as_ref() == Some(&bundled.manifest.version);
        let best = trial.best(earlier.chain(has_served.then_some(Ok(bundled))), &dev, sets)?;
        let mut objections = gate::objections(&dev, slowdown, settings);
        for (name, Best { version, compared }) in &best {
            objections.extend(gate::regressions(&format!("{name} against {version}"), compared, settings));
        }
        objections.iter().for_each(|objection| tracing::warn!("the gate objects: {objection}"));
        let report = json!({
            "format": "aspectd.gate/1",
            "candidate": version,
            "live": live.manifest.version,
            "began_with": began_with,
            "passed": objections.is_empty(),
            "objections": objections,
            "slowdown": slowdown,
            "dev": dev,
            "test": test,
            "best": best,
            "shadow": trial.shadow(&inputs.shadow)?,
            "data": candidate.manifest.data,
            "corrections": inputs.corrections,
        });

        tracing::info!(version, "publishing the candidate");
        let author = |why: String| Author { by: "aspectd retrain".to_owned(), why: Some(why) };
        let gate = (objections.is_empty(), serde_json::to_vec_pretty(&report)?);
        self.registry.publish(
            &candidate,
            Some(gate),
            &author(format!("a candidate to replace {}", live.manifest.version)),
        )?;
        let outcome = match (objections.is_empty(), settings.approval) {
            (false, _) => Outcome::Rejected,
            (true, Approval::Manual) => Outcome::AwaitingApproval,
            (true, Approval::Automatic) => {
                let gains = dev.iter().map(|(name, set)| format!("{:+.1} on {name}", set.overall_gain));
                let why = format!("it passed the gate, with F1 {}", gains.collect::<Vec<_>>().join(" and "));
                self.registry.promote(version, &author(why), |now| {
                    ensure!(
                        now.live() == catalogue.live(),
                        "the live model changed during the cycle, so {version} is not promoted"
                    );
                    Ok(())
                })?;
                Outcome::Promoted
            }
        };
        self.prune(&best, &catalogue.promoted, &author(format!("retrain.keep_versions is {}", settings.keep_versions)));
        let f1 = dev.into_iter().chain(test).map(|(name, set)| (name, set.f1)).collect();
        Ok(Ended { outcome, version: Some(version.clone()), candidate: Some((inputs.fingerprint, f1)) })
    }
}
