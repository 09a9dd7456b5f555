//! Finds opinion words, ties them to their targets, and lets them vote on those targets' polarities.

use std::ops::Range;

use aspectd_core::review::{Findings, Link, Polarity};
use aspectd_core::text::Passage;

use super::viterbi::{self, Allowed};
use crate::decoding::Decoding;
use crate::manifest::{LINKS, LOGITS, OPINIONS};
use crate::model::Term;
use crate::scores::{Scores, likeliest, sigmoid, softmax};
use crate::tags::OUTSIDE;

/// In tokens. No window holds two that are further apart, and it keeps a long sentence linear.
const FARTHEST_TARGET: usize = 96;

/// The logarithm of the chance of each of `Polarity::ALL`.
type Leaning = [f32; 3];

pub fn findings(passage: &Passage, mut targets: Vec<Term>, scores: &Scores, decoding: Decoding) -> Findings {
    let (tags, links, settings) = (scores.rows(OPINIONS), scores.rows(LINKS), decoding.opinions.unwrap_or_default());
    let (mut found, mut votes) = (Findings::default(), vec![Vec::new(); targets.len()]);
    for opinion in viterbi::terms(&outside_targets(passage, &targets), &tags, settings.outside_bias) {
        let (own, leaning) = (targets_of(&opinion.tokens, &targets, &links), leaning(&tags[opinion.tokens.clone()]));
        if own.is_empty() {
            let probability = presence(&tags[opinion.tokens.clone()]) * leaning[opinion.polarity as usize].exp();
            found.implicit.push(Term { probability, ..opinion.clone() }.aspect(passage, decoding.of_implicit()));
        }
        own.into_iter().for_each(|target| votes[target].push((passage.span(&opinion.tokens), leaning)));
    }
    let target_tags = scores.rows(LOGITS);
    for (target, votes) in targets.iter_mut().zip(votes) {
        let own = leaning(&target_tags[target.tokens.clone()]);
        let share = settings.vote / votes.len().max(1) as f32;
        let total =
            std::array::from_fn::<_, 3, _>(|at| own[at] + share * votes.iter().map(|(_, vote)| vote[at]).sum::<f32>());
        let (best, certainty) = likeliest(&total);
        target.probability = (target.probability / own[target.polarity as usize].exp()).min(1.0) * certainty;
        target.polarity = Polarity::ALL[best];
        let aspect = target.aspect(passage, decoding);
        found.links.extend(votes.into_iter().map(|(words, _)| Link { target: aspect.span, words }));
        found.aspects.push(aspect);
    }
    found
}

fn outside_targets(passage: &Passage, targets: &[Term]) -> Vec<Allowed> {
    let tokens = passage.tokens.iter();
    let mut allowed: Vec<_> = tokens
        .map(|token| Allowed { first: token.can_start_opinion, inner: !token.is_break, last: token.can_end_opinion })
        .collect();
    targets.iter().for_each(|target| allowed[target.tokens.clone()].fill(Allowed::default()));
    allowed
}

/// Every target that the opinion is more likely about than not. Failing that, the likeliest one,
/// unless having none is likelier still.
fn targets_of(opinion: &Range<usize>, targets: &[Term], links: &[&[f32]]) -> Vec<usize> {
    let mean = |tokens: &Range<usize>| {
        let column = |at: usize| links[tokens.clone()].iter().map(|row| row[at]).sum::<f32>() / tokens.len() as f32;
        (0..links[0].len()).map(column).collect::<Vec<_>>()
    };
    let (own, width) = (mean(opinion), links[0].len() / 2);
    let first = targets.partition_point(|target| target.tokens.end + FARTHEST_TARGET < opinion.start);
    let near = (first..targets.len()).take_while(|&at| targets[at].tokens.start < opinion.end + FARTHEST_TARGET);
    let chance =
        |at: usize| sigmoid(own[..width].iter().zip(&mean(&targets[at].tokens)[width..]).map(|(a, b)| a * b).sum());
    let chances: Vec<_> = near.map(|at| (at, chance(at))).collect();
    let best = chances.iter().map(|&(_, chance)| chance).fold(0.0, f32::max);
    let least = if best > sigmoid(own[2 * width]) { best.min(0.5) } else { 0.5 };
    chances.into_iter().filter(|&(_, chance)| chance >= least).map(|(at, _)| at).collect()
}

/// Which way a span leans, given that it is one.
fn leaning(rows: &[&[f32]]) -> Leaning {
    let mut sums = [f32::MIN_POSITIVE; 3];
    for row in rows {
        let chances = softmax(&row[OUTSIDE + 1..]);
        sums.iter_mut()
            .zip(chances.chunks(chances.len() / 3))
            .for_each(|(sum, places)| *sum += places.iter().sum::<f32>());
    }
    sums.map(|sum| (sum / rows.len() as f32).max(1e-4).ln())
}

/// The chance that there is an opinion here, wherever its edges are.
fn presence(rows: &[&[f32]]) -> f32 {
    rows.iter().map(|row| 1.0 - softmax(row)[OUTSIDE]).fold(0.0, f32::max)
}

#[cfg(test)]
mod tests {
    use aspectd_core::review::ByteSpan;
    use aspectd_core::review::Polarity::{Negative, Positive};

    use super::*;
    use crate::kinds::testing::{scores, tokens};
    use crate::scores::Table;
    use crate::tags::{Place, tag};

    const NOTHING: (Option<Polarity>, f32) = (None, 9.0);
    /// A polarity and its score as a target, the same as an opinion, and the row of links.
    type Word = ((Option<Polarity>, f32), (Option<Polarity>, f32), [f32; 3]);

    fn decode(words: &[Word]) -> Findings {
        let row = |(polarity, score): (Option<Polarity>, f32)| {
            scores(&[(polarity.map_or(OUTSIDE, |it| tag(Place::Single, it)), score)])
        };
        let table = |name: &str, width, values: Vec<f32>| Table { name: name.into(), width, values };
        let scores = Scores(vec![
            table(LOGITS, 13, words.iter().flat_map(|word| row(word.0)).collect()),
            table(OPINIONS, 13, words.iter().flat_map(|word| row(word.1)).collect()),
            table(LINKS, 3, words.iter().flat_map(|word| word.2).collect()),
        ]);
        let tokens = tokens(&"a|".repeat(words.len()));
        let targets = viterbi::terms(&viterbi::in_targets(&tokens), &scores.rows(LOGITS), 0.0);
        findings(
            &Passage { tokens, windows: Vec::new(), sentences: vec![ByteSpan::new(0, 9)] },
            targets,
            &scores,
            Decoding::default(),
        )
    }

    fn links(found: &Findings) -> Vec<(usize, usize)> {
        found.links.iter().map(|link| (link.target.start, link.words.start)).collect()
    }

    #[test]
    fn each_target_takes_the_polarity_of_its_own_words() {
        let target = |side| ((Some(Positive), 2.0), NOTHING, [0.0, side, 0.0]);
        let opinion = |polarity, side| (NOTHING, (Some(polarity), 9.0), [side, 0.0, -5.0]);
        let found = decode(&[target(2.0), opinion(Positive, 2.0), target(-2.0), opinion(Negative, -2.0)]);
        assert_eq!(found.aspects.iter().map(|aspect| aspect.polarity).collect::<Vec<_>>(), [Positive, Negative]);
        assert_eq!(links(&found), [(0, 1), (2, 3)]);
    }

    #[test]
    fn an_opinion_has_several_targets_or_its_likeliest_or_none() {
        let with = |link: f32, alone: f32| {
            let target = |side| ((Some(Negative), 9.0), NOTHING, [0.0, side, 0.0]);
            let found = decode(&[target(1.0), target(2.0), (NOTHING, (Some(Negative), 9.0), [link, 0.0, alone])]);
            (links(&found), found.implicit.len())
        };
        assert_eq!(with(1.0, -5.0), (vec![(0, 2), (1, 2)], 0));
        assert_eq!(with(-1.0, -5.0), (vec![(0, 2)], 0));
        assert_eq!(with(-1.0, 0.0), (vec![], 1));
    }

    #[test]
    fn a_target_is_never_an_opinion_too() {
        let found = decode(&[((Some(Negative), 9.0), (Some(Negative), 9.0), [1.0; 3])]);
        assert_eq!((found.aspects.len(), found.links.len(), found.implicit.len()), (1, 0, 0));
    }
}
