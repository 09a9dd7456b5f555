//! Which tokens a generator may write next, so that all it writes is grammatical and copied.
//!
//! A written token can often be read in several ways: as either of two equal words, or as the
//! word "positive" of the review or of the grammar. All readings are followed until one closes.

use std::ops::Range;

use aspectd_core::review::Polarity;
use aspectd_core::text::Token;

use super::wording::Wording;
use crate::model::Term;

#[derive(Clone)]
enum Reading {
    Term(Range<usize>),
    /// With how many of the polarity's tokens are written.
    Polarity(Range<usize>, Polarity, usize),
}

enum Move {
    Read(Reading),
    Close(Range<usize>, Polarity),
    Stop,
}

pub struct Constrained<'a> {
    wording: &'a Wording,
    tokens: &'a [Token],
    /// None between terms.
    readings: Vec<Reading>,
    probability: f32,
    pub terms: Vec<Term>,
}

impl<'a> Constrained<'a> {
    pub fn new(wording: &'a Wording, tokens: &'a [Token]) -> Self {
        Self { wording, tokens, readings: Vec::new(), probability: 1.0, terms: Vec::new() }
    }

    /// Never empty.
    pub fn candidates(&self) -> Vec<u32> {
        let mut ids: Vec<_> = self.moves().into_iter().map(|(id, _)| id).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// Says whether there is more to write.
    pub fn write(&mut self, id: u32, probability: f32) -> bool {
        self.probability *= probability;
        let (mut readings, mut closed) = (Vec::new(), Vec::new());
        for (_, chosen) in self.moves().into_iter().filter(|(allowed, _)| *allowed == id) {
            match chosen {
                Move::Read(reading) => readings.push(reading),
                Move::Close(term, polarity) => closed.push((term, polarity)),
                Move::Stop => {}
            }
        }
        self.readings = readings;
        if closed.is_empty() {
            return !self.readings.is_empty();
        }
        // A term with no free place left is dropped here. Forbidding it would force a wrong one.
        let probability = std::mem::replace(&mut self.probability, 1.0);
        let placed = closed.into_iter().filter_map(|closed| Some((Term::rank(&self.terms, &closed.0)?, closed)));
        let best = placed.min_by_key(|(rank, _)| *rank);
        self.terms.extend(best.map(|(_, (tokens, polarity))| Term { tokens, polarity, probability }));
        id == self.wording.separator
    }

    fn moves(&self) -> Vec<(u32, Move)> {
        let Wording { separator, end, polarities, .. } = self.wording;
        let mut moves = Vec::new();
        if self.readings.is_empty() {
            moves.push((*end, Move::Stop));
            let starts = (0..self.tokens.len()).filter(|&at| self.tokens[at].can_start_term && self.can_end_from(at));
            moves.extend(starts.map(|at| (self.tokens[at].id, Move::Read(Reading::Term(at..at + 1)))));
        }
        for reading in self.readings.iter().cloned() {
            match reading {
                Reading::Term(term) => {
                    if self.can_end_from(term.end) {
                        moves.push((self.tokens[term.end].id, Move::Read(Reading::Term(term.start..term.end + 1))));
                    }
                    for (polarity, ids) in Polarity::ALL.into_iter().zip(polarities) {
                        let first = ids.first().filter(|_| self.tokens[term.end - 1].can_end_term);
                        moves.extend(first.map(|&id| (id, Move::Read(Reading::Polarity(term.clone(), polarity, 1)))));
                    }
                }
                Reading::Polarity(term, polarity, written) => match polarities[polarity as usize].get(written) {
                    Some(&id) => moves.push((id, Move::Read(Reading::Polarity(term, polarity, written + 1)))),
                    None => moves.extend([separator, end].map(|&id| (id, Move::Close(term.clone(), polarity)))),
                },
            }
        }
        moves
    }

    fn can_end_from(&self, at: usize) -> bool {
        self.tokens[at..].iter().any(|token| token.can_end_term)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::generator::wording::tests::wording;
    use crate::kinds::testing::tokens;
    use aspectd_core::review::Polarity::{Negative, Neutral, Positive};

    fn written(text: &str, output: &str) -> Vec<(Range<usize>, Polarity)> {
        let (wording, tokens) = (wording(), tokens(text));
        let mut decoder = Constrained::new(&wording, &tokens);
        for (index, id) in output.bytes().map(u32::from).enumerate() {
            assert!(decoder.candidates().contains(&id), "{output} at {index}");
            assert_eq!(decoder.write(id, 1.0), index + 1 < output.len(), "{output} at {index}");
        }
        decoder.terms.into_iter().map(|term| (term.tokens, term.polarity)).collect()
    }

    #[test]
    fn a_repeated_term_takes_its_occurrences_in_order() {
        assert_eq!(written("ab|c|ab", "ab+;ab-."), [(0..2, Positive), (3..5, Negative)]);
        assert_eq!(written("ab|c|ab", "c+;ab-."), [(2..3, Positive), (3..5, Negative)]);
        assert_eq!(written("ab|c", "ab+;ab-;c-."), [(0..2, Positive), (2..3, Negative)]);
    }

    #[test]
    fn a_term_may_hold_a_polarity_word_and_a_polarity_may_be_several_tokens() {
        assert_eq!(written("a|+|b", "a+b-."), [(0..3, Negative)]);
        assert_eq!(written("a|+|b", "a+;b=n."), [(0..1, Positive), (2..3, Neutral)]);
        assert_eq!(written("a", "."), []);
    }

    #[test]
    fn whatever_is_chosen_ends_in_whole_words_that_do_not_overlap() {
        let (wording, mut random, mut found) = (wording(), fastrand::Rng::with_seed(5), 0);
        for _ in 0..500 {
            let text: String =
                (0..random.usize(..14)).map(|_| char::from(random.choice(*b"ab+=||").unwrap())).collect();
            let tokens = tokens(&text);
            let mut decoder = Constrained::new(&wording, &tokens);
            while decoder.write(random.choice(decoder.candidates()).unwrap(), 1.0) {}
            decoder.terms.sort_by_key(|term| term.tokens.start);
            assert!(decoder.terms.is_sorted_by(|one, next| one.tokens.end <= next.tokens.start));
            for Term { tokens: term, .. } in &decoder.terms {
                assert!(tokens[term.start].can_start_term && tokens[term.end - 1].can_end_term);
            }
            found += decoder.terms.len();
        }
        assert!(found > 200);
    }
}
