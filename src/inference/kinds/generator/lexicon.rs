//! A generator's word and output tables. They are most of an mT5, so all workers share them.

use std::sync::OnceLock;

use anyhow::{Result, ensure};
use aspectd_core::text::Tokenizer;
use half::f16;

use super::wording::Wording;
use crate::bundle::{self, Bundle, Bytes};

pub struct Lexicon {
    pub wording: Wording,
    pub(super) width: usize,
    words: Bytes,
    head: Bytes,
    /// Only free decoding reads the whole of it.
    whole_head: OnceLock<Vec<f32>>,
}

fn values(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().map(|&pair| f16::from_le_bytes(pair).to_f32())
}

impl Lexicon {
    pub fn load(bundle: &Bundle, tokenizer: &Tokenizer) -> Result<Self> {
        let (words, head) = (bundle.read(bundle::GENERATOR_WORDS)?, bundle.read(bundle::GENERATOR_HEAD)?);
        let (wording, width) = (Wording::new(tokenizer, bundle.manifest.writes_opinions)?, bundle.manifest.width);
        let is_whole = (1..=words.len()).contains(&width) && words.len().is_multiple_of(2 * width);
        ensure!(is_whole && words.len() == head.len(), "the word and output tables are not rows of width {width}");
        Ok(Self { wording, width, words, head, whole_head: OnceLock::new() })
    }

    pub(super) fn size(&self) -> usize {
        self.head.len() / (2 * self.width)
    }

    fn row<'a>(&self, table: &'a [u8], id: u32) -> &'a [u8] {
        table.chunks_exact(2 * self.width).nth(id as usize).unwrap_or_default()
    }

    pub(super) fn look_up(&self, id: u32, vector: &mut [f32]) {
        vector.iter_mut().zip(values(self.row(&self.words, id))).for_each(|(place, value)| *place = value);
    }

    /// The scores of a few words, given one of the decoder's states.
    pub(super) fn scores(&self, state: &[f32], ids: &[u32]) -> Vec<f32> {
        ids.iter().map(|&id| values(self.row(&self.head, id)).zip(state).map(|(a, b)| a * b).sum()).collect()
    }

    /// A row of every word's score for each state.
    pub(super) fn all_scores(&self, states: &[f32]) -> Vec<f32> {
        let head = self.whole_head.get_or_init(|| values(&self.head).collect());
        let (rows, width, size) = (states.len() / self.width, self.width, self.size());
        let mut scores = vec![0.0; rows * size];
        let (a, b, c) = (states.as_ptr(), head.as_ptr(), scores.as_mut_ptr());
        // SAFETY: the three hold rows × width, size × width and rows × size values, row by row.
        unsafe {
            matrixmultiply::sgemm(rows, width, size, 1.0, a, width as _, 1, b, 1, width as _, 0.0, c, size as _, 1);
        }
        scores
    }
}
