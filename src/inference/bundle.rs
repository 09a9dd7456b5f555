//! Opens a bundle, from a folder, a registry or inside the binary, and checks each file as it is read.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

pub use crate::kind::{CPU_GRAPH, GENERATOR_HEAD, GENERATOR_WORDS, GOLDEN, GPU_GRAPH, MANIFEST, TOKENIZER, WORDS};
use crate::manifest::Manifest;
use crate::settings::{Builtin, ModelSettings};
use anyhow::{Context, Result, ensure};
use aspectd_core::checksum;

type Files = [(&'static str, &'static [u8]); 6];

macro_rules! embed {
    ($model:literal) => {
        embed!($model: "manifest.json", "tokenizer.json", "words.q4", "cpu.onnx", "gpu.onnx", "golden.json")
    };
    ($model:literal: $($name:literal),*) => {
        [$(($name, include_bytes!(concat!("builtin/", $model, "/", $name)))),*]
    };
}
static DEFAULT: Files = embed!("default");
static OPEN: Files = embed!("open");

pub type Bytes = Cow<'static, [u8]>;
pub type Reader = Box<dyn Fn(&str) -> Result<Bytes> + Send + Sync>;

pub struct Bundle {
    pub manifest: Manifest,
    /// For messages, as in "the bundled model".
    place: String,
    read_unchecked: Reader,
}

impl Bundle {
    pub fn open(folder: &Path) -> Result<Self> {
        Self::from_reader(describe(folder), in_folder(folder))
    }

    pub fn builtin(which: Builtin) -> Result<Self> {
        let files = match which {
            Builtin::Default => &DEFAULT,
            Builtin::Open => &OPEN,
        };
        let read = move |name: &str| {
            let found = files.iter().find(|(embedded, _)| *embedded == name);
            found.map(|(_, bytes)| Cow::Borrowed(*bytes)).with_context(|| format!("the bundled model has no {name}"))
        };
        Self::from_reader("the bundled model".to_owned(), Box::new(read))
    }

    /// The one that serves where there is no registry.
    pub fn named_by(settings: &ModelSettings) -> Result<Self> {
        settings.path.as_deref().map_or_else(|| Self::builtin(settings.builtin), Self::open)
    }

    pub fn from_reader(place: String, read_unchecked: Reader) -> Result<Self> {
        let manifest = read_unchecked(MANIFEST).and_then(|json| Manifest::parse(&json));
        Ok(Self { manifest: manifest.with_context(|| format!("cannot open {place}"))?, place, read_unchecked })
    }

    /// A bundle whose manifest is still being made.
    pub fn draft(manifest: Manifest, folder: &Path) -> Self {
        Self { manifest, place: describe(folder), read_unchecked: in_folder(folder) }
    }

    pub fn read(&self, name: &str) -> Result<Bytes> {
        let place = &self.place;
        let expected =
            self.manifest.files.get(name).with_context(|| format!("the manifest of {place} does not list {name}"))?;
        let bytes = (self.read_unchecked)(name)?;
        ensure!(checksum(&bytes) == *expected, "{name} of {place} does not match its checksum; copy the bundle again");
        Ok(bytes)
    }

    /// The manifest as it is stored, with any fields that this release does not know.
    pub fn manifest_bytes(&self) -> Result<Bytes> {
        (self.read_unchecked)(MANIFEST)
    }

    pub fn verify(&self) -> Result<()> {
        self.manifest.kind.files().into_iter().try_for_each(|name| self.read(name).map(drop))
    }
}

fn describe(folder: &Path) -> String {
    format!("the model in {}", folder.display())
}

fn in_folder(folder: &Path) -> Reader {
    let folder = folder.to_owned();
    Box::new(move |name| {
        let file = folder.join(name);
        fs::read(&file).map(Cow::Owned).with_context(|| format!("cannot read {}", file.display()))
    })
}
