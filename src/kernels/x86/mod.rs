//! The products on x86: with VNNI at both widths, and with AVX2 alone.

mod floats;

use std::arch::x86_64::*;
use std::mem::transmute;

use crate::isa::Isa;
use crate::layer::{Buffers, Layer};
use crate::linear::{BLOCK, Linear, PANEL, Panel, STRIP, Sums};
use crate::product::{Multiplier, Product};
use crate::tiles::{self, Vector};
use floats::{TwoHalves, Whole};

const ROWS: usize = 4;

/// The fastest first.
pub fn detected() -> Vec<Isa> {
    let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    let has_avx512 = is_x86_feature_detected!("avx512vnni")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl");
    let all = [
        (has_avx512, Isa { name: "avx512-vnni", multiplier: Multiplier(multiply_avx512), forward: forward_avx512 }),
        (
            is_x86_feature_detected!("avxvnni"),
            Isa { name: "avx-vnni", multiplier: Multiplier(multiply_vnni), forward: forward_avx2 },
        ),
        (true, Isa { name: "avx2", multiplier: Multiplier(multiply_avx2), forward: forward_avx2 }),
    ];
    all.into_iter().filter(|(is_present, _)| has_avx2 && *is_present).map(|(_, isa)| isa).collect()
}

#[target_feature(enable = "avx2,fma")]
fn forward_avx2(layer: &Layer, multiplier: Multiplier, hidden: &mut [f32], lengths: &[usize], buffers: &mut Buffers) {
    layer.steps::<TwoHalves, 4>(multiplier, hidden, lengths, buffers);
}

#[target_feature(enable = "avx512bw,avx512vl")]
fn forward_avx512(layer: &Layer, multiplier: Multiplier, hidden: &mut [f32], lengths: &[usize], buffers: &mut Buffers) {
    layer.steps::<Whole, 8>(multiplier, hidden, lengths, buffers);
}

macro_rules! vector {
    ($name:ident($inner:ty; $lanes:literal), $splat:ident, $add_products:ident) => {
        #[derive(Clone, Copy)]
        struct $name($inner);

        // SAFETY, of each method: the trait leaves the instructions and the pointers to the caller.
        impl Vector for $name {
            const LANES: usize = $lanes;

            #[inline(always)]
            unsafe fn load(from: *const u8) -> Self {
                Self(unsafe { from.cast::<$inner>().read_unaligned() })
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut i32) {
                unsafe { to.cast::<$inner>().write_unaligned(self.0) }
            }

            #[inline(always)]
            unsafe fn splat(quad: i32) -> Self {
                Self(unsafe { $splat(quad) })
            }

            #[inline(always)]
            unsafe fn add_products(self, levels: Self, weights: Self) -> Self {
                Self(unsafe { $add_products(self.0, levels.0, weights.0) })
            }
        }
    };
}

vector!(Avx512(__m512i; 16), _mm512_set1_epi32, _mm512_dpbusd_epi32);
vector!(Vnni(__m256i; 8), _mm256_set1_epi32, _mm256_dpbusd_avx_epi32);
vector!(Avx2(__m256i; 8), _mm256_set1_epi32, add_products);

#[inline]
#[target_feature(enable = "avx2")]
fn add_products(sums: __m256i, levels: __m256i, weights: __m256i) -> __m256i {
    _mm256_add_epi32(sums, widened(_mm256_maddubs_epi16(levels, weights)))
}

#[inline]
#[target_feature(enable = "avx2")]
fn widened(pairs: __m256i) -> __m256i {
    _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))
}

#[target_feature(enable = "avx512vnni,avx512bw,avx512vl")]
unsafe fn multiply_avx512(_: &Linear, panels: [&Panel; 2], levels: &[u8], product: &mut Product) {
    // SAFETY: as `Isa::multiply` asks.
    unsafe { tiles::multiply::<Avx512, 6, 4>(panels, levels, &mut product.sums) }
}

#[target_feature(enable = "avxvnni")]
unsafe fn multiply_vnni(_: &Linear, panels: [&Panel; 2], levels: &[u8], product: &mut Product) {
    // SAFETY: as `Isa::multiply` asks.
    unsafe { tiles::multiply::<Vnni, 6, 2>(panels, levels, &mut product.sums) }
}

/// Without VNNI, widening each product to 32 bits takes as long as the product. So a block's
/// products are added up in 16 bits wherever that is sure to be exact, which is nearly everywhere.
#[target_feature(enable = "avx2")]
unsafe fn multiply_avx2(
    linear: &Linear,
    [panel, next]: [&Panel; 2],
    levels: &[u8],
    Product { sums, is_small }: &mut Product,
) {
    let inputs = linear.inputs();
    if is_small.is_empty() {
        is_small.extend(levels.chunks_exact(inputs).map(|row| is_within_limits(linear, row)));
    }
    let (whole, rest) = sums.as_chunks_mut::<ROWS>();
    // SAFETY: as `Isa::multiply` asks, and each tile is given its own rows.
    unsafe {
        for column in (0..PANEL).step_by(STRIP) {
            let rows = levels.chunks_exact(ROWS * inputs).zip(is_small.chunks_exact(ROWS));
            for (sums, (levels, is_small)) in whole.iter_mut().zip(rows) {
                if is_small == [true; ROWS] {
                    short_tile(panel, column, levels.as_ptr(), inputs, sums);
                } else {
                    tiles::tile::<Avx2, ROWS, 2>(
                        panel,
                        column,
                        levels.as_ptr(),
                        inputs,
                        sums,
                        next.lines.as_ptr().cast(),
                    );
                }
            }
        }
        tiles::multiply::<Avx2, 3, 2>([panel, next], &levels[whole.len() * ROWS * inputs..], rest);
    }
}

#[target_feature(enable = "avx2")]
fn is_within_limits(linear: &Linear, row: &[u8]) -> bool {
    let zero = _mm256_set1_epi16(linear.zero.into());
    row.as_chunks::<BLOCK>().0.iter().zip(&linear.limits).all(|(block, limits)| {
        let mut squares = _mm256_setzero_si256();
        for levels in block.as_chunks::<16>().0 {
            // SAFETY: this reads the 16 bytes of `levels`.
            let levels =
                _mm256_sub_epi16(_mm256_cvtepu8_epi16(unsafe { _mm_loadu_si128(levels.as_ptr().cast()) }), zero);
            squares = _mm256_add_epi32(squares, _mm256_madd_epi16(levels, levels));
        }
        // SAFETY: both are 32 plain bytes.
        let quads: [[u32; 2]; 4] = unsafe { transmute(squares) };
        (0..2).all(|half| quads.iter().map(|quad| quad[half]).sum::<u32>() <= limits[half])
    })
}

/// The sums may wrap on the way. That does no harm, since each is known to end within 16 bits.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn short_tile(panel: &Panel, column: usize, levels: *const u8, inputs: usize, sums: &mut [Sums; ROWS]) {
    let (strip, blocks) = (column / STRIP, inputs / BLOCK);
    let lines = panel.lines[strip * inputs / 4..][..inputs / 4].as_chunks::<{ BLOCK / 4 }>().0;
    sums.iter_mut().for_each(|sums| sums[column..][..STRIP].fill(0));
    // SAFETY: `levels` has `ROWS` rows of `inputs`, and a line and a strip of sums are two vectors each.
    unsafe {
        for (block, (lines, starts)) in lines.iter().zip(&panel.short_starts[strip * blocks..]).enumerate() {
            let mut totals = [std::ptr::from_ref(starts).cast::<[__m256i; 2]>().read(); ROWS];
            for (quad, line) in lines.iter().enumerate() {
                let weights = std::ptr::from_ref(line).cast::<[__m256i; 2]>().read();
                for (row, totals) in totals.iter_mut().enumerate() {
                    let quad = levels.add(row * inputs + block * BLOCK + 4 * quad).cast::<i32>().read_unaligned();
                    for (total, weights) in totals.iter_mut().zip(weights) {
                        *total = _mm256_add_epi16(*total, _mm256_maddubs_epi16(_mm256_set1_epi32(quad), weights));
                        // This keeps the compiler from regrouping the sums, which would spill them.
                        std::arch::asm!(
                            "/* {} */",
                            inout(ymm_reg) * total,
                            options(pure, nomem, nostack, preserves_flags)
                        );
                    }
                }
            }
            for (totals, sums) in totals.iter().zip(&mut *sums) {
                for (vector, total) in totals.iter().enumerate() {
                    let sums = sums.as_mut_ptr().add(column).cast::<__m256i>().add(vector);
                    sums.write_unaligned(_mm256_add_epi32(sums.read_unaligned(), widened(*total)));
                }
            }
        }
    }
}
