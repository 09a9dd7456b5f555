//! Vectors, and the table that holds those of letter groups and of concepts.

const WIDTH: usize = 96;
pub const BUCKET_BITS: u32 = 18;
/// The logarithm of a scale, then four bits for each value of the first half and of the second.
const ROW_BYTES: usize = 1 + WIDTH / 2;
const CONCEPTS_START: usize = ROW_BYTES << BUCKET_BITS;
/// These were chosen on dev data. The rows of a word that the table knows add up to at least this length.
const SURE_LENGTH: f32 = 0.55;
/// The best guess counts for less than an entry of the dictionary.
const LONGEST_GUESS: f32 = 0.9;

static TABLE: &[u8] = include_bytes!("table.bin");

/// It depends on all that the table was made from.
pub fn end_of_the_table() -> &'static [u8] {
    &TABLE[CONCEPTS_START - 64 * ROW_BYTES..]
}

/// Of length 1 if it is sure, and shorter if not, so that a poor guess is like nothing.
#[derive(Clone, Copy, PartialEq)]
pub struct Vector([f32; WIDTH]);

impl Vector {
    /// Takes each row with its weight.
    pub(super) fn of_rows(rows: impl IntoIterator<Item = (usize, f32)>) -> Self {
        let mut sum = [0.0; WIDTH];
        for (row, weight) in rows {
            let row = &TABLE[row * ROW_BYTES..][..ROW_BYTES];
            let scale = weight * (-f32::from(row[0]) / 16.0).exp2();
            let (first, second) = sum.split_at_mut(WIDTH / 2);
            for ((byte, low), high) in row[1..].iter().zip(first).zip(second) {
                *low += (f32::from(byte & 15) - 7.5) * scale;
                *high += (f32::from(byte >> 4) - 7.5) * scale;
            }
        }
        Self(sum).times(LONGEST_GUESS / Self(sum).length().max(SURE_LENGTH))
    }

    /// The concepts' vectors end the table, with a signed byte for each value.
    pub(super) fn of_concept(index: usize) -> Self {
        let row = &TABLE[CONCEPTS_START + index * WIDTH..][..WIDTH];
        Self::of_all([&Self(std::array::from_fn(|at| f32::from(row[at].cast_signed())))])
    }

    /// What is between them.
    pub(super) fn of_all<'a>(vectors: impl IntoIterator<Item = &'a Self>) -> Self {
        let sum =
            Self(vectors.into_iter().fold([0.0; WIDTH], |sum, next| std::array::from_fn(|at| sum[at] + next.0[at])));
        sum.times(sum.length().max(1e-6).recip())
    }

    /// A guess from two sources.
    pub(super) fn beside(&self, other: &Self) -> Self {
        Self::of_all([self, other]).times(LONGEST_GUESS)
    }

    pub fn is_a_guess(&self) -> bool {
        self.length() < (1.0 + LONGEST_GUESS) / 2.0
    }

    fn times(self, factor: f32) -> Self {
        Self(self.0.map(|value| value * factor))
    }

    fn length(&self) -> f32 {
        self.likeness(self).sqrt()
    }

    /// 1 for the same meaning, about 0.5 for a related one, and about 0 for any other.
    pub fn likeness(&self, other: &Self) -> f32 {
        // Separate sums let the compiler use vector instructions.
        let mut sums = [0.0; 16];
        for (ours, theirs) in self.0.as_chunks::<16>().0.iter().zip(other.0.as_chunks::<16>().0) {
            (0..16).for_each(|lane| sums[lane] += ours[lane] * theirs[lane]);
        }
        sums.iter().sum()
    }
}
