//! Decides which waiting windows run together.

use std::collections::{BTreeMap, VecDeque};

/// Groups windows by length. The oldest window always goes next, so none starves, and a batch
/// takes only what is already waiting: batches are small when idle and full under load.
pub struct Batcher<T> {
    /// Lengths are rounded up to a multiple of this. At 1 there is no padding.
    length_step: usize,
    batch_tokens: usize,
    by_length: BTreeMap<usize, VecDeque<(u64, T)>>,
    arrivals: u64,
    waiting_tokens: usize,
}

impl<T> Batcher<T> {
    pub fn new(length_step: usize, batch_tokens: usize) -> Self {
        Self { length_step, batch_tokens, by_length: BTreeMap::new(), arrivals: 0, waiting_tokens: 0 }
    }

    pub fn waiting_tokens(&self) -> usize {
        self.waiting_tokens
    }

    pub fn push(&mut self, length: usize, window: T) {
        let length = length.max(1).next_multiple_of(self.length_step);
        self.by_length.entry(length).or_default().push_back((self.arrivals, window));
        self.arrivals += 1;
        self.waiting_tokens += length;
    }

    pub fn next_batch(&mut self) -> Option<Vec<T>> {
        let waiting = self.by_length.iter_mut().filter(|(_, queue)| !queue.is_empty());
        let (&length, queue) = waiting.min_by_key(|(_, queue)| queue[0].0)?;
        let count = (self.batch_tokens / length).clamp(1, queue.len());
        self.waiting_tokens -= count * length;
        Some(queue.drain(..count).map(|(_, window)| window).collect())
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

    fn batches(length_step: usize, lengths: &[usize]) -> Vec<Vec<usize>> {
        let mut batcher = Batcher::new(length_step, 30);
        lengths.iter().enumerate().for_each(|(index, &length)| batcher.push(length, index));
        let batches = std::iter::from_fn(|| batcher.next_batch()).collect();
        assert_eq!(batcher.waiting_tokens(), 0);
        batches
    }

    #[test]
    fn the_oldest_window_goes_first_with_its_equals_up_to_the_budget() {
        assert_eq!(batches(1, &[10, 7, 10, 10, 90, 10, 7]), [vec![0, 2, 3], vec![1, 6], vec![4], vec![5]]);
    }

    #[test]
    fn a_step_joins_near_lengths_and_counts_their_padding() {
        assert_eq!(batches(8, &[3, 9, 5, 8, 1]), [vec![0, 2, 3], vec![1], vec![4]]);
    }

    #[test]
    fn only_the_bad_items_of_a_failed_batch_fail() {
        let mut run = |items: &[i32]| if items.contains(&0) { Err("zero") } else { Ok(items.to_vec()) };
        assert_eq!(bisect(&[1, 0, 3, 4, 0], &mut run), [Ok(1), Err("zero"), Ok(3), Ok(4), Err("zero")]);
    }
}
