//! The span model, with the heuristic multi-span decoder of Hu et al. (2019).

use std::ops::Range;

use anyhow::Result;
use aspectd_core::review::{Findings, Polarity};
use aspectd_core::text::{Passage, Token};

use super::scorer::{Encoder, stitched};
use crate::manifest::LOGITS;
use crate::model::{Input, Network, Output, Session, Term};
use crate::runtime::{Graphs, Place, Runtime};
use crate::scores::{likeliest, sigmoid, softmax};

// The columns of `Kind::Span.labels()`.
const START: usize = 0;
const END: usize = 1;
const ATTENTION: usize = 2;
const FIRST_POLARITY: usize = 3;

/// In place of the paper's 20 best starts and ends, which would cap the aspects of a long sentence.
const LONGEST_TERM: usize = 32;

pub struct SpanModel(pub Encoder);

impl Network for SpanModel {
    fn input(&self, window: &[Token], _: Option<&str>) -> Input {
        self.0.input(window)
    }

    fn open(&self, runtime: &Runtime, graphs: &Graphs, place: &Place) -> Result<Box<dyn Session>> {
        self.0
            .open(runtime, graphs, place, |scores| scores.rows(LOGITS).iter().map(|row| sigmoid(-row[START])).collect())
    }

    fn decode(&self, passage: &Passage, outputs: &[Output]) -> Findings {
        let (scores, decoding) = (stitched(passage, outputs), self.0.manifest.decoding);
        let terms = best_spans(&passage.tokens, &scores.rows(LOGITS), decoding.threshold);
        Findings::of_aspects(terms.iter().map(|term| term.aspect(passage, decoding)).collect())
    }
}

/// Takes the spans whose start and end scores reach the threshold, the best first, and drops
/// those that overlap a taken one. Each word costs a point, or one term's start would pair up
/// with another's end.
fn best_spans(tokens: &[Token], scores: &[&[f32]], threshold: f32) -> Vec<Term> {
    let mut candidates: Vec<(f32, Range<usize>)> = Vec::new();
    for start in (0..tokens.len()).filter(|&start| tokens[start].can_start_term) {
        let mut words = 0.0;
        for (end, token) in tokens.iter().enumerate().skip(start).take(LONGEST_TERM) {
            words += f32::from(token.can_start_term);
            let score = scores[start][START] + scores[end][END];
            if token.can_end_term && score >= threshold {
                candidates.push((score - words, start..end + 1));
            }
        }
    }
    candidates.sort_by(|one, other| other.0.total_cmp(&one.0));
    let mut taken = vec![false; tokens.len()];
    let mut terms = Vec::new();
    for (_, term) in candidates {
        if taken[term.clone()].contains(&true) {
            continue;
        }
        taken[term.clone()].fill(true);
        let (polarity, probability) = classify(&scores[term.clone()]);
        let weaker_edge = scores[term.start][START].min(scores[term.end - 1][END]);
        terms.push(Term { tokens: term, polarity, probability: sigmoid(weaker_edge) * probability });
    }
    terms.sort_by_key(|term| term.tokens.start);
    terms
}

fn classify(term: &[&[f32]]) -> (Polarity, f32) {
    let weights = softmax(&term.iter().map(|scores| scores[ATTENTION]).collect::<Vec<_>>());
    let pooled = |polarity: Polarity| {
        term.iter().zip(&weights).map(|(scores, weight)| weight * scores[FIRST_POLARITY + polarity as usize]).sum()
    };
    let (best, probability) = likeliest(&Polarity::ALL.map(pooled));
    (Polarity::ALL[best], probability)
}

#[cfg(test)]
mod tests {
    use aspectd_core::review::Polarity::{Negative, Positive};

    use super::*;
    use crate::kinds::testing::{rows, scores, tokens};
    use crate::tags::TAG_COUNT;

    fn terms(edges: &str, scores: &[[f32; TAG_COUNT]], threshold: f32) -> Vec<(usize, usize, Polarity)> {
        let terms = best_spans(&tokens(edges), &rows(scores), threshold);
        terms.iter().map(|term| (term.tokens.start, term.tokens.end, term.polarity)).collect()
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
