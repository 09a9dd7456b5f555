//! Downloads public sets from pinned commits, and keeps only files whose checksums match.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Read, Write};
use std::path::{Component, Path};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aspectd_core::checksum;
use aspectd_formats::encoding::read_text;
use aspectd_system::{UsageError, web};
use serde::Deserialize;

const SCHEMA: &str = "aspectd.datasets/1";
const LARGEST_FILE: u64 = 256 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalogue {
    schema: String,
    pub sets: BTreeMap<String, Set>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Set {
    pub about: String,
    pub credit: String,
    pub terms: String,
    /// Whether those allow a commercial model.
    #[serde(default)]
    open: bool,
    repository: String,
    commit: String,
    /// Each file's place in the data folder, its path in the repository, and its SHA-256. A path
    /// of the form `archive.zip!member` names a file inside an archive.
    files: Vec<(String, String, String)>,
}

/// Whether this is the checksum of a public file that allows no commercial model.
pub fn is_for_research(sha256: &str) -> bool {
    static KNOWN: LazyLock<Catalogue> = LazyLock::new(|| Catalogue::load(None).expect("the built-in list is valid"));
    KNOWN.sets.values().filter(|set| !set.open).flat_map(|set| &set.files).any(|(.., known)| known == sha256)
}

impl Catalogue {
    /// The user's own list, or else the built-in one.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file else { return Self::parse(include_str!("../builtin/datasets.toml")) };
        read_text(file).and_then(|toml| Self::parse(&toml)).with_context(|| format!("cannot use {}", file.display()))
    }

    /// Downloads the `wanted` sets and tells their terms. With none wanted, it tells those of all.
    pub fn fetch(&self, wanted: &[String], host: &str, folder: &Path, out: &mut impl Write) -> Result<()> {
        if let Some(unknown) = wanted.iter().find(|&name| name != "all" && !self.sets.contains_key(name)) {
            return Err(UsageError(format!("there is no set {unknown}; there are {:?}", self.sets.keys())).into());
        }
        for (name, set) in &self.sets {
            let is_wanted = wanted.iter().any(|wanted| wanted == name || wanted == "all");
            if is_wanted || wanted.is_empty() {
                writeln!(out, "{name}: {}\n  Labels: {}\n  Terms:  {}", set.about, set.credit, set.terms)?;
            }
            if is_wanted {
                let (downloaded, present) = set.fetch(host, folder)?;
                writeln!(out, "  {downloaded} files downloaded and {present} already there, in {}", folder.display())?;
            }
        }
        Ok(())
    }

    pub fn parse(toml: &str) -> Result<Self> {
        let catalogue: Self = toml::from_str(toml)?;
        ensure!(catalogue.schema == SCHEMA, "the schema is {}, and this release reads {SCHEMA}", catalogue.schema);
        for (place, ..) in catalogue.sets.values().flat_map(|set| &set.files) {
            ensure!(
                Path::new(place).components().all(|part| matches!(part, Component::Normal(_))),
                "{place} would lie outside the data folder"
            );
        }
        Ok(catalogue)
    }
}

impl Set {
    /// Gives how many files were downloaded, and how many were there already.
    pub fn fetch(&self, host: &str, folder: &Path) -> Result<(usize, usize)> {
        let agent = web::agent(Duration::from_secs(300));
        let mut downloaded = 0;
        for (place, path, sha256) in &self.files {
            let file = folder.join(place);
            if fs::read(&file).is_ok_and(|bytes| checksum(bytes) == *sha256) {
                continue;
            }
            let bytes = self
                .download(&agent, host, path)
                .with_context(|| format!("cannot download {path} of {}", self.repository))?;
            ensure!(
                checksum(&bytes) == *sha256,
                "{path} of {} does not match its checksum, so it was not kept",
                self.repository
            );
            let parent = file.parent().unwrap_or(folder);
            let save = || {
                fs::create_dir_all(parent)?;
                let partial = file.with_extension("partial");
                fs::File::create(&partial)?.write_all(&bytes)?;
                fs::rename(partial, &file)
            };
            save().with_context(|| format!("cannot write {}", file.display()))?;
            downloaded += 1;
        }
        Ok((downloaded, self.files.len() - downloaded))
    }

    fn download(&self, agent: &ureq::Agent, host: &str, path: &str) -> Result<Vec<u8>> {
        let (path, member) = path.split_once('!').map_or((path, None), |(archive, member)| (archive, Some(member)));
        let path: Vec<_> = path.split('/').map(web::escape).collect();
        let url = format!("{}/{}/{}/{}", host.trim_end_matches('/'), self.repository, self.commit, path.join("/"));
        let mut response = web::with_retries(|| agent.get(&url).call())?;
        ensure!(response.status().is_success(), "the server answered {}", response.status());
        let bytes = response.body_mut().with_config().limit(LARGEST_FILE).read_to_vec()?;
        let Some(member) = member else { return Ok(bytes) };
        let mut unpacked = Vec::new();
        zip::ZipArchive::new(Cursor::new(bytes))?.by_name(member)?.take(LARGEST_FILE).read_to_end(&mut unpacked)?;
        Ok(unpacked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn research_files_are_known_by_their_checksums() {
        let sets = Catalogue::load(None).unwrap().sets;
        let research = sets.iter().filter(|(_, set)| set.files.iter().any(|(.., sha256)| is_for_research(sha256)));
        assert_eq!(Vec::from_iter(research.map(|(name, _)| name)), ["m-absa", "semeval2014", "semeval2016", "xabsa"]);
    }
}
