//! The layers of an int8 BERT encoder, fused for x86 and Arm CPUs. Windows lie end to end with no padding,
//! and a token's result depends on its own window alone.
//!
//! This is a crate apart so that it is optimised in every build, and holds the unsafe SIMD code.

// Loops over a fixed range of indices are the ones that the compiler unrolls and vectorises.
#![allow(clippy::needless_range_loop)]
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

mod aligned;
#[cfg(target_arch = "aarch64")]
mod arm;
mod attention;
mod detect;
mod isa;
mod layer;
mod linear;
mod math;
mod product;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use isa::Isa;
pub use layer::{Buffers, Layer};
pub use linear::{Linear, Quantiser, Weights};
pub use math::Norm;
