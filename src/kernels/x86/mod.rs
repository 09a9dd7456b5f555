//! The products on x86, at both widths, with VNNI and without.

mod floats;
mod short;
mod tiles;
mod vectors;

use std::arch::x86_64::*;
use std::mem::transmute;

use crate::isa::{Forward, Isa};
use crate::layer::{Buffers, Layer};
use crate::linear::{BLOCK, Linear, Panel};
use crate::product::{Multiplier, Multiply, Product};
use floats::{TwoHalves, Whole};
use short::Pairs;
use vectors::{Avx2, Avx512, Avx512Vnni, Vnni};

/// The fastest first.
pub fn detected() -> Vec<Isa> {
    let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    let has_avx512 = is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl");
    let isa = |name, multiply: Multiply, forward: Forward| Isa { name, multiplier: Multiplier(multiply), forward };
    let all = [
        (
            has_avx512 && is_x86_feature_detected!("avx512vnni"),
            isa("avx512-vnni", multiply_avx512_vnni, forward_avx512),
        ),
        (is_x86_feature_detected!("avxvnni"), isa("avx-vnni", multiply_vnni, forward_avx2)),
        (has_avx512, isa("avx512", multiply_avx512, forward_avx512)),
        (true, isa("avx2", multiply_avx2, forward_avx2)),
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

#[target_feature(enable = "avx512vnni,avx512bw,avx512vl")]
unsafe fn multiply_avx512_vnni(_: &Linear, panels: [&Panel; 2], levels: &[u8], product: &mut Product) {
    // SAFETY: as `Isa::multiply` asks.
    unsafe { tiles::multiply::<Avx512Vnni, 6, 4>(panels, levels, &mut product.sums) }
}

#[target_feature(enable = "avxvnni")]
unsafe fn multiply_vnni(_: &Linear, panels: [&Panel; 2], levels: &[u8], product: &mut Product) {
    // SAFETY: as `Isa::multiply` asks.
    unsafe { tiles::multiply::<Vnni, 6, 2>(panels, levels, &mut product.sums) }
}

#[target_feature(enable = "avx512bw,avx512vl")]
unsafe fn multiply_avx512(linear: &Linear, panels: [&Panel; 2], levels: &[u8], product: &mut Product) {
    // SAFETY: as `Isa::multiply` asks.
    unsafe { multiply_short::<Avx512, 6, 4>(linear, panels, levels, product) }
}

#[target_feature(enable = "avx2")]
unsafe fn multiply_avx2(linear: &Linear, panels: [&Panel; 2], levels: &[u8], product: &mut Product) {
    // SAFETY: as `Isa::multiply` asks.
    unsafe { multiply_short::<Avx2, 6, 2>(linear, panels, levels, product) }
}

/// # Safety
/// As `Isa::multiply` asks, and the CPU has AVX2.
#[inline(always)]
unsafe fn multiply_short<V: Pairs, const ROWS: usize, const VECTORS: usize>(
    linear: &Linear,
    panels: [&Panel; 2],
    levels: &[u8],
    Product { sums, is_small }: &mut Product,
) {
    // SAFETY: as above.
    unsafe {
        if is_small.is_empty() {
            is_small.extend(levels.chunks_exact(linear.inputs()).map(|row| is_within_limits(linear, row)));
        }
        short::multiply::<V, ROWS, VECTORS>(panels, levels, is_small, sums);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tiles_of_avx512_without_vnni_are_exact_on_a_vector_in_software() {
        let multiplier = Multiplier(multiply_short::<[i32; 16], 6, 4>);
        for (seed, (rows, zero)) in (1..).zip([(1, 0), (9, 9), (15, 255), (60, 128)]) {
            assert!(multiplier.is_exact(rows, zero, seed), "{rows} rows, zero {zero}");
        }
    }
}
