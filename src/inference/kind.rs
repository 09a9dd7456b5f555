//! The kinds of model, and what a bundle of each holds.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::tags;

pub const MANIFEST: &str = "manifest.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WORDS: &str = "words.q4";
pub const CPU_GRAPH: &str = "cpu.onnx";
pub const GPU_GRAPH: &str = "gpu.onnx";
pub const GENERATOR_WORDS: &str = "words.f16";
pub const GENERATOR_HEAD: &str = "head.f16";
pub const GOLDEN: &str = "golden.json";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    #[default]
    Tagger,
    Span,
    Generator,
}

/// What a graph was exported for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Cpu,
    Gpu,
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The columns of the graph's `logits`.
    pub fn labels(self) -> Vec<String> {
        match self {
            Self::Tagger => tags::names(),
            Self::Span => ["start", "end", "attention", "positive", "negative", "neutral"].map(str::to_owned).into(),
            Self::Generator => Vec::new(),
        }
    }

    pub fn graphs(self, target: Target) -> &'static [&'static str] {
        match (self, target) {
            (Self::Generator, Target::Cpu) => &["encoder-cpu.onnx", "decoder-cpu.onnx"],
            (Self::Generator, Target::Gpu) => &["encoder-gpu.onnx", "decoder-gpu.onnx"],
            (_, Target::Cpu) => &[CPU_GRAPH],
            (_, Target::Gpu) => &[GPU_GRAPH],
        }
    }

    /// Every file but the manifest.
    pub fn files(self) -> Vec<&'static str> {
        let tables: &[&str] = if self == Self::Generator { &[GENERATOR_WORDS, GENERATOR_HEAD] } else { &[WORDS] };
        [&[TOKENIZER], tables, self.graphs(Target::Cpu), self.graphs(Target::Gpu), &[GOLDEN]].concat()
    }
}
