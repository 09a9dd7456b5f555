//! A linear layer in static int8, with its weights laid out for the products.

use crate::aligned::{Aligned, Line};
use crate::math::{ROUNDER, at_least};

/// The columns that one call of a product computes.
pub const PANEL: usize = 64;
/// The columns of a cache line, which has four inputs' weights for each.
pub const STRIP: usize = 16;
/// The inputs whose products may be added up in 16 bits.
pub const BLOCK: usize = 64;
/// Two products of a byte and such a weight always fit in 16 bits.
const LARGEST_WEIGHT: u8 = 64;
const MOST_INPUTS: usize = 1 << 16;

pub type Sums = [i32; PANEL];

/// A level is `round(value × gain) + zero`, kept within a byte.
pub struct Quantiser {
    pub gains: Vec<f32>,
    pub zero: u8,
}

/// An output is `Σ (level − zero) × weight`, times its scale, plus its bias.
pub struct Weights {
    /// A row for each input.
    pub matrix: Vec<i8>,
    pub scales: Vec<f32>,
    pub bias: Vec<f32>,
}

pub struct Linear {
    /// By block.
    gains: Aligned<[f32; BLOCK]>,
    pub(crate) zero: u8,
    pub(crate) panels: Vec<Panel>,
    /// For each block and each half of its quads, how large `Σ (level − zero)²` may be before
    /// Cauchy and Schwarz no longer promise that every column's sum fits in 16 bits.
    pub(crate) limits: Vec<[u32; 2]>,
}

pub(crate) struct Panel {
    pub part: usize,
    /// Among its part's panels.
    pub place: usize,
    /// By strip, then by quad of inputs.
    pub lines: Vec<Line<[[i8; 4]; STRIP]>>,
    /// What `zero` takes from each column.
    pub starts: Line<Sums>,
    /// The same for levels from which 128 has been taken.
    #[cfg_attr(not(target_arch = "aarch64"), allow(dead_code))]
    pub signed_starts: Line<Sums>,
    /// `starts` by strip, then by block, for each half of a quad, modulo 2^16.
    pub short_starts: Vec<Line<[[i16; 2]; STRIP]>>,
    scales: Line<[f32; PANEL]>,
    bias: Line<[f32; PANEL]>,
}

impl Linear {
    /// The parts have equal sizes, and their panels take turns. `None` means sizes or weights that the products cannot take.
    pub fn new(quantiser: Quantiser, parts: &[Weights]) -> Option<Self> {
        let (inputs, outputs) = (quantiser.gains.len(), parts.first()?.scales.len());
        let is_usable = |Weights { matrix, scales, bias }: &Weights| {
            outputs.is_multiple_of(PANEL)
                && [matrix.len(), scales.len(), bias.len()] == [inputs * outputs, outputs, outputs]
                && matrix.iter().fold(0, |top, weight| weight.unsigned_abs().max(top)) <= LARGEST_WEIGHT
        };
        if !((1..=MOST_INPUTS).contains(&inputs) && inputs.is_multiple_of(BLOCK) && parts.iter().all(is_usable)) {
            return None;
        }
        let mut linear = Self {
            gains: quantiser.gains.as_chunks().0.into(),
            zero: quantiser.zero,
            panels: Vec::new(),
            limits: vec![[u32::MAX; 2]; inputs / BLOCK],
        };
        for place in 0..outputs / PANEL {
            parts.iter().enumerate().for_each(|(index, part)| linear.add_panel(part, index, place));
        }
        Some(linear)
    }

    pub fn inputs(&self) -> usize {
        self.gains.len() * BLOCK
    }

    /// `values` are the inputs of the block at `place`.
    #[inline(always)]
    pub(crate) fn levels(&self, place: usize, values: &[f32; BLOCK]) -> [u8; BLOCK] {
        let (zero, gains, mut levels) = (f32::from(self.zero), &self.gains[place], [0; BLOCK]);
        for input in 0..BLOCK {
            let shifted = at_least(values[input].mul_add(gains[input], zero), 0.0);
            levels[input] = ((if shifted < 255.0 { shifted } else { 255.0 }) + ROUNDER).to_bits() as u8;
        }
        levels
    }

    pub(crate) fn outputs(&self) -> usize {
        self.panels.len() * PANEL
    }

    pub(crate) fn parts(&self) -> usize {
        self.panels.last().map_or(0, |panel| panel.part + 1)
    }

    fn add_panel(&mut self, part: &Weights, index: usize, place: usize) {
        let (first, outputs, zero) = (place * PANEL, part.scales.len(), i32::from(self.zero));
        let mut panel = Panel {
            part: index,
            place,
            lines: Vec::with_capacity(self.inputs() * PANEL / (4 * STRIP)),
            starts: Line([0; PANEL]),
            signed_starts: Line([0; PANEL]),
            short_starts: Vec::new(),
            scales: Line(std::array::from_fn(|column| part.scales[first + column])),
            bias: Line(std::array::from_fn(|column| part.bias[first + column])),
        };
        for strip in (0..PANEL).step_by(STRIP) {
            for (block, limits) in part.matrix.chunks_exact(BLOCK * outputs).zip(&mut self.limits) {
                let (mut totals, mut squares) = ([[0; STRIP]; 2], [[1; STRIP]; 2]);
                for quad in block.chunks_exact(4 * outputs) {
                    let mut line = [[0; 4]; STRIP];
                    for input in 0..4 {
                        for (column, &weight) in quad[input * outputs + first + strip..][..STRIP].iter().enumerate() {
                            line[column][input] = weight;
                            panel.signed_starts.0[strip + column] += (128 - zero) * i32::from(weight);
                            totals[input / 2][column] -= zero * i32::from(weight);
                            squares[input / 2][column] += u32::from(weight.unsigned_abs()).pow(2);
                        }
                    }
                    panel.lines.push(Line(line));
                }
                panel.short_starts.push(Line(std::array::from_fn(|column| totals.map(|half| half[column] as i16))));
                for half in 0..2 {
                    for column in 0..STRIP {
                        panel.starts.0[strip + column] += totals[half][column];
                        limits[half] = limits[half].min((i16::MAX as u32).pow(2) / squares[half][column]);
                    }
                }
            }
        }
        self.panels.push(panel);
    }
}

impl Panel {
    #[inline(always)]
    pub fn inputs(&self) -> usize {
        self.lines.len() * 4 * STRIP / PANEL
    }

    #[inline(always)]
    pub fn outputs(&self, sums: &Sums) -> [f32; PANEL] {
        let mut outputs = [0.0; PANEL];
        for column in 0..PANEL {
            outputs[column] = (sums[column] as f32).mul_add(self.scales.0[column], self.bias.0[column]);
        }
        outputs
    }

    /// The slow and plain way, to which the fast ones are held.
    pub fn plain_sums(&self, levels: &[u8], zero: u8) -> Sums {
        std::array::from_fn(|column| {
            let lines = &self.lines[column / STRIP * levels.len() / 4..];
            let weights = lines.iter().flat_map(|line| line.0[column % STRIP]);
            levels
                .iter()
                .zip(weights)
                .map(|(&level, weight)| (i32::from(level) - i32::from(zero)) * i32::from(weight))
                .sum()
        })
    }
}
