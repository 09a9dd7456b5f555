//! Self-attention within one window. Each lane of the scores is a query's, so the softmax never
//! has to add across lanes.

use crate::aligned::{Aligned, Line};
use crate::linear::PANEL;
use crate::math::{Floats, LANES, Lanes, exp};

/// One token's query, key and value, for the heads that fill a panel.
pub type Projected = [[f32; PANEL]; 3];

#[derive(Default)]
pub struct Attention {
    /// A row for each key.
    scores: Aligned<Lanes>,
}

impl Attention {
    /// A head is `size` wide. `ROWS` sums are kept in registers at once; it divides `LANES`.
    #[inline(always)]
    pub fn attend<F: Floats, const ROWS: usize>(
        &mut self,
        window: &[Projected],
        size: usize,
        context: &mut [[f32; PANEL]],
    ) {
        self.scores.resize(window.len().next_multiple_of(ROWS), [0.0; LANES]);
        let queries = &mut Line([[0.0; LANES]; PANEL]).0;
        for (members, context) in window.chunks(LANES).zip(context.chunks_mut(LANES)) {
            transpose_queries::<F>(members, queries);
            for (index, queries) in queries.chunks_exact(size).enumerate() {
                let gains = self.weigh::<F, ROWS>(window, index * size, queries);
                for part in index * size / LANES..(index + 1) * size / LANES {
                    for (tile, context) in (0..LANES / ROWS).zip(context.chunks_mut(ROWS)) {
                        let mut sums = [F::splat(0.0); ROWS];
                        for (weights, [_, _, values]) in self.scores.iter().zip(window) {
                            for row in 0..ROWS {
                                sums[row] =
                                    sums[row].add_product(weights[tile * ROWS + row], &values.as_chunks().0[part]);
                            }
                        }
                        for (row, (context, sum)) in context.iter_mut().zip(sums).enumerate() {
                            let mixed = F::splat(0.0).add_product(gains[tile * ROWS + row], &sum.lanes());
                            context.as_chunks_mut().0[part] = mixed.lanes();
                        }
                    }
                }
            }
        }
    }

    /// Leaves each lane's softmax in `scores`, but for a factor, which it returns.
    #[inline(always)]
    fn weigh<F: Floats, const ROWS: usize>(&mut self, window: &[Projected], head: usize, queries: &[Lanes]) -> Lanes {
        let mut tops = F::splat(f32::MIN);
        for (tile, scores) in self.scores.as_chunks_mut::<ROWS>().0.iter_mut().enumerate() {
            let mut keys = [&window[0][1]; ROWS];
            for (row, key) in keys.iter_mut().enumerate() {
                // The last token stands in for those past the end.
                *key = &window[(tile * ROWS + row).min(window.len() - 1)][1];
            }
            let mut sums = [F::splat(0.0); ROWS];
            for (dimension, queries) in (head..PANEL).zip(queries) {
                for row in 0..ROWS {
                    sums[row] = sums[row].add_product(keys[row][dimension], queries);
                }
            }
            for row in 0..ROWS {
                (scores[row], tops) = (sums[row].lanes(), tops.max(sums[row]));
            }
        }
        let (scores, scale) = (&mut self.scores[..window.len()], (queries.len() as f32).sqrt().recip());
        let (shift, mut sums) = (F::splat(0.0).add_product(-scale, &tops.lanes()), F::splat(0.0));
        for row in scores.iter_mut() {
            *row = shift.add_product(scale, row).lanes();
        }
        for score in scores.as_flattened_mut() {
            *score = exp(*score);
        }
        for row in scores {
            sums = sums.add_product(1.0, row);
        }
        let mut gains = sums.lanes();
        for gain in &mut gains {
            *gain = gain.recip();
        }
        gains
    }
}

/// Gives `queries` a row for each dimension. The lanes past the last member are of no use.
#[inline(always)]
fn transpose_queries<F: Floats>(members: &[Projected], queries: &mut [Lanes; PANEL]) {
    for (half, members) in (0..2).zip(members.chunks(8)) {
        for (part, queries) in queries.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let mut square = [[0.0; 8]; 8];
            for (row, values) in square.iter_mut().enumerate() {
                *values = members[row.min(members.len() - 1)][0].as_chunks().0[part];
            }
            for (queries, column) in queries.iter_mut().zip(F::transposed(square)) {
                queries.as_chunks_mut().0[half] = column;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Floats for Lanes {
        fn splat(value: f32) -> Self {
            [value; LANES]
        }

        fn add_product(self, factor: f32, lanes: &Lanes) -> Self {
            std::array::from_fn(|lane| factor.mul_add(lanes[lane], self[lane]))
        }

        fn max(self, other: Self) -> Self {
            std::array::from_fn(|lane| self[lane].max(other[lane]))
        }

        fn transposed(square: [[f32; 8]; 8]) -> [[f32; 8]; 8] {
            std::array::from_fn(|column| square.map(|row| row[column]))
        }

        fn lanes(self) -> Lanes {
            self
        }
    }

    #[test]
    fn windows_of_any_length_get_the_softmax_of_scaled_products() {
        let (mut random, mut attention, width) = (fastrand::Rng::with_seed(1), Attention::default(), 64);
        for (tokens, heads) in [(33, 1), (1, 2), (3, 4), (16, 2), (17, 2)] {
            let mut row = |_| std::array::from_fn(|_| 4.0 * random.f32() - 2.0);
            let window: Vec<Projected> = (0..tokens).map(|_| std::array::from_fn(&mut row)).collect();
            let (mut context, size) = (vec![[0.0; PANEL]; tokens], width / heads);
            attention.attend::<Lanes, 4>(&window, size, &mut context);
            let at = |token: usize, part: usize, column: usize| window[token][part][column];
            for (index, found) in context.as_flattened().iter().enumerate() {
                let (token, column) = (index / width, index % width);
                let weight = |other| {
                    let product = |own: usize| at(token, 0, own) * at(other, 1, own);
                    ((column / size * size..).take(size).map(product).sum::<f32>() / (size as f32).sqrt()).exp()
                };
                let mixed: f32 = (0..tokens).map(|other| weight(other) * at(other, 2, column)).sum();
                assert!((found - mixed / (0..tokens).map(weight).sum::<f32>()).abs() < 1e-4);
            }
        }
    }
}
