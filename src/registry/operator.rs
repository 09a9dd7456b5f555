//! What a person asks of the registry. Unlike a cycle, a person may name a version that is damaged or rejected.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::registry::{Author, Entry, Registry};

impl Registry {
    /// Its manifest, gate report and history. With no version, those of the live one.
    pub fn describe(&self, version: Option<&str>) -> Result<Value> {
        let catalogue = self.catalogue()?;
        let version =
            version.or(catalogue.live()).context("no version is promoted; name one from `aspectd models list`")?;
        let stored = catalogue.find(version)?;
        let changes = self.history()?.into_iter().filter(|entry| entry.versions.contains(&stored.version));
        let change = |entry: Entry| json!({"at": entry.at, "action": entry.action, "by": entry.author.by, "why": entry.author.why});
        Ok(json!({
            "version": version,
            "live": catalogue.live() == Some(version),
            "passed_gate": stored.passed_gate,
            "history": changes.map(change).collect::<Vec<_>>(),
            "report": self.report(stored)?,
            "manifest": self.bundle(&catalogue, Some(version))?.manifest,
        }))
    }

    pub fn promote_if_sound(&self, version: &str, overrides_gate: bool, author: &Author) -> Result<()> {
        self.bundle(&self.catalogue()?, Some(version))?.verify()?;
        self.promote(version, author, |catalogue| {
            let was_rejected = catalogue.find(version)?.passed_gate == Some(false);
            ensure!(
                overrides_gate || !was_rejected,
                "the gate rejected {version}; `models show` says why, and --force overrides it"
            );
            Ok(())
        })
    }

    /// Gives the name of what is then live.
    pub fn roll_back_and_verify(&self, author: &Author) -> Result<String> {
        let live = self.roll_back(author)?;
        let name = live.as_deref().unwrap_or("the bundled model");
        let bundle = self.bundle(&self.catalogue()?, live.as_deref());
        bundle.and_then(|bundle| bundle.verify()).with_context(|| {
            format!("{name} is now live, but replicas cannot load it; publish it again, or roll back once more")
        })?;
        Ok(name.to_owned())
    }
}
