//! Memory that starts on a cache line. A 64-byte vector that lies across two takes two loads.

use std::ops::{Deref, DerefMut};

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Line<T>(pub T);

/// A list whose items are whole cache lines long.
pub struct Aligned<T>(Vec<Line<T>>);

impl<T: Clone> Aligned<T> {
    pub fn resize(&mut self, length: usize, item: T) {
        self.0.resize(length, Line(item));
    }
}

impl<T> Default for Aligned<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> From<&[T]> for Aligned<T> {
    fn from(items: &[T]) -> Self {
        Self(items.iter().copied().map(Line).collect())
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        const { assert!(size_of::<T>() == size_of::<Line<T>>()) };
        // SAFETY: a line of that size is its item, with no padding.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len()) }
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        const { assert!(size_of::<T>() == size_of::<Line<T>>()) };
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len()) }
    }
}
