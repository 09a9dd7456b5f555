//! Takes part of a file's reviews, to try the settings on.

use super::entry::{Entry, Problem};

#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    /// Only the first so many records are read.
    pub limit: Option<usize>,
    /// So many of those are drawn at random, the same ones on every run.
    pub sample: Option<usize>,
}

type Read = Result<Entry, Problem>;

impl Selection {
    pub fn of(self, entries: impl Iterator<Item = Read> + Send + 'static) -> Box<dyn Iterator<Item = Read> + Send> {
        let mut entries = entries.take(self.limit.unwrap_or(usize::MAX));
        let Some(size) = self.sample else { return Box::new(entries) };
        let (mut random, mut seen, mut drawn) = (fastrand::Rng::with_seed(0), 0, Vec::new());
        let mut is_sorted = false;
        // Problems pass at once, and the sample follows them in the files' order.
        Box::new(std::iter::from_fn(move || {
            while !is_sorted {
                match entries.next() {
                    Some(Ok(entry)) if drawn.len() < size => drawn.push((seen, entry)),
                    Some(Ok(entry)) => drop(drawn.get_mut(random.usize(..=seen)).map(|slot| *slot = (seen, entry))),
                    Some(problem) => return Some(problem),
                    None => {
                        drawn.sort_by_key(|(place, _)| std::cmp::Reverse(*place));
                        is_sorted = true;
                    }
                }
                seen += 1;
            }
            drawn.pop().map(|(_, entry)| Ok(entry))
        }))
    }
}
