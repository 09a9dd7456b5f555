//! Reads what a generator wrote with no constraint, and finds its terms in the window.

use aspectd_core::review::Polarity;
use aspectd_core::text::Token;

use super::placing::{self, Place, Role};
use super::wording::Wording;
use crate::model::Output;

/// `output` holds each id with its probability. `spell` gives a token's letters.
pub fn read(wording: &Wording, tokens: &[Token], output: &[(u32, f32)], spell: impl Fn(u32) -> String) -> Output {
    let mut written = Output { ids: output.iter().map(|&(id, _)| id).collect(), ..Output::default() };
    if written.ids == [wording.end] {
        return written;
    }
    let letters: Vec<String> = tokens.iter().map(|token| spell(token.id)).collect();
    let places = |role: Role, ids: &[u32]| -> Vec<Place> {
        let parts: Vec<_> = ids.splitn(2, |&id| Some(id) == wording.then).collect();
        let spelt: Vec<String> = parts.iter().map(|ids| ids.iter().map(|&id| spell(id)).collect()).collect();
        let unmarked = parts.concat();
        let place = |start: usize| {
            let end = end_of(&spelt[0], start, &letters).filter(|&end| end > start)?;
            let quoted_to = spelt.get(1).map(|quote| end_of(quote, end, &letters));
            let mut place = Place::new(start..end, quoted_to.flatten(), tokens);
            // A misquoted or misspelt span is still kept, where no place fits better.
            place.doubts += 2 * usize::from(quoted_to == Some(None));
            place.doubts +=
                usize::from(!tokens[start..].iter().map(|token| &token.id).take(unmarked.len()).eq(&unmarked));
            (role.can_start(&tokens[start]) && role.can_end(&tokens[end - 1])).then_some(place)
        };
        (0..tokens.len()).filter_map(place).collect()
    };
    let is_break = |id: u32| id == wording.separator || id == wording.end;
    for part in output.split_inclusive(|&(id, _)| is_break(id)) {
        let ids: Vec<u32> = part.iter().map(|&(id, _)| id).collect();
        let body = ids.split_last().filter(|(last, _)| is_break(**last)).map(|(_, body)| body);
        let parsed = Polarity::ALL.into_iter().zip(&wording.polarities).find_map(|(polarity, word)| {
            let mut spans = body?.strip_suffix(&word[..])?.split(|&id| Some(id) == wording.says);
            let target = spans.next().filter(|target| !target.is_empty()).map(|ids| (Role::Target, ids));
            let spans: Vec<_> = target.into_iter().chain(spans.map(|ids| (Role::Words, ids))).collect();
            (!spans.is_empty() && spans.iter().all(|(_, ids)| !ids.is_empty())).then_some((spans, polarity))
        });
        let Some((spans, polarity)) = parsed else {
            written.discards.malformed += 1;
            continue;
        };
        let (count, probability) = (spans.len(), part.iter().map(|step| step.1).product());
        let spans = spans.into_iter().map(|(role, ids)| (role, places(role, ids))).collect();
        let statement = placing::statement(&written.statements, spans, polarity, probability);
        let placed = statement.as_ref().map_or(count - 1, |said| said.target.iter().chain(&said.words).count());
        written.discards.absent += (count - placed) as u64;
        written.statements.extend(statement);
    }
    written
}

/// Where `wanted` ends, if the letters spell it from `start`.
fn end_of(wanted: &str, start: usize, letters: &[String]) -> Option<usize> {
    let (mut rest, mut end) = (wanted, start);
    while !rest.is_empty() {
        rest = rest.strip_prefix(letters.get(end)?)?;
        end += 1;
    }
    Some(end)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::kinds::generator::wording::tests::{labelled, wording};
    use crate::kinds::testing::tokens;
    use aspectd_core::review::Polarity::{Negative, Positive};

    fn outcome(output: &str) -> (Vec<(Range<usize>, Polarity)>, u64, u64) {
        let output: Vec<_> = output.bytes().map(|byte| (byte.into(), 1.0)).collect();
        let written = read(&wording(), &tokens("ab|c|ab"), &output, |id| char::from(id as u8).to_string());
        (
            written.statements.into_iter().map(|said| (said.subject(), said.polarity)).collect(),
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
        assert_eq!(outcome("c:+;:-;ab>x:y-;:x+."), (vec![(0..2, Negative)], 2, 2));
    }

    #[test]
    fn what_is_taught_is_read_back_at_the_right_occurrences() {
        let (wording, mut random) = (wording(), fastrand::Rng::with_seed(7));
        for _ in 0..2000 {
            let (tokens, statements) = labelled(&mut random);
            let output: Vec<_> =
                wording.target(&tokens, &statements, usize::MAX).into_iter().map(|id| (id, 1.0)).collect();
            let written = read(&wording, &tokens, &output, |id| char::from(id as u8).to_string());
            assert_eq!((written.statements, written.discards), (statements, Default::default()));
        }
    }
}
