//! Puts the kernels of `aspectd-kernels` in place of an int8 graph's layers, as one operator of
//! ONNX Runtime. That happens as a bundle loads, so bundles hold only what any ONNX Runtime runs.

mod layers;
mod pattern;

pub use layers::{Layers, fuse};
pub use pattern::POSITIONS;
