//! The product of levels and a panel, in tiles that stay in registers, for any width of vector.

use crate::aligned::Line;
use crate::linear::{PANEL, Panel, STRIP, Sums};

/// The quads in one turn of the inner loop, which share its address arithmetic.
const QUADS: usize = 4;

/// A vector of 32-bit lanes. Every method needs the CPU to have the vector's instructions.
pub trait Vector: Copy {
    const LANES: usize;

    unsafe fn load(from: *const u8) -> Self;

    unsafe fn store(self, to: *mut i32);

    unsafe fn splat(quad: i32) -> Self;

    /// Adds to each lane the products of its four levels and its four weights.
    unsafe fn add_products(self, levels: Self, weights: Self) -> Self;
}

/// A model's weights do not fit in a core's cache, so each tile fetches a strip of the `next` panel.
///
/// # Safety
/// The CPU has `V`'s instructions, and `levels` has a row of the panel's inputs for each of `sums`.
#[inline(always)]
pub unsafe fn multiply<V: Vector, const ROWS: usize, const VECTORS: usize>(
    [panel, next]: [&Panel; 2],
    levels: &[u8],
    sums: &mut [Sums],
) {
    let inputs = panel.inputs();
    let mut strips = next.lines.chunks(inputs / 4);
    let mut ahead = || strips.next().unwrap_or(&panel.lines).as_ptr().cast();
    for column in (0..PANEL).step_by(VECTORS * V::LANES) {
        let (tiles, rest) = sums.as_chunks_mut::<ROWS>();
        let (pairs, last) = rest.as_chunks_mut::<2>();
        let mut rows = levels.as_ptr();
        // SAFETY: `rows` moves on by as many rows as each tile has.
        unsafe {
            for sums in tiles {
                rows = tile::<V, ROWS, VECTORS>(panel, column, rows, inputs, sums, ahead());
            }
            for sums in pairs {
                rows = tile::<V, 2, VECTORS>(panel, column, rows, inputs, sums, ahead());
            }
            for sums in last {
                rows = tile::<V, 1, VECTORS>(panel, column, rows, inputs, std::array::from_mut(sums), ahead());
            }
        }
    }
}

/// Returns the row after those that it read.
///
/// # Safety
/// As for `multiply`, and the tile's columns lie within the panel.
#[inline(always)]
pub unsafe fn tile<V: Vector, const ROWS: usize, const VECTORS: usize>(
    panel: &Panel,
    first_column: usize,
    levels: *const u8,
    inputs: usize,
    sums: &mut [Sums; ROWS],
    ahead: *const Line<u8>,
) -> *const u8 {
    let column = |vector: usize| first_column + vector * V::LANES;
    // SAFETY: a strip has a line for each quad of inputs, and a vector never crosses a strip.
    unsafe {
        let lines = panel.lines.as_ptr();
        let mut starts = [V::splat(0); VECTORS];
        for (vector, start) in starts.iter_mut().enumerate() {
            *start = V::load(panel.starts.0.as_ptr().add(column(vector)).cast());
        }
        let mut totals = [starts; ROWS];
        for step in 0..inputs / (4 * QUADS) {
            for quad in step * QUADS..(step + 1) * QUADS {
                prefetch(ahead.wrapping_add(quad));
                let mut weights = [V::splat(0); VECTORS];
                for (vector, weights) in weights.iter_mut().enumerate() {
                    let line = lines.add(column(vector) / STRIP * inputs / 4 + quad);
                    *weights = V::load(line.cast::<u8>().add(column(vector) % STRIP * 4));
                }
                for (row, totals) in totals.iter_mut().enumerate() {
                    let levels = V::splat(levels.add(row * inputs + 4 * quad).cast::<i32>().read_unaligned());
                    for vector in 0..VECTORS {
                        totals[vector] = totals[vector].add_products(levels, weights[vector]);
                    }
                }
            }
        }
        for (totals, sums) in totals.iter().zip(sums) {
            for (vector, total) in totals.iter().enumerate() {
                total.store(sums.as_mut_ptr().add(column(vector)));
            }
        }
        levels.add(ROWS * inputs)
    }
}

#[inline(always)]
pub fn prefetch(line: *const Line<u8>) {
    // SAFETY: a prefetch cannot fault, whatever its address.
    unsafe { std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(line.cast()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::product::sample;

    impl<const N: usize> Vector for [i32; N] {
        const LANES: usize = N;

        unsafe fn load(from: *const u8) -> Self {
            unsafe { from.cast::<Self>().read_unaligned() }
        }

        unsafe fn store(self, to: *mut i32) {
            unsafe { to.cast::<Self>().write(self) }
        }

        unsafe fn splat(quad: i32) -> Self {
            [quad; N]
        }

        unsafe fn add_products(self, levels: Self, weights: Self) -> Self {
            std::array::from_fn(|lane| {
                let pairs = levels[lane].to_ne_bytes().into_iter().zip(weights[lane].to_ne_bytes());
                self[lane] + pairs.map(|(level, weight)| i32::from(level) * i32::from(weight as i8)).sum::<i32>()
            })
        }
    }

    #[test]
    fn the_tiles_of_both_vnni_widths_are_exact_on_a_vector_in_software() {
        let (linear, levels) = sample(15, 3, 1);
        let panel = &linear.panels[0];
        let expected: Vec<_> = levels.chunks(linear.inputs()).map(|row| panel.plain_sums(row, 3)).collect();
        for multiply in [multiply::<[i32; 16], 6, 4>, multiply::<[i32; 8], 6, 2>] {
            let mut sums = vec![[7; PANEL]; 15];
            unsafe { multiply([panel; 2], &levels, &mut sums) };
            assert_eq!(sums, expected);
        }
    }
}
