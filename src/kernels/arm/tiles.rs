//! The product of levels and one strip of a panel, in tiles that stay in NEON registers. Rust has no
//! stable intrinsics for the two instructions that multiply, so they are written out.

use std::arch::aarch64::*;
use std::arch::asm;

use crate::aligned::Line;
use crate::linear::{Panel, STRIP, Sums};

const DOT_ROWS: usize = 4;
const MATRIX_ROWS: usize = 8;

type Lines = [Line<[[i8; 4]; STRIP]>];

/// `levels` has a row of the panel's inputs for each of `sums`.
#[inline]
#[target_feature(enable = "dotprod")]
pub fn dots(panel: &Panel, strip: usize, levels: &[u8], sums: &mut [Sums]) {
    let (inputs, (tiles, rest)) = (panel.inputs(), sums.as_chunks_mut::<DOT_ROWS>());
    let (whole, last) = levels.split_at(tiles.len() * DOT_ROWS * inputs);
    for (sums, levels) in tiles.iter_mut().zip(whole.chunks_exact(DOT_ROWS * inputs)) {
        dot_tile(panel, strip, levels, sums);
    }
    for (sums, levels) in rest.iter_mut().zip(last.chunks_exact(inputs)) {
        dot_tile(panel, strip, levels, std::array::from_mut(sums));
    }
}

#[inline]
#[target_feature(enable = "dotprod,i8mm")]
pub fn matrices(panel: &Panel, strip: usize, levels: &[u8], sums: &mut [Sums]) {
    let (inputs, (tiles, rest)) = (panel.inputs(), sums.as_chunks_mut::<MATRIX_ROWS>());
    let (whole, last) = levels.split_at(tiles.len() * MATRIX_ROWS * inputs);
    for (sums, levels) in tiles.iter_mut().zip(whole.chunks_exact(MATRIX_ROWS * inputs)) {
        (0..2).for_each(|half| matrix_tile(panel, strip, half, levels, sums));
    }
    dots(panel, strip, last, rest);
}

fn lines(panel: &Panel, strip: usize) -> &Lines {
    &panel.lines[strip * panel.inputs() / 4..][..panel.inputs() / 4]
}

/// Four columns' weights for one quad of inputs.
#[inline(always)]
fn weights(line: &Line<[[i8; 4]; STRIP]>, vector: usize) -> int32x4_t {
    // SAFETY: this reads the 16 bytes of the slice.
    unsafe { vld1q_s32(line.0[4 * vector..][..4].as_ptr().cast()) }
}

/// `sdot` takes signed bytes alone, so each level loses 128, and `signed_starts` makes that good.
#[inline]
#[target_feature(enable = "dotprod")]
fn dot_tile<const ROWS: usize>(panel: &Panel, strip: usize, levels: &[u8], sums: &mut [Sums; ROWS]) {
    let (inputs, first) = (panel.inputs(), strip * STRIP);
    assert_eq!(levels.len(), ROWS * inputs);
    // SAFETY: a step reads 16 levels of each row and has four lines, and a strip is four vectors wide.
    unsafe {
        let starts = vld1q_s32_x4(panel.signed_starts.0[first..][..STRIP].as_ptr());
        let mut totals = [[starts.0, starts.1, starts.2, starts.3]; ROWS];
        for (step, lines) in lines(panel, strip).as_chunks::<4>().0.iter().enumerate() {
            let mut rows = [vdupq_n_u8(0); ROWS];
            for (row, quads) in rows.iter_mut().enumerate() {
                *quads = veorq_u8(vld1q_u8(levels.as_ptr().add(row * inputs + 16 * step)), vdupq_n_u8(128));
            }
            macro_rules! add_quads {
                ($($quad:literal)*) => {$(
                    for vector in 0..4 {
                        let weights = weights(&lines[$quad], vector);
                        for row in 0..ROWS {
                            asm!(
                                concat!("sdot {:v}.4s, {:v}.16b, {:v}.4b[", $quad, "]"),
                                inout(vreg) totals[row][vector], in(vreg) weights, in(vreg) rows[row],
                                options(pure, nomem, nostack, preserves_flags)
                            );
                        }
                    }
                )*};
            }
            add_quads!(0 1 2 3);
        }
        for (totals, sums) in totals.iter().zip(sums) {
            for (&total, sums) in totals.iter().zip(sums[first..][..STRIP].chunks_exact_mut(4)) {
                vst1q_s32(sums.as_mut_ptr(), total);
            }
        }
    }
}

/// Half of a strip. `usmmla` multiplies two rows of eight levels by two columns of eight weights,
/// and adds the four results row by row.
#[inline]
#[target_feature(enable = "i8mm")]
fn matrix_tile(panel: &Panel, strip: usize, half: usize, levels: &[u8], sums: &mut [Sums; MATRIX_ROWS]) {
    let (inputs, first) = (panel.inputs(), strip * STRIP + half * STRIP / 2);
    assert_eq!(levels.len(), MATRIX_ROWS * inputs);
    // SAFETY: a step reads 8 levels of each row and has two lines, and half a strip is four pairs of columns.
    unsafe {
        let mut starts = [vdupq_n_s32(0); 4];
        for (start, pair) in starts.iter_mut().zip(panel.starts.0[first..].chunks_exact(2)) {
            *start = vcombine_s32(vld1_s32(pair.as_ptr()), vld1_s32(pair.as_ptr()));
        }
        let mut totals = [starts; MATRIX_ROWS / 2];
        for (step, [one, next]) in lines(panel, strip).as_chunks().0.iter().enumerate() {
            let [(a, b), (c, d)] = [2 * half, 2 * half + 1].map(|vector| (weights(one, vector), weights(next, vector)));
            let columns = [vzip1q_s32(a, b), vzip2q_s32(a, b), vzip1q_s32(c, d), vzip2q_s32(c, d)];
            for (pair, totals) in totals.iter_mut().enumerate() {
                let upper = levels.as_ptr().add(2 * pair * inputs + 8 * step);
                let rows = vcombine_u8(vld1_u8(upper), vld1_u8(upper.add(inputs)));
                for (total, columns) in totals.iter_mut().zip(columns) {
                    asm!(
                        "usmmla {:v}.4s, {:v}.16b, {:v}.16b",
                        inout(vreg) *total, in(vreg) rows, in(vreg) columns,
                        options(pure, nomem, nostack, preserves_flags)
                    );
                }
            }
        }
        for (totals, [upper, lower]) in totals.iter().zip(sums.as_chunks_mut().0) {
            for (pair, &total) in totals.iter().enumerate() {
                vst1_s32(upper[first + 2 * pair..][..2].as_mut_ptr(), vget_low_s32(total));
                vst1_s32(lower[first + 2 * pair..][..2].as_mut_ptr(), vget_high_s32(total));
            }
        }
    }
}
