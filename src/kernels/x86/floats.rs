//! Sixteen floats in x86 registers.

use std::arch::x86_64::*;
use std::mem::transmute;

use crate::math::{Floats, Lanes};

#[derive(Clone, Copy)]
pub struct Whole(__m512);

// SAFETY, of each method: only `forward_avx512` uses this type, and `Lanes` is 64 plain bytes.
impl Floats for Whole {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self(unsafe { _mm512_set1_ps(value) })
    }

    #[inline(always)]
    fn add_product(self, factor: f32, lanes: &Lanes) -> Self {
        Self(unsafe { _mm512_fmadd_ps(_mm512_set1_ps(factor), _mm512_loadu_ps(lanes.as_ptr()), self.0) })
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(unsafe { _mm512_max_ps(self.0, other.0) })
    }

    #[inline(always)]
    fn transposed(square: [[f32; 8]; 8]) -> [[f32; 8]; 8] {
        TwoHalves::transposed(square)
    }

    #[inline(always)]
    fn lanes(self) -> Lanes {
        unsafe { transmute(self) }
    }
}

#[derive(Clone, Copy)]
pub struct TwoHalves([__m256; 2]);

// SAFETY, of each method: only callers that have AVX2 and FMA use this type, and `Lanes` is 64 plain bytes.
impl Floats for TwoHalves {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self([unsafe { _mm256_set1_ps(value) }; 2])
    }

    #[inline(always)]
    fn add_product(self, factor: f32, lanes: &Lanes) -> Self {
        unsafe {
            let (factor, [low, high]) = (_mm256_set1_ps(factor), transmute::<Lanes, [__m256; 2]>(*lanes));
            Self([_mm256_fmadd_ps(factor, low, self.0[0]), _mm256_fmadd_ps(factor, high, self.0[1])])
        }
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(unsafe { [_mm256_max_ps(self.0[0], other.0[0]), _mm256_max_ps(self.0[1], other.0[1])] })
    }

    /// Transposes the quarters, by interleaving twice, and then swaps two of them.
    #[inline(always)]
    fn transposed(square: [[f32; 8]; 8]) -> [[f32; 8]; 8] {
        unsafe {
            let mut rows: [__m256; 8] = transmute(square);
            for _ in 0..2 {
                let before = rows;
                for (from, to) in [(0, 0), (1, 2), (4, 4), (5, 6)] {
                    rows[to] = _mm256_unpacklo_ps(before[from], before[from + 2]);
                    rows[to + 1] = _mm256_unpackhi_ps(before[from], before[from + 2]);
                }
            }
            for row in 0..4 {
                let (upper, lower) = (rows[row], rows[row + 4]);
                rows[row] = _mm256_permute2f128_ps(upper, lower, 0x20);
                rows[row + 4] = _mm256_permute2f128_ps(upper, lower, 0x31);
            }
            transmute(rows)
        }
    }

    #[inline(always)]
    fn lanes(self) -> Lanes {
        unsafe { transmute(self) }
    }
}
