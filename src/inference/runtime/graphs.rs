//! A bundle's graphs, rewritten for the device that will run them.

use anyhow::Result;
use prost::Message;

use super::devices::Profile;
use super::fused::{self, Layers};
use super::padded::Padded;
use crate::bundle::{self, Bundle, Bytes};
use crate::embeddings::Embeddings;
use crate::kind::Target;
use crate::settings::{Device, ModelSettings};

/// What each worker opens its sessions from.
pub struct Graphs {
    pub files: Vec<Bytes>,
    /// The fused layers, or why ONNX Runtime's own operators run.
    pub fused: Result<Layers, &'static str>,
}

impl Graphs {
    pub fn read(bundle: &Bundle, profile: &Profile, settings: &ModelSettings) -> Result<Self> {
        let names = bundle.manifest.kind.graphs(profile.target);
        let mut files = names.iter().map(|name| bundle.read(name)).collect::<Result<Vec<_>>>()?;
        let fused = match &mut files[..] {
            _ if profile.target != Target::Cpu => Err("the kernels are for CPUs"),
            _ if !settings.fused => Err("model.fused is false"),
            [graph] => fused::fuse(graph).map(|(layers, rest)| {
                *graph = rest.into();
                layers
            }),
            _ => Err("the kernels are for encoders alone"),
        };
        if let ([graph], Target::Gpu) = (&mut files[..], profile.target) {
            let (mut padded, width) = (Padded::decode(&**graph)?, bundle.manifest.width);
            // A step that does not know the graph leaves it as it is.
            if profile.compiles {
                padded.name_shapes();
            }
            if profile.device == Device::Webgpu {
                padded.spell_out_attention(width);
            }
            // Each session would hold the table, which is larger than the rest of the model.
            if settings.gpu_memory_mb.is_none() {
                padded.hold_words(&Embeddings::new(bundle.read(bundle::WORDS)?, width)?, width);
            }
            *graph = padded.encode_to_vec().into();
        }
        Ok(Self { files, fused })
    }
}
