//! Decides which waiting windows run together.

use std::collections::{BTreeMap, VecDeque};

use crate::model::Layout;

/// The oldest window always goes next, so none starves, and a batch takes only what is already
/// waiting: batches are small when idle and full under load.
pub struct Batcher<T> {
    layout: Layout,
    /// Packed windows have no rows, so they wait in one line.
    by_row: BTreeMap<Option<usize>, VecDeque<Waiting<T>>>,
    arrivals: u64,
    waiting_tokens: usize,
}

struct Waiting<T> {
    arrival: u64,
    tokens: usize,
    window: T,
}

impl<T> Batcher<T> {
    pub fn new(layout: Layout) -> Self {
        Self { layout, by_row: BTreeMap::new(), arrivals: 0, waiting_tokens: 0 }
    }

    pub fn waiting_tokens(&self) -> usize {
        self.waiting_tokens
    }

    pub fn push(&mut self, length: usize, window: T) {
        let row = self.layout.row(length);
        let tokens = row.unwrap_or(length);
        self.by_row.entry(row).or_default().push_back(Waiting { arrival: self.arrivals, tokens, window });
        self.arrivals += 1;
        self.waiting_tokens += tokens;
    }

    /// At least one window, and more while they stay within `budget` tokens.
    pub fn next_batch(&mut self, budget: usize) -> Option<Vec<T>> {
        let line = self.by_row.values_mut().filter(|line| !line.is_empty()).min_by_key(|line| line[0].arrival)?;
        let (mut count, mut tokens) = (1, line[0].tokens);
        while let Some(next) = line.get(count).filter(|next| tokens + next.tokens <= budget) {
            (count, tokens) = (count + 1, tokens + next.tokens);
        }
        self.waiting_tokens -= tokens;
        Some(line.drain(..count).map(|waiting| waiting.window).collect())
    }
}

/// Runs a batch. If that fails, runs its halves, so that only the items at fault get an error.
pub fn bisect<T, R, E>(items: &[T], run: &mut impl FnMut(&[T]) -> Result<Vec<R>, E>) -> Vec<Result<R, E>> {
    match run(items) {
        Ok(results) => results.into_iter().map(Ok).collect(),
        Err(error) if items.len() <= 1 => vec![Err(error)],
        Err(_) => {
            let (first, second) = items.split_at(items.len() / 2);
            let mut results = bisect(first, run);
            results.extend(bisect(second, run));
            results
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batches(step: Option<usize>, lengths: &[usize]) -> Vec<Vec<usize>> {
        let mut batcher = Batcher::new(step.map_or(Layout::Packed, |step| Layout::Rows { step, most: 96 }));
        lengths.iter().enumerate().for_each(|(index, &length)| batcher.push(length, index));
        let batches = std::iter::from_fn(|| batcher.next_batch(30)).collect();
        assert_eq!(batcher.waiting_tokens(), 0);
        batches
    }

    #[test]
    fn the_oldest_window_goes_first_with_its_equals_up_to_the_budget() {
        assert_eq!(batches(Some(1), &[10, 7, 10, 10, 90, 10, 7]), [vec![0, 2, 3], vec![1, 6], vec![4], vec![5]]);
    }

    #[test]
    fn a_step_joins_near_lengths_and_counts_their_padding() {
        assert_eq!(batches(Some(8), &[3, 9, 5, 8, 1]), [vec![0, 2, 3], vec![1], vec![4]]);
    }

    #[test]
    fn packed_windows_go_in_their_order_whatever_their_lengths() {
        assert_eq!(batches(None, &[10, 7, 13, 1, 90, 10, 7]), [vec![0, 1, 2], vec![3], vec![4], vec![5, 6]]);
    }

    #[test]
    fn only_the_bad_items_of_a_failed_batch_fail() {
        let mut run = |items: &[i32]| if items.contains(&0) { Err("zero") } else { Ok(items.to_vec()) };
        assert_eq!(bisect(&[1, 0, 3, 4, 0], &mut run), [Ok(1), Err("zero"), Ok(3), Ok(4), Err("zero")]);
    }
}
