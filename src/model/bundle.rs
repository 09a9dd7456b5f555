//! Opens a bundle, from a folder or from inside the binary, and checks each file as it is read.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::manifest::Manifest;
use crate::checksum;

pub const MANIFEST: &str = "manifest.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WORDS: &str = "words.q4";
pub const CPU_GRAPH: &str = "cpu.onnx";
pub const GPU_GRAPH: &str = "gpu.onnx";
pub const GOLDEN: &str = "golden.json";

macro_rules! embed {
    ($($name:literal),*) => {
        &[$(($name, include_bytes!(concat!("../../models/default/", $name)))),*]
    };
}
static EMBEDDED: &[(&str, &[u8])] =
    embed!("manifest.json", "tokenizer.json", "words.q4", "cpu.onnx", "gpu.onnx", "golden.json");

pub struct Bundle {
    pub manifest: Manifest,
    /// `None` for the embedded bundle.
    folder: Option<PathBuf>,
}

impl Bundle {
    /// Opens the bundle in `folder`, or else the embedded one.
    pub fn open(folder: Option<&Path>) -> Result<Self> {
        let manifest = read_unchecked(folder, MANIFEST).and_then(|json| Manifest::parse(&json));
        let manifest = manifest.with_context(|| format!("cannot open {}", describe(folder)))?;
        Ok(Self { manifest, folder: folder.map(Path::to_owned) })
    }

    /// A bundle whose manifest is still being made.
    pub(crate) fn draft(manifest: Manifest, folder: &Path) -> Self {
        Self { manifest, folder: Some(folder.to_owned()) }
    }

    pub fn read(&self, name: &str) -> Result<Cow<'static, [u8]>> {
        let place = describe(self.folder.as_deref());
        let expected =
            self.manifest.files.get(name).with_context(|| format!("the manifest of {place} does not list {name}"))?;
        let bytes = read_unchecked(self.folder.as_deref(), name)?;
        ensure!(checksum(&bytes) == *expected, "{name} of {place} does not match its checksum; copy the bundle again");
        Ok(bytes)
    }

    pub fn verify(&self) -> Result<()> {
        [TOKENIZER, WORDS, CPU_GRAPH, GPU_GRAPH, GOLDEN].into_iter().try_for_each(|name| self.read(name).map(drop))
    }
}

fn describe(folder: Option<&Path>) -> String {
    folder.map_or("the bundled model".to_owned(), |folder| format!("the model in {}", folder.display()))
}

fn read_unchecked(folder: Option<&Path>, name: &str) -> Result<Cow<'static, [u8]>> {
    let Some(folder) = folder else {
        let found = EMBEDDED.iter().find(|(embedded, _)| *embedded == name);
        return found
            .map(|(_, bytes)| Cow::Borrowed(*bytes))
            .with_context(|| format!("the bundled model has no {name}"));
    };
    let file = folder.join(name);
    fs::read(&file).map(Cow::Owned).with_context(|| format!("cannot read {}", file.display()))
}
