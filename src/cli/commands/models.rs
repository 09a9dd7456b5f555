//! `aspectd models`: the registry.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use aspectd_core::text::harmless;
use aspectd_inference::Bundle;
use aspectd_registry::{Author, Catalogue, Registry};
use clap::{Args, Subcommand};
use serde_json::json;

use crate::settings::Settings;

#[derive(Args)]
pub struct Models {
    /// Which of the registry's models; `default` unless model.name is set
    #[arg(long, global = true)]
    name: Option<String>,
    /// A folder, or an s3://, gs:// or az:// URL, in place of model.registry
    #[arg(long, global = true, value_name = "PLACE")]
    registry: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the versions, the oldest first
    List {
        #[arg(long)]
        json: bool,
    },
    /// Print a version's manifest, gate report and history as JSON
    Show {
        /// The live version by default
        version: Option<String>,
    },
    /// Upload a bundle, and print its version. It does not become live
    Publish {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        signature: Signature,
    },
    /// Make a version live
    Promote {
        version: String,
        /// Even if the gate rejected it
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        signature: Signature,
    },
    /// Go back to what was live before
    Rollback(Signature),
    /// Delete old versions, but never the live one or the one before it
    Prune {
        /// How many of the newest to keep
        #[arg(long, value_name = "N", default_value_t = 5)]
        keep: usize,
        #[command(flatten)]
        signature: Signature,
    },
    /// List every change, with who made it and why
    History,
}

#[derive(Args)]
struct Signature {
    /// The reason, for the history
    #[arg(long, visible_alias = "reason", value_name = "TEXT")]
    why: Option<String>,
    /// Who does it, for the history; the user's login by default
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

impl Signature {
    fn author(self) -> Author {
        let login = || ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        // SAFETY: `getuid` has no preconditions.
        let by = self.by.or_else(login).unwrap_or_else(|| format!("user {}", unsafe { libc::getuid() }));
        Author { by, why: self.why }
    }
}

impl Models {
    pub fn run(self, mut settings: Settings) -> Result<()> {
        settings.model.name = self.name.unwrap_or(settings.model.name);
        settings.model.registry = self.registry.or(settings.model.registry);
        let registry = Registry::open(&settings.model)?;
        let out = &mut io::stdout().lock();
        match self.command {
            Command::List { json: false } => list(out, &registry.catalogue()?)?,
            Command::List { json: true } => {
                let catalogue = registry.catalogue()?;
                writeln!(out, "{:#}", json!({"live": catalogue.live(), "versions": catalogue.versions}))?;
            }
            Command::Show { version } => writeln!(out, "{:#}", registry.describe(version.as_deref())?)?,
            Command::Publish { folder, signature } => {
                let bundle = Bundle::open(&folder)?;
                registry.publish(&bundle, None, &signature.author())?;
                writeln!(out, "{}", bundle.manifest.version)?;
            }
            Command::Promote { version, force, signature } => {
                registry.promote_if_sound(&version, force, &signature.author())?;
                tracing::info!("{version} is live");
            }
            Command::Rollback(signature) => {
                let name = registry.roll_back_and_verify(&signature.author())?;
                tracing::info!("{name} is live");
            }
            Command::Prune { keep, signature } => {
                registry
                    .prune(keep, |_| false, &signature.author())?
                    .iter()
                    .try_for_each(|version| writeln!(out, "{version}"))?;
            }
            Command::History => history(out, &registry)?,
        }
        Ok(())
    }
}

fn list(out: &mut impl Write, catalogue: &Catalogue) -> io::Result<()> {
    for stored in &catalogue.versions {
        let live = (catalogue.live() == Some(&stored.version)).then_some("live");
        let gate = stored.passed_gate.map(|has_passed| if has_passed { "passed the gate" } else { "rejected" });
        let notes: Vec<_> = live.into_iter().chain(gate).collect();
        let line = format!("{:<28} {}  {}", stored.version, stored.published_at, notes.join(", "));
        writeln!(out, "{}", harmless(line.trim_end()))?;
    }
    if catalogue.live().is_none() {
        tracing::info!("no version is promoted, so the bundled model serves");
    }
    Ok(())
}

fn history(out: &mut impl Write, registry: &Registry) -> Result<()> {
    for entry in registry.history()? {
        let versions =
            if entry.versions.is_empty() { "the bundled model".to_owned() } else { entry.versions.join(" ") };
        let why = entry.author.why.map(|why| format!(": {why}")).unwrap_or_default();
        let action = format!("{:?}", entry.action).to_lowercase();
        writeln!(out, "{}", harmless(&format!("{}  {action:<8}  {versions}  by {}{why}", entry.at, entry.author.by)))?;
    }
    Ok(())
}
