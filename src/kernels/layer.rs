//! One encoder layer. Scaling, bias, GELU, the residual and the next rounding are all done on a
//! panel's sums while they are in the cache.

use crate::aligned::Aligned;
use crate::attention::{Attention, Projected};
use crate::linear::{Linear, PANEL};
use crate::math::{Floats, LANES, Norm, gelu};
use crate::product::{Multiplier, Product};

pub struct Layer {
    head_size: usize,
    qkv: Linear,
    mix: Linear,
    mix_norm: Norm,
    up: Linear,
    down: Linear,
    down_norm: Norm,
}

/// One thread's room, which is kept from batch to batch.
#[derive(Default)]
pub struct Buffers {
    levels: Vec<u8>,
    inner_levels: Vec<u8>,
    projected: Aligned<Projected>,
    context: Aligned<[f32; PANEL]>,
    attention: Attention,
    product: Product,
}

impl Layer {
    /// `None` means that the sizes do not fit each other, or the kernels.
    pub fn new(heads: usize, [qkv, mix, up, down]: [Linear; 4], [mix_norm, down_norm]: [Norm; 2]) -> Option<Self> {
        let (width, head_size) = (qkv.inputs(), qkv.inputs().checked_div(heads)?);
        let norms = [&mix_norm.weight, &mix_norm.bias, &down_norm.weight, &down_norm.bias];
        let fits = [mix.inputs(), mix.outputs(), up.inputs(), down.outputs()] == [width; 4]
            && norms.map(Vec::len) == [width; 4]
            && (qkv.outputs(), up.outputs()) == (3 * width, down.inputs())
            && [&qkv, &mix, &up, &down].map(Linear::parts) == [3, 1, 1, 1]
            && [LANES, 2 * LANES, PANEL].contains(&head_size)
            && heads * head_size == width;
        fits.then_some(Self { head_size, qkv, mix, mix_norm, up, down, down_norm })
    }

    pub fn width(&self) -> usize {
        self.qkv.inputs()
    }

    /// Multiply-adds for a token, attention aside.
    pub fn operations(&self) -> usize {
        [&self.qkv, &self.mix, &self.up, &self.down].iter().map(|linear| linear.inputs() * linear.outputs()).sum()
    }

    /// All of this is inlined into a caller that is compiled for the instruction set.
    #[inline(always)]
    pub(crate) fn steps<F: Floats, const ROWS: usize>(
        &self,
        multiplier: Multiplier,
        hidden: &mut [f32],
        lengths: &[usize],
        buffers: &mut Buffers,
    ) {
        let Buffers { levels, inner_levels, projected, context, attention, product } = buffers;
        let tokens = hidden.len() / self.width();
        levels.resize(hidden.len(), 0);
        inner_levels.resize(tokens * self.width().max(self.down.inputs()), 0);
        projected.resize(tokens, [[0.0; PANEL]; 3]);
        context.resize(tokens, [0.0; PANEL]);

        quantise(&self.qkv, hidden, levels);
        let context_levels = &mut inner_levels[..hidden.len()];
        multiplier.product(
            &self.qkv,
            levels,
            product,
            #[inline(always)]
            |panel, sums| {
                for (row, sums) in projected.iter_mut().zip(sums) {
                    row[panel.part] = panel.outputs(sums);
                }
                // With the values, this panel's heads are whole.
                if panel.part == 2 {
                    let mut first = 0;
                    for &length in lengths {
                        let window = first..first + length;
                        attention.attend::<F, ROWS>(&projected[window.clone()], self.head_size, &mut context[window]);
                        first += length;
                    }
                    for (row, context) in context_levels.chunks_exact_mut(self.width()).zip(context.iter()) {
                        row.as_chunks_mut().0[panel.place] = self.mix.levels(panel.place, context);
                    }
                }
            },
        );
        add_and_normalise(multiplier, &self.mix, context_levels, product, &self.mix_norm, hidden);

        quantise(&self.up, hidden, levels);
        let inner_levels = &mut inner_levels[..tokens * self.down.inputs()];
        multiplier.product(
            &self.up,
            levels,
            product,
            #[inline(always)]
            |panel, sums| {
                for (row, sums) in inner_levels.chunks_exact_mut(self.down.inputs()).zip(sums) {
                    let mut values = panel.outputs(sums);
                    for value in &mut values {
                        *value = gelu(*value);
                    }
                    row.as_chunks_mut().0[panel.place] = self.down.levels(panel.place, &values);
                }
            },
        );
        add_and_normalise(multiplier, &self.down, inner_levels, product, &self.down_norm, hidden);
    }
}

#[inline(always)]
fn quantise(linear: &Linear, rows: &[f32], levels: &mut [u8]) {
    for (row, levels) in rows.chunks_exact(linear.inputs()).zip(levels.chunks_exact_mut(linear.inputs())) {
        for (place, (values, levels)) in row.as_chunks().0.iter().zip(levels.as_chunks_mut().0).enumerate() {
            *levels = linear.levels(place, values);
        }
    }
}

#[inline(always)]
fn add_and_normalise(
    multiplier: Multiplier,
    linear: &Linear,
    levels: &[u8],
    product: &mut Product,
    norm: &Norm,
    hidden: &mut [f32],
) {
    multiplier.product(
        linear,
        levels,
        product,
        #[inline(always)]
        |panel, sums| {
            for (row, sums) in hidden.chunks_exact_mut(linear.outputs()).zip(sums) {
                for (value, output) in row[panel.place * PANEL..][..PANEL].iter_mut().zip(panel.outputs(sums)) {
                    *value += output;
                }
            }
        },
    );
    for row in hidden.chunks_exact_mut(linear.outputs()) {
        norm.apply(row);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Isa;
    use crate::linear::{Quantiser, Weights};

    #[test]
    fn every_instruction_set_gives_the_same_bits_whatever_the_batch() {
        let (mut random, width) = (fastrand::Rng::with_seed(1), 128);
        let linears =
            [(width, width, 3), (width, width, 1), (width, 192, 1), (192, width, 1)].map(|(inputs, outputs, parts)| {
                let mut part = |_| Weights {
                    matrix: (0..inputs * outputs).map(|_| random.i8(-63..=63)).collect(),
                    scales: vec![1e-4; outputs],
                    bias: vec![0.1; outputs],
                };
                let parts: Vec<_> = (0..parts).map(&mut part).collect();
                Linear::new(Quantiser { gains: vec![30.0; inputs], zero: 120 }, &parts).unwrap()
            });
        let norms = [(); 2].map(|()| Norm { weight: vec![1.0; width], bias: vec![0.0; width], epsilon: 1e-5 });
        let (layer, lengths) = (Layer::new(4, linears, norms).unwrap(), [3, 41, 1, 16, 9]);
        let input: Vec<_> = (0..70 * width).map(|_| 4.0 * random.f32() - 2.0).collect();
        let (mut alone, mut rest) = (Vec::new(), &input[..]);
        for length in lengths {
            let mut window = rest.split_off(..length * width).unwrap().to_vec();
            Isa::best().unwrap().forward(&layer, &mut window, &[length], &mut Buffers::default());
            alone.extend(window);
        }
        for isa in Isa::detected() {
            let mut together = input.clone();
            isa.forward(&layer, &mut together, &lengths, &mut Buffers::default());
            assert!(together == alone && together != input, "{}", isa.name());
        }
        // This test runs on both x86 and Arm, so one number holds each to the other's bits.
        let hash =
            alone.iter().fold(0_u64, |hash, value| (hash ^ u64::from(value.to_bits())).wrapping_mul(0x100_0000_01b3));
        assert_eq!(hash, 12_885_967_888_746_965_241);
    }
}
