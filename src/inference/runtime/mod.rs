//! The shell around ONNX Runtime: its library, its devices, and the graphs that it is given.

mod devices;
pub mod fused;
mod graphs;
mod library;
mod onnx;
mod padded;

pub use devices::{Place, Profile, gpu_without_code, has_nvidia_gpu};
pub use graphs::Graphs;
pub use library::Runtime;
pub use padded::IDS;
