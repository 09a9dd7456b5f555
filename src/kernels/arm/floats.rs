//! Sixteen floats in NEON registers.

use std::arch::aarch64::*;
use std::array::from_fn;
use std::mem::transmute;

use crate::math::{Floats, Lanes};

#[derive(Clone, Copy)]
pub struct Quarters([float32x4_t; 4]);

// SAFETY, of each method: every 64-bit Arm CPU has NEON, and `Lanes` is 64 plain bytes.
impl Floats for Quarters {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self([unsafe { vdupq_n_f32(value) }; 4])
    }

    #[inline(always)]
    fn add_product(self, factor: f32, lanes: &Lanes) -> Self {
        let lanes = unsafe { transmute::<Lanes, [float32x4_t; 4]>(*lanes) };
        Self(from_fn(|quarter| unsafe { vfmaq_n_f32(self.0[quarter], lanes[quarter], factor) }))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(from_fn(|quarter| unsafe { vmaxq_f32(self.0[quarter], other.0[quarter]) }))
    }

    #[inline(always)]
    fn transposed(square: [[f32; 8]; 8]) -> [[f32; 8]; 8] {
        from_fn(|column| from_fn(|row| square[row][column]))
    }

    #[inline(always)]
    fn lanes(self) -> Lanes {
        unsafe { transmute(self) }
    }
}
