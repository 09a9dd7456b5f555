//! From a span model's scores to aspects: the heuristic multi-span decoder of Hu et al. (2019).

use std::ops::Range;

use super::Scores;
use super::manifest::Decoding;
use crate::review::{Aspect, ByteSpan, Polarity};
use crate::text::Sentence;

pub const LABELS: [&str; 6] = ["start", "end", "attention", "positive", "negative", "neutral"];
const START: usize = 0;
const END: usize = 1;
const ATTENTION: usize = 2;
const FIRST_POLARITY: usize = 3;

/// In place of the paper's 20 best starts and ends, which would cap the aspects of a long sentence.
const LONGEST_TERM: usize = 32;

/// Takes the spans whose start and end scores reach the threshold, the best first, and drops
/// those that overlap a taken one. Each word costs a point, or one term's start would pair up
/// with another's end.
pub fn decode(sentence: &Sentence, scores: &[Scores], decoding: Decoding) -> Vec<Aspect> {
    let tokens = &sentence.tokens;
    let mut candidates: Vec<(f32, Range<usize>)> = Vec::new();
    for start in (0..tokens.len()).filter(|&start| tokens[start].can_start_term) {
        let mut words = 0.0;
        for (end, token) in tokens.iter().enumerate().skip(start).take(LONGEST_TERM) {
            words += f32::from(token.can_start_term);
            let score = scores[start][START] + scores[end][END];
            if token.can_end_term && score >= decoding.threshold {
                candidates.push((score - words, start..end + 1));
            }
        }
    }
    candidates.sort_by(|one, other| other.0.total_cmp(&one.0));
    let mut taken = vec![false; tokens.len()];
    let mut aspects = Vec::new();
    for (_, term) in candidates {
        if taken[term.clone()].contains(&true) {
            continue;
        }
        taken[term.clone()].fill(true);
        let (polarity, probability) = classify(&scores[term.clone()]);
        let weaker_edge = scores[term.start][START].min(scores[term.end - 1][END]);
        aspects.push(Aspect {
            span: ByteSpan::new(tokens[term.start].span.start, tokens[term.end - 1].span.end),
            sentence: sentence.span,
            polarity,
            confidence: decoding.confidence(sigmoid(weaker_edge) * probability),
        });
    }
    aspects.sort_by_key(|aspect| aspect.span);
    aspects
}

fn classify(term: &[Scores]) -> (Polarity, f32) {
    let weights = softmax(&term.iter().map(|scores| scores[ATTENTION]).collect::<Vec<_>>());
    let pooled = |polarity: Polarity| {
        term.iter().zip(&weights).map(|(scores, weight)| weight * scores[FIRST_POLARITY + polarity as usize]).sum()
    };
    let (best, probability) = likeliest(&Polarity::ALL.map(pooled));
    (Polarity::ALL[best], probability)
}

pub(super) fn softmax(scores: &[f32]) -> Vec<f32> {
    let (best, probability) = likeliest(scores);
    scores.iter().map(|score| (score - scores[best]).exp() * probability).collect()
}

/// The first of the highest scores, and its probability.
pub(super) fn likeliest(scores: &[f32]) -> (usize, f32) {
    let best = (0..scores.len()).fold(0, |best, index| if scores[index] > scores[best] { index } else { best });
    (best, 1.0 / scores.iter().map(|score| (score - scores[best]).exp()).sum::<f32>())
}

fn sigmoid(score: f32) -> f32 {
    1.0 / (1.0 + (-score).exp())
}

pub(super) fn no_start_probability(scores: &Scores) -> f32 {
    sigmoid(-scores[START])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::decode::tests::{scores, sentence};
    use crate::review::Polarity::{Negative, Positive};

    fn terms(edges: &str, scores: &[Scores], threshold: f32) -> Vec<(usize, usize, Polarity)> {
        let aspects = decode(&sentence(edges), scores, Decoding { threshold, ..Decoding::default() });
        aspects.iter().map(|aspect| (aspect.span.start, aspect.span.end, aspect.polarity)).collect()
    }

    #[test]
    fn two_terms_are_not_joined_though_their_outer_edges_score_best() {
        let (first, last) = (scores(&[(START, 5.0), (END, 4.0)]), scores(&[(START, 3.5), (END, 5.0)]));
        let between = scores(&[(START, -9.0), (END, -9.0)]);
        assert_eq!(terms("a|b|c", &[first, between, last], 0.0), [(0, 1, Positive), (2, 3, Positive)]);
        assert_eq!(terms("a|b|c", &[first, between, last], 8.7), [(0, 1, Positive)]);
    }

    #[test]
    fn attention_decides_whose_polarity_counts() {
        let first = |attention| scores(&[(START, 5.0), (ATTENTION, attention), (FIRST_POLARITY, 3.0)]);
        let second = scores(&[(END, 5.0), (FIRST_POLARITY + 1, 2.0)]);
        assert_eq!(terms("aa", &[first(0.0), second], 0.0), [(0, 2, Positive)]);
        assert_eq!(terms("aa", &[first(-3.0), second], 0.0), [(0, 2, Negative)]);
    }
}
