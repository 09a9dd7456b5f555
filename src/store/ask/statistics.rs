//! Fisher's exact test, and the control of false discoveries.

fn log_of_choices(all: f64, chosen: f64) -> f64 {
    libm::lgamma(all + 1.0) - libm::lgamma(chosen + 1.0) - libm::lgamma(all - chosen + 1.0)
}

/// Each is a number of hits and of reviews. This is the chance of at least so many hits in the
/// first, were all hits spread over the reviews at random.
pub fn chance_of_so_many(first: (u32, u32), second: (u32, u32)) -> f64 {
    let [mut hits, reviews, other_hits, others] = [first.0, first.1, second.0, second.1].map(f64::from);
    let all_hits = hits + other_hits;
    let log =
        log_of_choices(reviews, hits) + log_of_choices(others, other_hits) - log_of_choices(reviews + others, all_hits);
    let (mut term, mut sum) = (1.0, 1.0);
    while hits < all_hits.min(reviews) && term > sum * 1e-9 {
        term *= (reviews - hits) * (all_hits - hits) / ((hits + 1.0) * (others - all_hits + hits + 1.0));
        (sum, hits) = (sum + term, hits + 1.0);
    }
    (log.exp() * sum).min(1.0)
}

/// Benjamini and Hochberg's: the highest chance that counts as a discovery. `tests` may be more than are given.
pub fn highest_discovery(mut chances: Vec<f64>, tests: usize, false_share: f64) -> f64 {
    chances.sort_by(f64::total_cmp);
    let tests = tests.max(chances.len()) as f64;
    let limits = (1..).map(|rank| f64::from(rank) / tests * false_share);
    chances.into_iter().zip(limits).filter(|(chance, limit)| chance <= limit).last().map_or(-1.0, |(_, limit)| limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chances_are_those_of_counting() {
        // Fisher's own cups of tea: 17 of the 70 ways to choose four of eight get three or more right.
        assert!((chance_of_so_many((3, 4), (1, 4)) - 17.0 / 70.0).abs() < 1e-9);
        assert!((chance_of_so_many((4, 4), (0, 4)) - 1.0 / 70.0).abs() < 1e-9);
        assert_eq!(highest_discovery(vec![0.5, 0.02, 0.001], 4, 0.05), 0.025);
        assert_eq!(highest_discovery(vec![0.5, 0.02], 4, 0.05), -1.0);
    }
}
