//! The kernels on 64-bit Arm, with its matrix products or its dot products.

mod floats;
mod tiles;

use std::arch::is_aarch64_feature_detected;

use crate::isa::Isa;
use crate::layer::{Buffers, Layer};
use crate::linear::{Linear, PANEL, Panel, STRIP};
use crate::product::{Multiplier, Multiply, Product};
use floats::Quarters;

/// The fastest first.
pub fn detected() -> Vec<Isa> {
    let isa = |name, multiply: Multiply| Isa { name, multiplier: Multiplier(multiply), forward };
    let all = [
        (is_aarch64_feature_detected!("i8mm"), isa("neon-i8mm", multiply_matrices)),
        (true, isa("neon-dotprod", multiply_dots)),
    ];
    let has_dots = is_aarch64_feature_detected!("dotprod");
    all.into_iter().filter(|(is_present, _)| has_dots && *is_present).map(|(_, isa)| isa).collect()
}

fn forward(layer: &Layer, multiplier: Multiplier, hidden: &mut [f32], lengths: &[usize], buffers: &mut Buffers) {
    layer.steps::<Quarters, 4>(multiplier, hidden, lengths, buffers);
}

#[target_feature(enable = "dotprod")]
unsafe fn multiply_dots(_: &Linear, [panel, _]: [&Panel; 2], levels: &[u8], product: &mut Product) {
    for strip in 0..PANEL / STRIP {
        tiles::dots(panel, strip, levels, &mut product.sums);
    }
}

#[target_feature(enable = "dotprod,i8mm")]
unsafe fn multiply_matrices(_: &Linear, [panel, _]: [&Panel; 2], levels: &[u8], product: &mut Product) {
    for strip in 0..PANEL / STRIP {
        tiles::matrices(panel, strip, levels, &mut product.sums);
    }
}
