//! `aspectd data uncertain` and `aspectd data hold-out`: picking reviews to label.

use std::path::{Path, PathBuf};
use std::slice;

use anyhow::{Result, ensure};
use aspectd_system::UsageError;
use aspectd_system::files::ensure_apart;
use aspectd_training::corpus::{self, LabelledFormat};
use aspectd_training::retrain::Picking;
use clap::Args;

use super::flags::{FileFlags, KafkaFlags, ModelFlags, format_of};
use crate::settings::Settings;

pub fn labelled_format(named: Option<LabelledFormat>, file: Option<&Path>) -> LabelledFormat {
    let of_sheet = format_of(file).filter(|format| matches!(format, LabelledFormat::Csv | LabelledFormat::Xlsx));
    named.or(of_sheet).unwrap_or(LabelledFormat::Jsonl)
}

#[derive(Args)]
pub struct Pick {
    /// Files of reviews, or - for standard input; by default the newest reviews of the input topics
    files: Vec<PathBuf>,
    /// How many to write
    #[arg(long, value_name = "N", default_value_t = 100)]
    count: usize,
    /// What to write; jsonl by default, unless --out ends in .csv or .xlsx
    #[arg(long, value_name = "FORMAT")]
    to: Option<LabelledFormat>,
    /// Where to write; standard output by default
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    kafka: KafkaFlags,
    #[command(flatten)]
    file: FileFlags,
    #[command(flatten)]
    model: ModelFlags,
}

impl Pick {
    pub fn run(self, seed: Option<u64>, mut settings: Settings) -> Result<()> {
        ensure_apart("--out", self.out.as_deref(), &self.files)?;
        self.kafka.apply(&mut settings);
        self.model.apply(&mut settings);
        let picking = Picking {
            files: &self.files,
            reader: self.file.reader(&settings),
            stream: &settings.stream(),
            sample_size: settings.retrain.sample_size,
            model: &settings.model,
            count: self.count,
            seed,
        };
        picking.write(labelled_format(self.to, self.out.as_deref()), self.out.as_deref())
    }
}

#[derive(Args)]
pub struct HoldOut {
    /// The files are labelled: keep their labels, and write here all that shares no sentence with the drawn set
    #[arg(long, value_name = "FILE", requires = "files")]
    rest: Option<PathBuf>,
    /// Another number gives another draw
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    pick: Pick,
}

impl HoldOut {
    pub fn run(self, settings: Settings) -> Result<()> {
        let Pick { files, count, to, out, .. } = &self.pick;
        let Some(rest) = &self.rest else {
            let is_labelled = |file: &PathBuf| file.is_file() && corpus::is_labelled(file).unwrap_or(false);
            let refusal = "these files have labels, which the model's answers would replace; --rest splits them";
            ensure!(!files.iter().any(is_labelled), UsageError(refusal.to_owned()));
            return self.pick.run(Some(self.seed), settings);
        };
        ensure_apart("--out", out.as_deref(), files).and(ensure_apart("--rest", Some(rest), files))?;
        let (held, others) = corpus::split(corpus::read_complete(files)?, *count, self.seed);
        ensure!(!others.is_empty(), UsageError(format!("--count {count} leaves nothing to train on")));
        corpus::save(&others, labelled_format(*to, Some(rest)), Some(rest))?;
        ensure_apart("--out", out.as_deref(), slice::from_ref(rest))?;
        corpus::save(&held, labelled_format(*to, out.as_deref()), out.as_deref())
    }
}
