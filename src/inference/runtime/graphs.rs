//! A bundle's graphs, rewritten for the device that will run them.

use anyhow::Result;

use super::devices::Profile;
use super::fused::{self, Layers};
use super::onnx;
use crate::bundle::{Bundle, Bytes};
use crate::kind::Target;

/// What each worker opens its sessions from.
pub struct Graphs {
    pub files: Vec<Bytes>,
    /// The fused layers, or why ONNX Runtime's own operators run.
    pub fused: Result<Layers, &'static str>,
}

impl Graphs {
    pub fn read(bundle: &Bundle, profile: &Profile, may_fuse: bool) -> Result<Self> {
        let names = bundle.manifest.kind.graphs(profile.target);
        let mut files = names.iter().map(|name| bundle.read(name)).collect::<Result<Vec<_>>>()?;
        let fused = match &mut files[..] {
            _ if profile.target != Target::Cpu => Err("the kernels are for CPUs"),
            _ if !may_fuse => Err("model.fused is false"),
            [graph] => fused::fuse(graph).map(|(layers, rest)| {
                *graph = rest.into();
                layers
            }),
            _ => Err("the kernels are for encoders alone"),
        };
        if let ([graph], true) = (&mut files[..], profile.compiles)
            && let Some(named) = onnx::name_shapes(graph, bundle.manifest.width)
        {
            *graph = named.into();
        }
        Ok(Self { files, fused })
    }
}
