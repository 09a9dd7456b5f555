//! Reads what a generator wrote with no constraint, and finds its terms in the window.

use std::ops::Range;

use aspectd_core::review::Polarity;
use aspectd_core::text::Token;

use super::wording::Wording;
use crate::model::{Output, Term};

/// `output` holds each id with its probability. `spell` gives a token's letters.
pub fn read(wording: &Wording, tokens: &[Token], output: &[(u32, f32)], spell: impl Fn(u32) -> String) -> Output {
    let mut written = Output { ids: output.iter().map(|&(id, _)| id).collect(), ..Output::default() };
    if written.ids == [wording.end] {
        return written;
    }
    let letters: Vec<String> = tokens.iter().map(|token| spell(token.id)).collect();
    let is_break = |id: u32| id == wording.separator || id == wording.end;
    for part in output.split_inclusive(|&(id, _)| is_break(id)) {
        let ids: Vec<u32> = part.iter().map(|&(id, _)| id).collect();
        let body = ids.split_last().filter(|(last, _)| is_break(**last)).map(|(_, body)| body);
        let parsed = Polarity::ALL.into_iter().zip(&wording.polarities).find_map(|(polarity, word)| {
            Some((body?.strip_suffix(&word[..]).filter(|term| !term.is_empty())?, polarity))
        });
        let Some((term, polarity)) = parsed else {
            written.discards.malformed += 1;
            continue;
        };
        let term: String = term.iter().map(|&id| spell(id)).collect();
        let places = (0..tokens.len()).filter_map(|start| place_from(start, &term, tokens, &letters));
        match places
            .filter_map(|place| Some((Term::rank(&written.terms, &place)?, place)))
            .min_by_key(|(rank, _)| *rank)
        {
            Some((_, tokens)) => {
                written.terms.push(Term { tokens, polarity, probability: part.iter().map(|step| step.1).product() });
            }
            None => written.discards.absent += 1,
        }
    }
    written
}

fn place_from(start: usize, term: &str, tokens: &[Token], letters: &[String]) -> Option<Range<usize>> {
    let mut rest = tokens[start].can_start_term.then_some(term)?;
    for end in start..tokens.len() {
        rest = rest.strip_prefix(&letters[end])?;
        if rest.is_empty() {
            return tokens[end].can_end_term.then_some(start..end + 1);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::generator::wording::tests::wording;
    use crate::kinds::testing::tokens;
    use aspectd_core::review::Polarity::{Negative, Positive};

    fn outcome(output: &str) -> (Vec<(Range<usize>, Polarity)>, u64, u64) {
        let output: Vec<_> = output.bytes().map(|byte| (byte.into(), 1.0)).collect();
        let written = read(&wording(), &tokens("ab|c|ab"), &output, |id| char::from(id as u8).to_string());
        (
            written.terms.into_iter().map(|term| (term.tokens, term.polarity)).collect(),
            written.discards.malformed,
            written.discards.absent,
        )
    }

    #[test]
    fn terms_get_their_places_and_the_rest_is_counted() {
        assert_eq!(outcome("."), (vec![], 0, 0));
        assert_eq!(outcome("ab+;ab-;ab+."), (vec![(0..2, Positive), (3..5, Negative)], 0, 1));
        assert_eq!(outcome("x+;a+;c-."), (vec![(2..3, Negative)], 0, 2));
        assert_eq!(outcome("ab;+;c-;ab+"), (vec![(2..3, Negative)], 3, 0));
    }
}
