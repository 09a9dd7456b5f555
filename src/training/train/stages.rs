//! Runs a recipe's stages in order. Each result is named by a hash of all that went into it, so
//! a second run skips what is done, resumes what is not, and repeats only what a change touches.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use aspectd_core::checksum;
use aspectd_inference::{Bundle, Kind, Target, bundle, tags};
use serde_json::{Value, json};

use super::recipe::{LIVE, Recipe, Stage};
use super::trainer::Trainer;

pub struct Stages<'a> {
    pub recipe: &'a Recipe,
    pub trainer: &'a Trainer,
    pub work: &'a Path,
    pub tokenizer: &'a Path,
    pub windows: &'a BTreeMap<String, PathBuf>,
}

type Finished<'a> = BTreeMap<&'a str, PathBuf>;

impl Stages<'_> {
    /// Gives the folder of the last stage's weights.
    pub fn run(&self, live: Option<&Bundle>) -> Result<PathBuf> {
        let mut finished =
            Finished::from_iter(live.map(|live| self.import(live)).transpose()?.map(|folder| (LIVE, folder)));
        let mut last = PathBuf::new();
        for stage in &self.recipe.stages {
            last = self.fit(stage, &finished)?;
            if let Some((start, share)) = stage.start_from.as_ref().zip(stage.keep_start) {
                let mut job =
                    json!({"job": "blend", "trained": last, "start": finished[start.as_str()], "share": share});
                last = self.folder_for("blend", &job)?;
                job["folder"] = json!(last);
                self.trainer.run(&job, &format!("blend the stage {} with its start", stage.name))?;
            }
            finished.insert(&stage.name, last.clone());
        }
        Ok(last)
    }

    /// Unpacks a bundle into weights, as if it were an earlier stage.
    fn import(&self, live: &Bundle) -> Result<PathBuf> {
        let folder = self.folder_for(LIVE, &json!(live.manifest.files))?;
        if !folder.join("done").exists() {
            let is_generator = live.manifest.kind == Kind::Generator;
            let table = (!is_generator).then_some(&bundle::WORDS);
            for name in live.manifest.kind.graphs(Target::Gpu).iter().chain(table) {
                fs::write(folder.join(name), live.read(name)?)?;
            }
            let job = json!({
                "job": if is_generator { "generator-unpack" } else { "unpack" },
                "folder": folder,
                "pretrained": self.recipe.encoder,
                "window_tokens": self.recipe.window_tokens,
            });
            self.trainer.run(&job, "read the live model's weights")?;
        }
        Ok(folder)
    }

    fn fit(&self, stage: &Stage, finished: &Finished) -> Result<PathBuf> {
        let mut train = Vec::new();
        for source in &stage.train {
            let is_taught = !(stage.teachers.is_empty() || source.labels_only);
            let taught = is_taught.then(|| self.label(stage, &source.data, finished)).transpose()?;
            train.push(json!({"windows": self.windows[&source.data], "taught": taught, "per_epoch": source.per_epoch}));
        }
        let mut job = json!({
            "job": "fit",
            "name": stage.name,
            "kind": self.recipe.kind,
            "pretrained": stage.encoder.as_ref().or(self.recipe.encoder.as_ref()),
            "earlier_stage": stage.start_from.as_ref().map(|name| &finished[name.as_str()]),
            "tokenizer": self.tokenizer,
            "labels": tags::names(),
            "opinions": self.recipe.opinions,
            "window_tokens": self.recipe.window_tokens,
            "layers": stage.layers,
            "frozen_layers": stage.frozen_layers,
            "train": train,
            "dev": self.recipe.dev.iter().map(|name| &self.windows[name]).collect::<Vec<_>>(),
            "seed": self.recipe.seed,
            "epochs": stage.epochs,
            "learning_rate": stage.learning_rate,
            "batch_tokens": stage.batch_tokens,
            "dropout": stage.dropout,
            "loss": stage.loss,
            "label_weight": stage.label_weight,
            "feature_layer": stage.features.map(|features| features.student_layer),
            "feature_weight": stage.features.map_or(0.0, |features| features.weight),
        });
        let folder = self.folder_for(&stage.name, &job)?;
        if folder.join("done").exists() {
            tracing::info!(stage = stage.name, "already trained");
        } else {
            job["folder"] = json!(folder);
            self.trainer.run(&job, &format!("train the stage {}", stage.name))?;
        }
        Ok(folder)
    }

    fn label(&self, stage: &Stage, data: &str, finished: &Finished) -> Result<PathBuf> {
        let teachers =
            stage.teachers.iter().map(|(name, weight)| json!({"folder": finished[name.as_str()], "weight": weight}));
        // Features are projected onto axes that are fitted to the teacher's own data.
        let teachers_stages = self.recipe.stages.iter().filter(|earlier| stage.teachers.contains_key(&earlier.name));
        let basis_windows =
            teachers_stages.flat_map(|teacher| &teacher.train).map(|source| &self.windows[&source.data]);
        let mut job = json!({
            "job": "label",
            "teachers": teachers.collect::<Vec<_>>(),
            "opinions": self.recipe.opinions,
            "feature_layer": stage.features.map(|features| features.teacher_layer),
            "basis_windows": basis_windows.collect::<Vec<_>>(),
        });
        let windows = &self.windows[data];
        let out =
            self.folder_for("soft-labels", &job)?.join(windows.file_name().unwrap_or_default()).with_extension("npy");
        if !out.exists() {
            job["name"] = json!(format!("labelling {data}"));
            job["windows"] = json!(windows);
            job["out"] = json!(out);
            self.trainer.run(&job, &format!("label {data}"))?;
        }
        Ok(out)
    }

    fn folder_for(&self, name: &str, job: &Value) -> Result<PathBuf> {
        // The work folder may move, as it does between a laptop and a mounted volume.
        let portable = job.to_string().replace(&*self.work.to_string_lossy(), "");
        let folder = self.work.join(format!("{name}-{}", &checksum(portable)[..12]));
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }
}
