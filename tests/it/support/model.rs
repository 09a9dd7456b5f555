//! Models in this process, without the engine around them.

use aspectd_inference::model::{Model, Session};
use aspectd_inference::runtime::{Graphs, Place, Profile, Runtime};
use aspectd_inference::{Bundle, Device, ModelSettings};

pub fn model_settings() -> ModelSettings {
    aspectd::settings::load(None).unwrap().model.on(Device::Cpu)
}

/// Runs the graphs of `device` on the CPU, which checks the graphs though not that device's kernels.
pub fn session(bundle: &Bundle, model: &Model, device: Device, is_fused: bool) -> Box<dyn Session> {
    let graphs =
        Graphs::read(bundle, Profile::of(device), &ModelSettings { fused: is_fused, ..model_settings() }).unwrap();
    assert_eq!(graphs.fused.is_ok(), is_fused);
    model.network.open(&Runtime::load(&model_settings()).unwrap(), &graphs, &Place::cpu()).unwrap()
}
