//! Cuts a hashtag into its words. `scripts/generate` makes the list of words from `models/corpus`.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::rewrite::Rewrite;

const LONGEST_TAG_BYTES: usize = 60;
const FEWEST_USES: usize = 5;
/// A shorter word must be among so many of the commonest, or any tag would fall into pieces.
const SHORT_WORDS: (usize, usize) = (4, 600);

/// The commonest first.
static RANKS: LazyLock<HashMap<&str, usize>> = LazyLock::new(|| include_str!("words.txt").lines().zip(0..).collect());

pub(super) fn is_word(word: &str) -> bool {
    RANKS.contains_key(&*word.to_lowercase())
}

/// The tags that end a line are clauses of their own. One within a sentence is part of it.
pub fn rewrites(text: &str) -> Vec<Rewrite> {
    let (mut found, mut clauses_from) = (Vec::new(), text.len());
    for (mark, _) in text.rmatch_indices('#') {
        let tag =
            text[mark + 1..].split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or("");
        let word = text[..mark].chars().rev().take(LONGEST_TAG_BYTES).take_while(|letter| !letter.is_whitespace());
        let starts_word = word.last().is_none_or(|first| first == '#');
        if !starts_word || !tag.starts_with(char::is_alphabetic) || tag.len() > LONGEST_TAG_BYTES {
            continue;
        }
        let start = mark + 1;
        let gap = text[start + tag.len()..clauses_from].chars().find(|&next| next == '\n' || next.is_alphanumeric());
        let is_clause = gap.is_none_or(|next| next == '\n');
        clauses_from = if is_clause { mark } else { clauses_from };
        found.push(Rewrite::new(mark..start, if is_clause { "\n" } else { " " }));
        found.extend(tag.match_indices('_').map(|(at, _)| Rewrite::new(start + at..start + at + 1, " ")));
        found.extend(cuts(tag).into_iter().map(|at| Rewrite::new(start + at..start + at, " ")));
    }
    found
}

fn cuts(tag: &str) -> Vec<usize> {
    let is_hump = |&at: &usize| tag[..at].ends_with(char::is_lowercase) && tag[at..].starts_with(char::is_uppercase);
    let humps: Vec<_> = tag.char_indices().map(|(at, _)| at).filter(is_hump).collect();
    let lower = tag.to_lowercase();
    if !humps.is_empty() || lower.len() != tag.len() || is_word(tag) {
        return humps;
    }
    // By Zipf's law a word's chance falls with its rank. For each end, the likeliest words before it.
    let mut best: Vec<Option<(f64, Vec<usize>)>> = vec![Some((0.0, Vec::new()))];
    for end in 1..=lower.len() {
        let through = |start: usize| {
            let (&rank, (cost, cuts)) = (RANKS.get(lower.get(start..end)?)?, best[start].as_ref()?);
            let is_usable = tag.is_char_boundary(start) && (end - start >= SHORT_WORDS.0 || rank < SHORT_WORDS.1);
            is_usable.then(|| (cost + (10.0 * (rank + 10) as f64).ln(), [&cuts[..], &[start]].concat()))
        };
        best.push((0..end).filter_map(through).min_by(|a, b| a.0.total_cmp(&b.0)));
    }
    best.pop().flatten().map(|(_, cuts)| cuts[1..].to_vec()).unwrap_or_default()
}

/// The words of these texts that are written in Latin letters, one a line.
pub fn word_list<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut uses = HashMap::<String, usize>::new();
    for word in texts.into_iter().flat_map(|text| text.split(|letter: char| !letter.is_alphabetic())) {
        if word.chars().count() > 1 && word.chars().all(|letter| letter < '\u{250}') {
            *uses.entry(word.to_lowercase()).or_default() += 1;
        }
    }
    let mut words: Vec<_> = uses.into_iter().filter(|&(_, uses)| uses >= FEWEST_USES).collect();
    words.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    words.into_iter().map(|(word, _)| word + "\n").collect()
}
