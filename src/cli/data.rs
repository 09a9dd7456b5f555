//! `aspectd data`: getting, converting and translating labelled data.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};

use super::flags::ensure_apart;
use crate::config::{Settings, UsageError};
use crate::corpus::fetch::Catalogue;
use crate::corpus::{self, Example, LabelledFormat};
use crate::crosslingual::projection::{DEFAULT_MARKS, Dropped, Marked};
use crate::crosslingual::switching::switch;
use crate::crosslingual::translation::{Backend, Translator};
use crate::format::encoding::read_text;
use crate::text::language::primary;

#[derive(Subcommand)]
pub enum Data {
    /// Download public labelled sets; with no names, list them and their terms
    Fetch(Fetch),
    /// Write labelled files in another format
    Convert {
        #[command(flatten)]
        files: Files,
        #[arg(long, value_name = "FORMAT", default_value = "jsonl")]
        to: LabelledFormat,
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
    /// Print the reviews that the model is least sure of, in the labelled format, ready to correct
    Uncertain(super::uncertain::Uncertain),
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Side {
    Source,
    Target,
    Both,
}

#[derive(Args)]
pub struct Files {
    /// Labelled files: SemEval XML, JSON Lines, M-ABSA or one word a line
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Where to write; standard output by default
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Files {
    fn write(&self, examples: &[Example], format: LabelledFormat) -> Result<()> {
        let out: Box<dyn Write> = match &self.out {
            Some(file) => {
                Box::new(std::fs::File::create(file).with_context(|| format!("cannot write {}", file.display()))?)
            }
            None => Box::new(io::stdout().lock()),
        };
        let mut out = BufWriter::new(out);
        let overlapping = corpus::write(examples, format, &mut out)?;
        if overlapping > 0 {
            tracing::warn!("{overlapping} labels overlap others, which this format cannot hold, and were left out");
        }
        Ok(out.flush()?)
    }

    fn read(&self) -> Result<Vec<Example>> {
        ensure_apart("--out", self.out.as_deref(), &self.files)?;
        let mut examples = corpus::read_all(&self.files)?;
        // Once written, such a sentence would look fully labelled, and teach a model to miss its aspect.
        let incomplete = examples.extract_if(.., |example| example.lost_labels > 0).count();
        if incomplete > 0 {
            tracing::warn!("the {incomplete} sentences that had those labels were left out too");
        }
        Ok(examples)
    }
}

impl Data {
    pub fn run(self, settings: &Settings) -> Result<ExitCode> {
        match self {
            Self::Fetch(fetch) => fetch.run(settings)?,
            Self::Uncertain(uncertain) => uncertain.run(settings.clone())?,
            Self::Convert { files, to } => files.write(&files.read()?, to)?,
            Self::Project(project) => project.run(settings)?,
            Self::Switch { files, sentences } => {
                let mut written = Vec::new();
                for (number, example) in (1..).zip(files.read()?) {
                    let Some(switched) = switch(&example).with_context(|| format!("cannot switch example {number}"))?
                    else {
                        continue;
                    };
                    written.extend((sentences != Side::Target).then_some(switched.source));
                    written.extend((sentences != Side::Source).then_some(switched.target));
                }
                files.write(&written, LabelledFormat::Jsonl)?;
            }
        }
        Ok(ExitCode::SUCCESS)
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
        let catalogue = match &self.catalogue {
            Some(file) => read_text(file)
                .and_then(|toml| Catalogue::parse(&toml))
                .with_context(|| format!("cannot use {}", file.display()))?,
            None => Catalogue::built_in()?,
        };
        if let Some(unknown) = self.sets.iter().find(|&name| name != "all" && !catalogue.sets.contains_key(name)) {
            return Err(UsageError(format!("there is no set {unknown}; there are {:?}", catalogue.sets.keys())).into());
        }
        let folder = self.out.unwrap_or_else(|| settings.data_dir());
        for (name, set) in &catalogue.sets {
            let is_wanted = self.sets.iter().any(|wanted| wanted == name || wanted == "all");
            if is_wanted || self.sets.is_empty() {
                writeln!(io::stdout(), "{name}: {}\n  Labels: {}\n  Terms:  {}", set.about, set.credit, set.terms)?;
            }
            if is_wanted {
                let (downloaded, present) = set.fetch(&self.mirror, &folder)?;
                writeln!(
                    io::stdout(),
                    "  {downloaded} files downloaded and {present} already there, in {}",
                    folder.display()
                )?;
            }
        }
        Ok(())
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
        let marks: Vec<char> = self.marks.chars().collect();
        let is_distinct =
            marks.iter().enumerate().all(|(index, mark)| !marks[..index].contains(mark) && !mark.is_whitespace());
        ensure!(
            is_distinct && marks.len().is_multiple_of(2),
            UsageError("--marks takes pairs of symbols, all different".to_owned())
        );
        let pairs: Vec<_> = marks.chunks(2).map(|pair| (pair[0], pair[1])).collect();
        let TranslatorFlags { hub_model, command, libretranslate, google } = self.translator;
        let model = hub_model.map(|name| Backend::Model { name, prompt: self.prompt.unwrap_or_default() });
        let backend = model
            .or(command.map(Backend::Command))
            .or(libretranslate.map(Backend::LibreTranslate))
            .or(google.map(Backend::Google));

        let mut examples = self.files.read()?;
        examples.retain(|example| !example.text.trim().is_empty());
        let from = self.from.as_deref().map_or_else(|| language_of(&examples), Ok)?;
        let translator = Translator { backend: backend.context("name a translator")?, from, settings };
        let marked: Vec<_> = examples.iter().map(|example| Marked::new(example, &pairs)).collect();
        let lines: Vec<&str> = marked.iter().flatten().map(|marked| &*marked.text).collect();
        let mut projected = Vec::new();
        for to in &self.to {
            let translations = translator.translate(&lines, to)?;
            let mut dropped = BTreeMap::from([(Dropped::MarksLost, 0), (Dropped::TooFewMarks, 0)]);
            let before = projected.len();
            for marked in &marked {
                match marked
                    .as_ref()
                    .map_err(|&reason| reason)
                    .and_then(|marked| marked.recover(&translations[&marked.text], to))
                {
                    Ok(example) => projected.push(example),
                    Err(reason) => *dropped.entry(reason).or_default() += 1,
                }
            }
            let with_aspects =
                |examples: &[Example]| examples.iter().filter(|example| !example.labels.is_empty()).count();
            let kept = &projected[before..];
            tracing::info!(
                "{to}: kept {} of {} sentences, and {} of the {} with aspects; {} lost their marks and {} had too many aspects to mark",
                kept.len(),
                examples.len(),
                with_aspects(kept),
                with_aspects(&examples),
                dropped[&Dropped::MarksLost],
                dropped[&Dropped::TooFewMarks],
            );
            ensure!(
                with_aspects(kept) > 0 || (with_aspects(&examples) == 0 && !kept.is_empty()),
                "no sentence kept its marks in {to}; try other --marks, or another translator"
            );
        }
        self.files.write(&projected, LabelledFormat::Jsonl)
    }
}

fn language_of(examples: &[Example]) -> Result<&str> {
    let languages: BTreeSet<_> = examples.iter().filter_map(|example| example.lang.as_deref()).map(primary).collect();
    ensure!(
        languages.len() <= 1,
        UsageError(format!("the files hold the languages {languages:?}; project each by itself, or give --from"))
    );
    Ok(languages.first().unwrap_or(&"en"))
}
