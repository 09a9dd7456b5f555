//! Which tokens a generator may write next, so that all it writes is grammatical and copied.
//!
//! A written token can often be read in several ways: as either of two equal words, or as the
//! word "positive" of the review or of the grammar. All readings are followed until one closes.

use std::ops::Range;

use aspectd_core::review::Polarity;
use aspectd_core::text::Token;

use super::placing::{self, Place, Role, Spans};
use super::wording::Wording;
use crate::model::Statement;

#[derive(Clone)]
enum Reading {
    Span(Range<usize>),
    /// With the end of what has been quoted after the span.
    Quote(Range<usize>, usize),
    /// With how many of the polarity's tokens are written.
    Polarity(Place, Polarity, usize),
}

enum Move {
    Read(Reading),
    /// Opinion words come next, after the span that ends here, if any.
    Say(Option<Place>),
    Close(Place, Polarity),
    Stop,
}

pub struct Constrained<'a> {
    wording: &'a Wording,
    tokens: &'a [Token],
    /// Of the statement that is being written: its finished spans, and the role of the next.
    spans: Spans,
    role: Role,
    /// None before a span's first token.
    readings: Vec<Reading>,
    probability: f32,
    pub statements: Vec<Statement>,
}

impl<'a> Constrained<'a> {
    pub fn new(wording: &'a Wording, tokens: &'a [Token]) -> Self {
        let (spans, readings, statements) = Default::default();
        Self { wording, tokens, spans, role: Role::Target, readings, probability: 1.0, statements }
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
        let (mut readings, mut places, mut closed) = (Vec::new(), Vec::new(), None);
        for (_, chosen) in self.moves().into_iter().filter(|(allowed, _)| *allowed == id) {
            match chosen {
                Move::Read(reading) => readings.push(reading),
                Move::Say(place) => places.extend(place),
                Move::Close(place, polarity) => {
                    places.push(place);
                    closed = Some(polarity);
                }
                Move::Stop => {}
            }
        }
        self.readings = readings;
        if !places.is_empty() {
            self.spans.push((self.role, places));
        }
        if Some(id) == self.wording.says {
            self.role = Role::Words;
            return true;
        }
        let Some(polarity) = closed else { return !self.readings.is_empty() };
        // A term with no free place left is dropped here. Forbidding it would force a wrong one.
        let (spans, probability) = (std::mem::take(&mut self.spans), std::mem::replace(&mut self.probability, 1.0));
        self.statements.extend(placing::statement(&self.statements, spans, polarity, probability));
        self.role = Role::Target;
        id == self.wording.separator
    }

    fn moves(&self) -> Vec<(u32, Move)> {
        let Wording { separator, end, then, polarities, .. } = self.wording;
        let says = self.wording.says.filter(|_| self.starts(Role::Words).next().is_some());
        let read = |at: usize, reading| (self.tokens[at].id, Move::Read(reading));
        let after = |place: Place| {
            let firsts = Polarity::ALL.into_iter().zip(polarities).filter_map(|(polarity, ids)| {
                Some((*ids.first()?, Move::Read(Reading::Polarity(place.clone(), polarity, 1))))
            });
            firsts.chain(says.map(|id| (id, Move::Say(Some(place.clone()))))).collect::<Vec<_>>()
        };
        let mut moves = Vec::new();
        if self.readings.is_empty() {
            moves.extend(self.starts(self.role).map(|at| read(at, Reading::Span(at..at + 1))));
            if self.role == Role::Target {
                moves.extend([(*end, Move::Stop)].into_iter().chain(says.map(|id| (id, Move::Say(None)))));
            }
        }
        for reading in self.readings.iter().cloned() {
            match reading {
                Reading::Span(span) => {
                    if self.can_end_from(self.role, span.end) {
                        moves.push(read(span.end, Reading::Span(span.start..span.end + 1)));
                    }
                    if self.role.can_end(&self.tokens[span.end - 1]) {
                        moves.extend(then.map(|id| (id, Move::Read(Reading::Quote(span.clone(), span.end)))));
                        moves.extend(after(Place::new(span, None, self.tokens)));
                    }
                }
                Reading::Quote(span, next) => {
                    moves
                        .extend((next < self.tokens.len()).then(|| read(next, Reading::Quote(span.clone(), next + 1))));
                    moves.extend(after(Place::new(span, Some(next), self.tokens)));
                }
                Reading::Polarity(place, polarity, written) => match polarities[polarity as usize].get(written) {
                    Some(&id) => moves.push((id, Move::Read(Reading::Polarity(place, polarity, written + 1)))),
                    None => moves.extend([separator, end].map(|&id| (id, Move::Close(place.clone(), polarity)))),
                },
            }
        }
        moves
    }

    fn starts(&self, role: Role) -> impl Iterator<Item = usize> {
        (0..self.tokens.len()).filter(move |&at| role.can_start(&self.tokens[at]) && self.can_end_from(role, at))
    }

    fn can_end_from(&self, role: Role, at: usize) -> bool {
        self.tokens[at..].iter().any(|token| role.can_end(token))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::generator::wording::tests::{labelled, wording};
    use crate::kinds::testing::tokens;
    use aspectd_core::review::Polarity::{Negative, Neutral, Positive};

    fn written(text: &str, output: &str) -> Vec<(Range<usize>, Polarity)> {
        let (wording, tokens) = (wording(), tokens(text));
        let mut decoder = Constrained::new(&wording, &tokens);
        for (index, id) in output.bytes().map(u32::from).enumerate() {
            assert!(decoder.candidates().contains(&id), "{output} at {index}");
            assert_eq!(decoder.write(id, 1.0), index + 1 < output.len(), "{output} at {index}");
        }
        decoder.statements.into_iter().map(|said| (said.subject(), said.polarity)).collect()
    }

    #[test]
    fn a_repeated_term_takes_its_occurrences_in_order() {
        assert_eq!(written("ab|c|ab", "ab+;ab-."), [(0..2, Positive), (3..5, Negative)]);
        assert_eq!(written("ab|c|ab", "c+;ab-."), [(2..3, Positive), (3..5, Negative)]);
        assert_eq!(written("ab|c", "ab+;ab-;c-."), [(0..2, Positive), (2..3, Negative)]);
    }

    #[test]
    fn an_implicit_opinion_takes_no_targets_place() {
        assert_eq!(written("a|b|c", ":abc-;b-."), [(0..3, Negative), (1..2, Negative)]);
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
            let mut targets: Vec<_> = decoder.statements.iter().filter_map(|said| said.target.clone()).collect();
            targets.sort_by_key(|target| target.start);
            assert!(targets.is_sorted_by(|one, next| one.end <= next.start));
            for span in decoder.statements.iter().flat_map(|said| said.target.iter().chain(&said.words)) {
                assert!(tokens[span.start].can_start_term && tokens[span.end - 1].can_end_term);
            }
            found += targets.len();
        }
        assert!(found > 200);
    }

    #[test]
    fn what_is_taught_is_allowed_and_is_read_back_at_the_right_occurrences() {
        let (wording, mut random) = (wording(), fastrand::Rng::with_seed(7));
        for _ in 0..2000 {
            let (tokens, statements) = labelled(&mut random);
            let mut decoder = Constrained::new(&wording, &tokens);
            for id in wording.target(&tokens, &statements, usize::MAX) {
                assert!(decoder.candidates().contains(&id));
                decoder.write(id, 1.0);
            }
            assert_eq!(decoder.statements, statements);
        }
    }
}
