//! Runs jobs in the Python trainer, whose source travels inside this binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use aspectd_core::checksum;
use aspectd_system::python;
use include_dir::{Dir, include_dir};
use serde_json::Value;

use crate::settings::TrainSettings;

static PACKAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/trainer/aspectd_trainer");
const REQUIREMENTS: &str = include_str!("../trainer/requirements.txt");

pub struct Trainer {
    python: PathBuf,
    folder: PathBuf,
}

impl Trainer {
    pub fn set_up(settings: &TrainSettings, work: &Path) -> Result<Self> {
        let python = match &settings.python {
            Some(python) => python.clone(),
            None => {
                let folder = settings.cache_dir.join(format!("trainer-{}", &checksum(REQUIREMENTS)[..12]));
                python::environment(&folder, &REQUIREMENTS.lines().collect::<Vec<_>>())?
            }
        };
        let folder = work.join("trainer");
        fs::create_dir_all(folder.join("aspectd_trainer"))?;
        for file in PACKAGE.files() {
            fs::write(folder.join("aspectd_trainer").join(file.path()), file.contents())?;
        }
        Ok(Self { python, folder })
    }

    pub fn run(&self, job: &Value, purpose: &str) -> Result<()> {
        let file = self.folder.join("job.json");
        fs::write(&file, job.to_string())?;
        let mut command = Command::new(&self.python);
        command.args(["-m", "aspectd_trainer"]).arg(file).env("PYTHONPATH", &self.folder);
        // The environment is installed without bytecode, and compiling PyTorch takes each job seconds.
        command.env_remove("PYTHONDONTWRITEBYTECODE");
        // Or transformers downloads a second copy of any checkpoint that is not in safetensors.
        command.env("DISABLE_SAFETENSORS_CONVERSION", "1");
        // By default glibc hands large blocks back at once, and every step faults them in again.
        command.envs([
            ("MALLOC_TRIM_THRESHOLD_", "4000000000"),
            ("MALLOC_MMAP_MAX_", "0"),
            ("MALLOC_TOP_PAD_", "268435456"),
        ]);
        python::run(&mut command, purpose)
    }
}
