//! The int8 products of a linear layer, in one instruction set.

use std::hint::black_box;
use std::time::Instant;

use crate::aligned::Aligned;
use crate::linear::{BLOCK, Linear, PANEL, Panel, Quantiser, Sums, Weights};

/// Takes a panel and the next. The first must be the linear layer's, and the levels a row of its
/// inputs for each of the sums. One is made only for instructions that this CPU has.
#[derive(Clone, Copy)]
pub struct Multiplier(pub Multiply);

pub type Multiply = unsafe fn(&Linear, [&Panel; 2], &[u8], &mut Product);

#[derive(Default)]
pub struct Product {
    pub sums: Aligned<Sums>,
    /// Whether each row is within the layer's limits. A product that cares fills this in once.
    pub is_small: Vec<bool>,
}

impl Multiplier {
    /// Gives `finish` the sums of every row, a panel at a time.
    #[inline(always)]
    pub fn product(
        self,
        linear: &Linear,
        levels: &[u8],
        product: &mut Product,
        mut finish: impl FnMut(&Panel, &[Sums]),
    ) {
        product.sums.resize(levels.len() / linear.inputs(), [0; PANEL]);
        product.is_small.clear();
        for (index, panel) in linear.panels.iter().enumerate() {
            let next = linear.panels.get(index + 1).unwrap_or(panel);
            // SAFETY: the CPU has these instructions, and there are no more sums than rows.
            unsafe { (self.0)(linear, [panel, next], levels, product) };
            finish(panel, &product.sums);
        }
    }

    /// Multiply-adds a second on one core, at best, in products that fit in its cache.
    pub fn peak_rate(self) -> f64 {
        let (linear, mut product) = (sample(0, 128, 1).0, Product::default());
        let levels = vec![128; 48 * linear.inputs()];
        let mut seconds = f64::MAX;
        for _ in 0..2000 {
            let started = Instant::now();
            self.product(&linear, &levels, &mut product, |_, sums| _ = black_box(sums));
            seconds = seconds.min(started.elapsed().as_secs_f64());
        }
        (levels.len() * linear.outputs()) as f64 / seconds
    }

    pub fn is_exact(self, rows: usize, zero: u8, seed: u32) -> bool {
        let (linear, levels) = sample(rows, zero, seed);
        let mut is_exact = true;
        self.product(&linear, &levels, &mut Product::default(), |panel, sums| {
            is_exact &= levels.chunks(linear.inputs()).map(|row| panel.plain_sums(row, zero)).eq(sums.iter().copied());
        });
        is_exact
    }
}

/// A layer, and rows for it that stray ever further from `zero`, each in line with a column's
/// weights. That is the worst case for sums in 16 bits.
pub fn sample(rows: usize, zero: u8, seed: u32) -> (Linear, Vec<u8>) {
    let (inputs, outputs) = (6 * BLOCK, 4 * PANEL);
    let weight =
        |index: usize| (((index as u32 + seed).wrapping_pow(3).wrapping_mul(0x9E37_79B9) >> 16) % 129) as i32 - 64;
    let level = |index: usize| {
        let (row, input) = (index / inputs, index % inputs);
        (i32::from(zero) + weight(input * outputs + row % outputs) * 2 * row as i32 / rows as i32).clamp(0, 255) as u8
    };
    let matrix = (0..inputs * outputs).map(|index| weight(index) as i8).collect();
    let weights = Weights { matrix, scales: vec![1.0; outputs], bias: vec![0.0; outputs] };
    let linear = Linear::new(Quantiser { gains: vec![1.0; inputs], zero }, &[weights]);
    (linear.expect("the sample's sizes are whole panels"), (0..rows * inputs).map(level).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Isa;

    #[test]
    fn every_product_that_this_cpu_has_is_exact_on_both_sides_of_the_16_bit_limit() {
        let best = Isa::best().expect("these tests need AVX2, or Arm's dot products");
        // An emulated CPU is there to test one set, and must not quietly lack it.
        assert_eq!(std::env::var("ASPECTD_TEST_KERNELS").as_deref().unwrap_or(best.name), best.name);
        for isa in Isa::detected() {
            for (seed, rows) in (1..).zip((1..14).chain([200])) {
                for zero in [0, 9, 128, 255] {
                    assert!(isa.multiplier.is_exact(rows, zero, seed), "{}, {rows} rows, zero {zero}", isa.name);
                }
            }
        }
    }

    #[test]
    fn weights_that_could_saturate_and_odd_sizes_are_refused() {
        for (inputs, outputs, weight, is_taken) in
            [(64, 64, -64, true), (64, 64, 65, false), (96, 64, 1, false), (64, 48, 1, false), (0, 64, 1, false)]
        {
            let (scales, bias) = (vec![1.0; outputs], vec![0.0; outputs]);
            let weights = Weights { matrix: vec![weight; inputs * outputs], scales, bias };
            assert_eq!(Linear::new(Quantiser { gains: vec![1.0; inputs], zero: 0 }, &[weights]).is_some(), is_taken);
        }
    }
}
