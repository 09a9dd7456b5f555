//! Which versions there are and which is live, and the rules for changing that. It does no I/O.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalogue {
    /// The oldest first.
    pub versions: Vec<Version>,
    /// The last is live, and a rollback goes to the one before it. With none, the bundled model serves.
    pub promoted: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub version: String,
    /// No two uploads share one, so an upload never meets another, or a prune.
    pub folder: String,
    pub manifest_sha256: String,
    pub published_at: String,
    /// Of the retraining gate, if it judged this version.
    pub passed_gate: Option<bool>,
}

impl Catalogue {
    pub fn live(&self) -> Option<&str> {
        self.promoted.last().map(String::as_str)
    }

    pub fn find(&self, version: &str) -> Result<&Version> {
        let found = self.versions.iter().find(|known| known.version == version);
        found.with_context(|| format!("the registry has no version {version:?}; `aspectd models list` shows them"))
    }

    /// Whether this very bundle is there. Another under its version is an error.
    pub fn holds(&self, version: &str, manifest_sha256: &str) -> Result<bool> {
        let Ok(known) = self.find(version) else { return Ok(false) };
        ensure!(
            known.manifest_sha256 == manifest_sha256,
            "the registry holds another bundle as {version}, and versions never change"
        );
        Ok(true)
    }

    pub fn publish(&mut self, new: &Version) -> Result<()> {
        if !self.holds(&new.version, &new.manifest_sha256)? {
            self.versions.push(new.clone());
        }
        Ok(())
    }

    pub fn promote(&mut self, version: &str) -> Result<()> {
        self.find(version)?;
        self.promoted.push(version.to_owned());
        self.promoted.dedup();
        Ok(())
    }

    pub fn roll_back(&mut self) -> Result<()> {
        let Some(_) = self.promoted.pop() else { bail!("nothing is promoted, so there is nothing to roll back") };
        Ok(())
    }

    /// What was live before the live version, back to the last one that no gate judged: the newest first.
    pub fn forerunners(&self) -> impl Iterator<Item = &str> {
        let is_gated = |name: &String| self.find(name).is_ok_and(|version| version.passed_gate == Some(true));
        self.promoted.windows(2).rev().take_while(move |pair| is_gated(&pair[1])).map(|pair| pair[0].as_str())
    }

    /// Keeps the newest `keep`, the live version, the one before it, and those that are spared. Gives the others.
    pub fn prune(&mut self, keep: usize, is_spared: &impl Fn(&Version) -> bool) -> Vec<Version> {
        let needed = &self.promoted[self.promoted.len().saturating_sub(2)..];
        let old = ..self.versions.len().saturating_sub(keep);
        let pruned: Vec<_> =
            self.versions.extract_if(old, |old| !needed.contains(&old.version) && !is_spared(old)).collect();
        self.promoted.retain(|version| pruned.iter().all(|gone| gone.version != *version));
        self.promoted.dedup();
        pruned
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(name: &str, checksum: &str) -> Version {
        let [version, manifest_sha256] = [name, checksum].map(String::from);
        Version { version, manifest_sha256, folder: String::new(), published_at: String::new(), passed_gate: None }
    }

    fn catalogue(published: &[&str], promoted: &[&str]) -> Catalogue {
        let mut catalogue = Catalogue::default();
        published.iter().for_each(|name| catalogue.publish(&version(name, "")).unwrap());
        promoted.iter().for_each(|name| catalogue.promote(name).unwrap());
        catalogue
    }

    #[test]
    fn rollbacks_walk_back_to_the_bundled_model() {
        let mut catalogue = catalogue(&["a", "b"], &["a", "b", "b", "a"]);
        for expected in [Some("b"), Some("a"), None] {
            catalogue.roll_back().unwrap();
            assert_eq!(catalogue.live(), expected);
        }
        assert!(catalogue.roll_back().is_err() && catalogue.promote("c").is_err());
    }

    #[test]
    fn a_version_never_changes() {
        let mut catalogue = catalogue(&["a", "a"], &[]);
        assert!(catalogue.publish(&version("a", "other")).is_err());
        assert_eq!(catalogue.versions, [version("a", "")]);
    }

    #[test]
    fn a_version_that_someone_chose_by_hand_starts_a_new_line_of_forerunners() {
        let mut catalogue = catalogue(&["a", "b", "c", "d"], &["a", "b", "c", "d"]);
        assert_eq!(catalogue.forerunners().count(), 0);
        catalogue.versions[2..].iter_mut().for_each(|version| version.passed_gate = Some(true));
        assert_eq!(Vec::from_iter(catalogue.forerunners()), ["c", "b"]);
    }

    #[test]
    fn pruning_spares_the_live_version_and_its_fallback() {
        let mut catalogue = catalogue(&["a", "b", "c", "d", "e"], &["a", "b", "c"]);
        assert_eq!(catalogue.prune(1, &|old| old.version == "d"), [version("a", "")]);
        assert_eq!(catalogue.prune(1, &|_| false), [version("d", "")]);
        assert_eq!(catalogue.promoted, ["b", "c"]);
        assert_eq!(catalogue.versions.len(), 3);
    }
}
