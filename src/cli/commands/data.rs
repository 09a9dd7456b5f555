//! `aspectd data`: getting, converting and translating labelled data.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use aspectd_system::files::ensure_apart;
use aspectd_training::corpus::fetch::Catalogue;
use aspectd_training::corpus::{self, Example, LabelledFormat};
use aspectd_training::crosslingual::DEFAULT_MARKS;
use aspectd_training::crosslingual::projection::project;
use aspectd_training::crosslingual::switching::{Side, switch_all};
use aspectd_training::crosslingual::translation::{Backend, Translator};
use clap::{Args, Subcommand};

use super::picking::{HoldOut, Pick, labelled_format};
use crate::settings::Settings;

#[derive(Subcommand)]
pub enum Data {
    /// Download public labelled sets; with no names, list them and their terms
    Fetch(Fetch),
    /// Write labelled files in another format
    Convert {
        #[command(flatten)]
        files: Files,
        /// What to write; jsonl by default, unless --out ends in .csv or .xlsx
        #[arg(long, value_name = "FORMAT")]
        to: Option<LabelledFormat>,
    },
    /// Translate labelled files, and carry their labels over
    Project(Project),
    /// Swap the aspect terms of sentences and their translations, as `project` wrote them
    Switch {
        #[command(flatten)]
        files: Files,
        /// Whose sentences to write, each with the other's terms
        #[arg(long, default_value = "both")]
        sentences: Side,
    },
    /// Print the reviews that the model is least sure of, with its answers, ready to correct
    Uncertain(Pick),
    /// Draw a random held-out set: from reviews, ready to correct, or from labelled files
    HoldOut(HoldOut),
}

#[derive(Args)]
pub struct Files {
    /// Labelled files: JSON Lines, a labelling tool's export, a spreadsheet, or a public set's format
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Where to write; standard output by default
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Files {
    fn rewrite(&self, format: LabelledFormat, change: impl FnOnce(Vec<Example>) -> Result<Vec<Example>>) -> Result<()> {
        ensure_apart("--out", self.out.as_deref(), &self.files)?;
        corpus::save(&change(corpus::read_complete(&self.files)?)?, format, self.out.as_deref())
    }
}

impl Data {
    pub fn run(self, settings: Settings) -> Result<()> {
        match self {
            Self::Fetch(fetch) => fetch.run(&settings),
            Self::Uncertain(pick) => pick.run(None, settings),
            Self::HoldOut(hold_out) => hold_out.run(settings),
            Self::Convert { files, to } => files.rewrite(labelled_format(to, files.out.as_deref()), Ok),
            Self::Project(project) => project.run(&settings),
            Self::Switch { files, sentences } => {
                files.rewrite(LabelledFormat::Jsonl, |examples| switch_all(&examples, sentences))
            }
        }
    }
}

#[derive(Args)]
pub struct Fetch {
    /// The sets to download, or `all`
    sets: Vec<String>,
    /// The data folder; by default the one that `train` reads
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A server that has the files under REPOSITORY/COMMIT/PATH
    #[arg(long, value_name = "URL", default_value = "https://raw.githubusercontent.com")]
    mirror: String,
    /// A list of sets of your own, in the form of config/datasets.toml
    #[arg(long, value_name = "FILE")]
    catalogue: Option<PathBuf>,
}

impl Fetch {
    fn run(self, settings: &Settings) -> Result<()> {
        let folder = self.out.unwrap_or_else(|| settings.train.data_dir());
        Catalogue::load(self.catalogue.as_deref())?.fetch(&self.sets, &self.mirror, &folder, &mut io::stdout())
    }
}

#[derive(Args)]
pub struct Project {
    #[command(flatten)]
    files: Files,
    /// The language of the files; by default the one that they name, or else en
    #[arg(long, value_name = "LANG")]
    from: Option<String>,
    /// The languages to translate into, with commas between
    #[arg(long, value_name = "LANG", required = true, value_delimiter = ',')]
    to: Vec<String>,
    #[command(flatten)]
    translator: TranslatorFlags,
    /// What the model reads before each line; {from} and {to} become the languages' English names
    #[arg(long, requires = "hub_model")]
    prompt: Option<String>,
    /// The opening and closing symbols to mark aspects with, best first
    #[arg(long, default_value = DEFAULT_MARKS)]
    marks: String,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct TranslatorFlags {
    /// A Hugging Face sequence-to-sequence model or folder; {from} and {to} become the codes
    #[arg(long, value_name = "NAME")]
    hub_model: Option<String>,
    /// A shell command that writes a line for each that it reads; $FROM and $TO hold the codes
    #[arg(long)]
    command: Option<String>,
    /// A LibreTranslate server
    #[arg(long, value_name = "URL")]
    libretranslate: Option<String>,
    /// Google Cloud Translation (v2), or a server that answers as it does
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = "https://translation.googleapis.com/language/translate/v2")]
    google: Option<String>,
}

impl Project {
    fn run(self, settings: &Settings) -> Result<()> {
        let TranslatorFlags { hub_model, command, libretranslate, google } = self.translator;
        let model = hub_model.map(|name| Backend::Model { name, prompt: self.prompt.unwrap_or_default() });
        let backend = model
            .or(command.map(Backend::Command))
            .or(libretranslate.map(Backend::LibreTranslate))
            .or(google.map(Backend::Google));
        let api_key = settings.translate.api_key.as_ref();
        let translator =
            Translator { backend: backend.context("name a translator")?, api_key, settings: &settings.train };
        self.files.rewrite(LabelledFormat::Jsonl, |examples| {
            project(examples, self.from.as_deref(), &self.to, &self.marks, &translator)
        })
    }
}
