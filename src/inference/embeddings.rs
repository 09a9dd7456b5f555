//! The 4-bit word table, which both graphs and all workers share.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use half::f16;
use half::slice::HalfFloatSliceExt;

const BLOCK: usize = 32;
/// An fp16 scale, then a byte for each value of the block's first half (low bits) and second half.
const BLOCK_BYTES: usize = 2 + BLOCK / 2;

pub struct Embeddings {
    table: Cow<'static, [u8]>,
    row_bytes: usize,
}

impl Embeddings {
    pub fn new(table: Cow<'static, [u8]>, width: usize) -> Result<Self> {
        ensure!(width > 0 && width.is_multiple_of(BLOCK), "the width {width} is not a multiple of {BLOCK}");
        let row_bytes = width / BLOCK * BLOCK_BYTES;
        ensure!(table.len().is_multiple_of(row_bytes), "{} bytes are not rows of width {width}", table.len());
        Ok(Self { table, row_bytes })
    }

    /// Every row, as little-endian fp16.
    pub fn in_fp16(&self) -> Vec<u8> {
        let width = self.row_bytes / BLOCK_BYTES * BLOCK;
        let (mut vector, mut halves) = (vec![0.0; width], vec![f16::ZERO; width]);
        let mut bytes = Vec::with_capacity(2 * self.rows() * width);
        for id in 0..self.rows() as u32 {
            self.look_up(id, &mut vector);
            halves.convert_from_f32_slice(&vector);
            bytes.extend(halves.iter().flat_map(|half| half.to_le_bytes()));
        }
        bytes
    }

    pub fn rows(&self) -> usize {
        self.table.len() / self.row_bytes
    }

    pub fn look_up(&self, id: u32, vector: &mut [f32]) {
        let Some(row) = self.table.chunks_exact(self.row_bytes).nth(id as usize) else { return };
        for (block, values) in row.chunks_exact(BLOCK_BYTES).zip(vector.chunks_exact_mut(BLOCK)) {
            let scale = f16::from_le_bytes([block[0], block[1]]).to_f32();
            let (first, second) = values.split_at_mut(BLOCK / 2);
            for ((byte, low), high) in block[2..].iter().zip(first).zip(second) {
                *low = (f32::from(byte & 15) - 8.0) * scale;
                *high = (f32::from(byte >> 4) - 8.0) * scale;
            }
        }
    }
}
