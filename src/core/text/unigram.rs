//! SentencePiece's unigram model: a word's likeliest cut into pieces. It gives what the `tokenizers`
//! library gives, several times as fast, because it allocates nothing and its trie is one list.

use std::ops::Range;

use serde::Deserialize;

/// What a character that is no piece scores below the least likely piece.
const UNKNOWN_PENALTY: f64 = 10.0;
const NO_PIECE: u32 = u32::MAX;

/// As in a `tokenizer.json`.
#[derive(Deserialize)]
pub struct Vocabulary {
    unk_id: u32,
    vocab: Vec<(Box<str>, f64)>,
    #[serde(default)]
    byte_fallback: bool,
}

impl Vocabulary {
    /// Any other is left to the library.
    pub fn is_plain(&self) -> bool {
        !self.byte_fallback && (self.unk_id as usize) < self.vocab.len()
    }
}

pub struct Unigram {
    pieces: Vec<Box<str>>,
    scores: Vec<f64>,
    unknown: (u32, f64),
    /// The root comes first. A node's children lie together, in the order of their bytes.
    nodes: Vec<Node>,
    /// The byte that leads to each node. They lie apart, so that a search reads one cache line.
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Node {
    children: u8,
    first_child: u32,
    piece: u32,
}

const LEAF: Node = Node { children: 0, first_child: 0, piece: NO_PIECE };

/// The best cut of a word up to some byte.
#[derive(Clone, Copy)]
pub struct Cut {
    score: f64,
    last_piece: u32,
    last_start: usize,
}

impl Unigram {
    pub fn new(Vocabulary { unk_id, vocab, .. }: Vocabulary) -> Self {
        let (pieces, scores): (Vec<_>, Vec<_>) = vocab.into_iter().unzip();
        let mut sorted: Vec<_> = pieces.iter().map(|piece| piece.as_bytes()).zip(0..).collect();
        sorted.sort_unstable();
        let mut nodes = vec![LEAF];
        let mut bytes = vec![0];
        // Each is a node, its depth, and the pieces that start with it.
        let mut open = vec![(0, 0, &sorted[..])];
        while let Some((node, depth, below)) = open.pop() {
            let (ended, longer) = below.split_at(below.partition_point(|(piece, _)| piece.len() == depth));
            (nodes[node].piece, nodes[node].first_child) =
                (ended.last().map_or(NO_PIECE, |it| it.1), nodes.len() as u32);
            // UTF-8 uses fewer than 256 bytes.
            for child in longer.chunk_by(|a, b| a.0[depth] == b.0[depth]) {
                nodes[node].children += 1;
                open.push((nodes.len(), depth + 1, child));
                nodes.push(LEAF);
                bytes.push(child[0].0[depth]);
            }
        }
        let unknown = (unk_id, scores.iter().copied().fold(f64::INFINITY, f64::min) - UNKNOWN_PENALTY);
        Self { pieces, scores, unknown, nodes, bytes }
    }

    pub fn size(&self) -> usize {
        self.pieces.len()
    }

    pub fn piece(&self, id: u32) -> Option<&str> {
        self.pieces.get(id as usize).map(AsRef::as_ref)
    }

    pub fn id(&self, piece: &str) -> Option<u32> {
        let node = piece.bytes().try_fold(self.nodes[0], |node, byte| self.child(node, byte))?;
        (node.piece != NO_PIECE).then_some(node.piece)
    }

    fn child(&self, node: Node, byte: u8) -> Option<Node> {
        let first = node.first_child as usize;
        memchr::memchr(byte, &self.bytes[first..][..node.children.into()]).map(|at| self.nodes[first + at])
    }

    /// Adds the word's pieces to `found`, each with its bytes. Unknown characters in a row are one piece.
    pub fn cut(&self, word: &str, best: &mut Vec<Cut>, found: &mut Vec<(u32, Range<usize>)>) {
        best.clear();
        best.resize(word.len() + 1, Cut { score: f64::NEG_INFINITY, last_piece: self.unknown.0, last_start: 0 });
        best[0].score = 0.0;
        for (start, character) in word.char_indices() {
            let (before, next) = (best[start].score, start + character.len_utf8());
            let mut offer = |end: usize, (piece, score): (u32, f64)| {
                if score + before > best[end].score {
                    best[end] = Cut { score: score + before, last_piece: piece, last_start: start };
                }
            };
            let (mut node, mut is_known) = (self.nodes[0], false);
            for (end, &byte) in (start + 1..).zip(&word.as_bytes()[start..]) {
                let Some(child) = self.child(node, byte) else { break };
                node = child;
                if node.piece != NO_PIECE {
                    offer(end, (node.piece, self.scores[node.piece as usize]));
                    is_known |= end == next;
                }
            }
            if !is_known {
                offer(next, self.unknown);
            }
        }
        let (first, mut end) = (found.len(), word.len());
        while end > 0 {
            let Cut { last_piece, last_start, .. } = best[end];
            match found[first..].last_mut() {
                Some((later, bytes)) if [*later, last_piece] == [self.unknown.0; 2] => bytes.start = last_start,
                _ => found.push((last_piece, last_start..end)),
            }
            end = last_start;
        }
        found[first..].reverse();
    }
}

#[cfg(test)]
mod tests {
    use tokenizers::Model;

    use super::*;

    #[test]
    fn every_word_is_cut_as_the_library_cuts_it() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let word = |random: &mut fastrand::Rng, most: usize| {
                String::from_iter(
                    (0..random.usize(1..=most)).map(|_| ['▁', 'a', 'b', 'é', '猫', '🙂'][random.usize(..6)]),
                )
            };
            // Whole scores make ties.
            let mut vocab: Vec<_> =
                (0..random.usize(1..80)).map(|_| (word(&mut random, 3), -f64::from(random.u8(1..9)))).collect();
            vocab.insert(0, ("<unk>".to_owned(), 0.0));
            let library = tokenizers::models::unigram::Unigram::from(vocab.clone(), Some(0), false).unwrap();
            let vocab = vocab.into_iter().map(|(piece, score)| (piece.into(), score)).collect();
            let (own, mut best) = (Unigram::new(Vocabulary { unk_id: 0, vocab, byte_fallback: false }), Vec::new());
            for _ in 0..200 {
                let (word, mut found) = (word(&mut random, 12), Vec::new());
                own.cut(&word, &mut best, &mut found);
                let expected =
                    library.tokenize(&word).unwrap().into_iter().map(|it| (it.id, it.offsets.0..it.offsets.1));
                assert_eq!(found, Vec::from_iter(expected), "seed {seed}: {word}");
                assert_eq!(own.id(&word), library.token_to_id(&word));
            }
        }
    }
}
