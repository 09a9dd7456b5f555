//! Integer lanes in x86 registers.

use std::arch::asm;
use std::arch::x86_64::*;

use super::short::Pairs;
use super::tiles::Vector;

macro_rules! vector {
    ($name:ident($inner:ty; $lanes:literal), $splat:ident, $add_products:path) => {
        #[derive(Clone, Copy)]
        pub struct $name($inner);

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

/// A vector without VNNI.
macro_rules! pairs {
    ($name:ident($inner:ty; $lanes:literal) in $module:ident, $feature:literal, $register:ident,
     [$splat:ident, $splat16:ident, $multiply:ident, $widen:ident, $add16:ident, $add32:ident]) => {
        mod $module {
            use super::*;

            /// This is no instruction. It keeps the compiler from regrouping the sums, which would spill
            /// them, and from reordering the steps, which leaves a port of AMD's idle.
            #[inline]
            #[target_feature(enable = $feature)]
            fn pinned(mut vector: $inner) -> $inner {
                // SAFETY: it does nothing.
                unsafe { asm!("/* {} */", inout($register) vector, options(nomem, nostack, preserves_flags)) };
                vector
            }

            #[inline]
            #[target_feature(enable = $feature)]
            pub fn pairs(levels: $inner, weights: $inner) -> $inner {
                pinned($multiply(levels, weights))
            }

            #[inline]
            #[target_feature(enable = $feature)]
            pub fn add_pairs(sums: $inner, pairs: $inner) -> $inner {
                pinned($add16(sums, pairs))
            }

            #[inline]
            #[target_feature(enable = $feature)]
            pub fn add_widened(sums: $inner, pairs: $inner) -> $inner {
                $add32(sums, $widen(pairs, $splat16(1)))
            }

            #[inline]
            #[target_feature(enable = $feature)]
            pub fn add_products(sums: $inner, levels: $inner, weights: $inner) -> $inner {
                add_widened(sums, $multiply(levels, weights))
            }
        }

        vector!($name($inner; $lanes), $splat, $module::add_products);

        // SAFETY, of each method: the trait leaves the instructions to the caller.
        impl Pairs for $name {
            #[inline(always)]
            unsafe fn pairs(levels: Self, weights: Self) -> Self {
                Self(unsafe { $module::pairs(levels.0, weights.0) })
            }

            #[inline(always)]
            unsafe fn add_pairs(self, pairs: Self) -> Self {
                Self(unsafe { $module::add_pairs(self.0, pairs.0) })
            }

            #[inline(always)]
            unsafe fn add_widened(self, pairs: Self) -> Self {
                Self(unsafe { $module::add_widened(self.0, pairs.0) })
            }
        }
    };
}

vector!(Avx512Vnni(__m512i; 16), _mm512_set1_epi32, _mm512_dpbusd_epi32);
vector!(Vnni(__m256i; 8), _mm256_set1_epi32, _mm256_dpbusd_avx_epi32);
pairs!(Avx512(__m512i; 16) in wide, "avx512bw", zmm_reg,
    [_mm512_set1_epi32, _mm512_set1_epi16, _mm512_maddubs_epi16, _mm512_madd_epi16, _mm512_add_epi16, _mm512_add_epi32]);
pairs!(Avx2(__m256i; 8) in narrow, "avx2", ymm_reg,
    [_mm256_set1_epi32, _mm256_set1_epi16, _mm256_maddubs_epi16, _mm256_madd_epi16, _mm256_add_epi16, _mm256_add_epi32]);
