//! The product on a CPU that multiplies bytes into 16-bit pairs, and has no instruction that goes on
//! to 32 bits. Widening each product takes as long as the product. So a block's products are added
//! up in 16 bits wherever that is sure to be exact, which is nearly everywhere.

use super::tiles::{self, Vector};
use crate::aligned::Line;
use crate::linear::{BLOCK, PANEL, Panel, STRIP, Sums};

/// The quads in one turn of the inner loop.
const QUADS: usize = 2;

/// A vector whose lanes are also two 16-bit sums each.
pub trait Pairs: Vector {
    /// In each half of a lane, the products of its two levels and its two weights.
    unsafe fn pairs(levels: Self, weights: Self) -> Self;

    /// Half by half, modulo 2^16.
    unsafe fn add_pairs(self, pairs: Self) -> Self;

    /// Adds to each lane both halves of that lane of `pairs`.
    unsafe fn add_widened(self, pairs: Self) -> Self;
}

/// `is_small` says of each row whether it is within the layer's limits.
///
/// # Safety
/// As for `tiles::multiply`.
#[inline(always)]
pub unsafe fn multiply<V: Pairs, const ROWS: usize, const VECTORS: usize>(
    [panel, next]: [&Panel; 2],
    levels: &[u8],
    is_small: &[bool],
    sums: &mut [Sums],
) {
    let inputs = panel.inputs();
    let mut strips = next.lines.chunks(inputs / 4);
    let mut ahead = || strips.next().unwrap_or(&panel.lines).as_ptr().cast();
    for column in (0..PANEL).step_by(VECTORS * V::LANES) {
        let mut row = 0;
        while row < sums.len() {
            let (levels, small) = (levels[row * inputs..].as_ptr(), &is_small[row..]);
            let sums = &mut sums[row..];
            // SAFETY: each tile takes no more rows than are left.
            row += unsafe {
                if let (true, Some(sums)) = (small.starts_with(&[true; ROWS]), sums.first_chunk_mut()) {
                    tile::<V, ROWS, VECTORS>(panel, column, levels, sums, ahead())
                } else if let (true, Some(sums)) = (small.starts_with(&[true; 2]), sums.first_chunk_mut()) {
                    tile::<V, 2, VECTORS>(panel, column, levels, sums, ahead())
                } else {
                    let sums = std::array::from_mut(&mut sums[0]);
                    tiles::tile::<V, 1, VECTORS>(panel, column, levels, inputs, sums, ahead());
                    1
                }
            };
        }
    }
}

/// The sums may wrap on the way. That does no harm, since each is known to end within 16 bits.
#[inline(always)]
unsafe fn tile<V: Pairs, const ROWS: usize, const VECTORS: usize>(
    panel: &Panel,
    first_column: usize,
    levels: *const u8,
    sums: &mut [Sums; ROWS],
    ahead: *const Line<u8>,
) -> usize {
    let (inputs, column) = (panel.inputs(), |vector: usize| first_column + vector * V::LANES);
    sums.iter_mut().for_each(|sums| sums[first_column..][..VECTORS * V::LANES].fill(0));
    // SAFETY: `levels` has `ROWS` rows. A strip has a line for each quad of inputs and a line of
    // starts for each block, and a vector never crosses a strip.
    unsafe {
        // A strip's vectors lie at fixed distances from its first.
        let place = |lines: *const u8, each_strip: usize, index: usize, vector: usize| {
            let (strip, within) = (first_column / STRIP + vector * V::LANES / STRIP, vector * V::LANES % STRIP);
            lines.add(4 * (STRIP * (strip * each_strip + index) + within))
        };
        for block in 0..inputs / BLOCK {
            let mut starts = [V::splat(0); VECTORS];
            for (vector, start) in starts.iter_mut().enumerate() {
                *start = V::load(place(panel.short_starts.as_ptr().cast(), inputs / BLOCK, block, vector));
            }
            let mut totals = [starts; ROWS];
            for step in 0..BLOCK / (4 * QUADS) {
                for within in 0..QUADS {
                    let quad = block * BLOCK / 4 + step * QUADS + within;
                    tiles::prefetch(ahead.wrapping_add(quad));
                    let mut weights = [V::splat(0); VECTORS];
                    for (vector, weights) in weights.iter_mut().enumerate() {
                        *weights = V::load(place(panel.lines.as_ptr().cast(), inputs / 4, quad, vector));
                    }
                    for (row, totals) in totals.iter_mut().enumerate() {
                        let levels = V::splat(levels.add(row * inputs + 4 * quad).cast::<i32>().read_unaligned());
                        for vector in (0..VECTORS).step_by(2) {
                            let pairs = [V::pairs(levels, weights[vector]), V::pairs(levels, weights[vector + 1])];
                            totals[vector] = totals[vector].add_pairs(pairs[0]);
                            totals[vector + 1] = totals[vector + 1].add_pairs(pairs[1]);
                        }
                    }
                }
            }
            for (totals, sums) in totals.iter().zip(&mut *sums) {
                for (vector, &total) in totals.iter().enumerate() {
                    let sums = sums.as_mut_ptr().add(column(vector));
                    V::load(sums.cast()).add_widened(total).store(sums);
                }
            }
        }
    }
    ROWS
}

#[cfg(test)]
mod tests {
    use super::*;

    impl<const N: usize> Pairs for [i32; N] {
        unsafe fn pairs(levels: Self, weights: Self) -> Self {
            std::array::from_fn(|lane| {
                let (levels, weights) = (levels[lane].to_le_bytes(), weights[lane].to_le_bytes());
                let product = |at: usize| i32::from(levels[at]) * i32::from(weights[at] as i8);
                (product(0) + product(1)) & 0xffff | (product(2) + product(3)) << 16
            })
        }

        unsafe fn add_pairs(self, pairs: Self) -> Self {
            let half =
                |lane: usize, shift: u32| ((self[lane] >> shift).wrapping_add(pairs[lane] >> shift) & 0xffff) << shift;
            std::array::from_fn(|lane| half(lane, 0) | half(lane, 16))
        }

        unsafe fn add_widened(self, pairs: Self) -> Self {
            std::array::from_fn(|lane| self[lane] + i32::from(pairs[lane] as i16) + (pairs[lane] >> 16))
        }
    }
}
