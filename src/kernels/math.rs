//! Floating-point steps, written so that the compiler vectorises them. Sums go through a fixed
//! number of lanes, so every instruction set gives the same bits.

use std::f32::consts::{LN_2, LOG2_E};

pub const LANES: usize = 16;
pub type Lanes = [f32; LANES];

/// `Lanes` in registers, for loops that the compiler does not vectorise by itself.
pub trait Floats: Copy {
    fn splat(value: f32) -> Self;

    fn add_product(self, factor: f32, lanes: &Lanes) -> Self;

    fn max(self, other: Self) -> Self;

    fn transposed(square: [[f32; 8]; 8]) -> [[f32; 8]; 8];

    fn lanes(self) -> Lanes;
}

/// Adding this rounds a small number to a whole one, and leaves that in the lowest bits.
pub const ROUNDER: f32 = (3 << 22) as f32;

pub struct Norm {
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
    pub epsilon: f32,
}

impl Norm {
    #[inline(always)]
    pub(crate) fn apply(&self, row: &mut [f32]) {
        let count = row.len() as f32;
        let mean = sum(row, |value| value) / count;
        let variance = sum(row, |value| (value - mean) * (value - mean)) / count;
        let gain = (variance + self.epsilon).sqrt().recip();
        for ((value, weight), bias) in row.iter_mut().zip(&self.weight).zip(&self.bias) {
            *value = ((*value - mean) * gain).mul_add(*weight, *bias);
        }
    }
}

/// The length of `values` is a multiple of `LANES`.
#[inline(always)]
fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let mut lanes = [0.0; LANES];
    for chunk in values.as_chunks::<LANES>().0 {
        for lane in 0..LANES {
            lanes[lane] += term(chunk[lane]);
        }
    }
    // Or the compiler shapes the loop above to suit the narrow steps below.
    let mut lanes = std::hint::black_box(lanes);
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] += lanes[lane + half];
        }
    }
    lanes[0]
}

/// One instruction, which `f32::max` is not, since it must also pass over NaN.
#[inline(always)]
pub fn at_least(value: f32, floor: f32) -> f32 {
    if value > floor { value } else { floor }
}

#[inline(always)]
fn polynomial<const N: usize>(highest_first: [f32; N], x: f32) -> f32 {
    let mut total = highest_first[0];
    for coefficient in &highest_first[1..] {
        total = total.mul_add(x, *coefficient);
    }
    total
}

/// For `x` up to 0. It stops at e^-60, which keeps later products clear of slow subnormal numbers.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let x = at_least(x, -60.0);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let rest = (rounded - ROUNDER).mul_add(-LN_2, x);
    let taylor = polynomial([1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0], rest);
    f32::from_bits(taylor.to_bits().wrapping_add(rounded.to_bits() << 23))
}

/// The normal distribution's tail is taken as the eighth power of a polynomial. That was fitted for
/// the least worst error in the result, which is far below a step of the rounding that follows.
#[inline(always)]
pub fn gelu(x: f32) -> f32 {
    const FARTHEST: f32 = 4.6;
    let far = if x.abs() < FARTHEST { x.abs() } else { FARTHEST };
    let mut tail = polynomial([5.209_984e-4, 2.628_067e-3, -3.596_007e-2, -8.951_004e-2, 0.916_721_4], far);
    for _ in 0..3 {
        tail *= tail;
    }
    tail.mul_add(-far, at_least(x, 0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_right_to_five_digits() {
        for x in (0..6000).map(|step| step as f32 / -100.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-5, "{x}");
        }
        assert!(exp(f32::NEG_INFINITY) < 1e-25);
    }

    #[test]
    fn gelu_is_x_times_the_normal_distribution() {
        let density = |x: f64| (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt();
        let mut probability = 0.0;
        for x in (-8000..8000).map(|step| f64::from(step) / 1000.0) {
            probability += density(x - 0.0005) / 1000.0;
            assert!((f64::from(gelu(x as f32)) - x * probability).abs() < 6e-5, "{x}");
        }
        assert!(gelu(-300.0).abs() < 6e-5 && (gelu(300.0) - 300.0).abs() < 1e-4);
    }
}
