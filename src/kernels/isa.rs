//! An instruction set, and the kernels that are compiled for it.

use crate::layer::{Buffers, Layer};
use crate::product::Multiplier;

/// An instruction set that this CPU has. There is no other way to get one.
#[derive(Clone, Copy)]
pub struct Isa {
    pub(crate) name: &'static str,
    pub(crate) multiplier: Multiplier,
    pub(crate) forward: Forward,
}

pub(crate) type Forward = unsafe fn(&Layer, Multiplier, &mut [f32], &[usize], &mut Buffers);

impl Isa {
    pub fn name(self) -> &'static str {
        self.name
    }

    /// `hidden` has a row for each token of the windows, whose lengths must add up to that.
    pub fn forward(self, layer: &Layer, hidden: &mut [f32], lengths: &[usize], buffers: &mut Buffers) {
        assert_eq!(hidden.len(), lengths.iter().sum::<usize>() * layer.width());
        // SAFETY: the CPU has these instructions.
        unsafe { (self.forward)(layer, self.multiplier, hidden, lengths, buffers) }
    }

    /// Multiply-adds a second on one core, at best.
    pub fn peak_rate(self) -> f64 {
        self.multiplier.peak_rate()
    }
}
