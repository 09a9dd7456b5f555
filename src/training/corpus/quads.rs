//! Quads with no offsets, as ROAST and ASQP give them: `text####[['term', 'category', 'polarity', 'words'], …]`.

use anyhow::{Context, Result};
use aspectd_core::review::{ByteSpan, Polarity};

use super::example::{Example, Matching, occurrences};

pub fn is_quads(content: &str) -> bool {
    let labelled =
        content.lines().filter_map(|line| Some(strings(line.rsplit_once("####")?.1))).find(|all| !all.is_empty());
    let is_polarity = |spelling: &String| Polarity::parse(spelling).is_some();
    labelled.is_some_and(|all| all.len() % 4 == 0 && all.iter().skip(2).step_by(4).all(is_polarity))
}

pub fn parse(content: &str) -> Result<Vec<Example>> {
    let lines = (1..).zip(content.lines()).filter(|(_, line)| !line.trim().is_empty());
    lines.map(|(number, line)| parse_line(line).with_context(|| format!("line {number}"))).collect()
}

fn parse_line(line: &str) -> Result<Example> {
    let (text, quads) = line.rsplit_once("####").context("no #### between the text and its labels")?;
    let mut example =
        Example { text: text.to_owned(), matching: Matching::Terms, implicit: Some(Vec::new()), ..Example::default() };
    for quad in strings(quads).chunks(4) {
        example.has_conflict |= quad.get(2).is_some_and(|spelling| spelling == "conflict");
        match placed(text, quad) {
            Some((target, words, polarity)) => {
                example.add_opinion(target, words, polarity);
                example.add_category(target.or(words), polarity, Some(&quad[1]));
            }
            None => example.lost_labels += 1,
        }
    }
    Ok(example)
}

/// Of a repeated term and repeated words, the two that lie nearest each other.
fn placed(text: &str, quad: &[String]) -> Option<(Option<ByteSpan>, Option<ByteSpan>, Polarity)> {
    let [term, _category, spelling, words] = quad else { return None };
    let places = |part: &str| match part.trim() {
        "NULL" => vec![None],
        part => occurrences(text, part).into_iter().take(20).map(Some).collect(),
    };
    let (targets, words) = (places(term), places(words));
    let pairs = targets.iter().flat_map(|&target| words.iter().map(move |&words| (target, words)));
    let (target, words) =
        pairs.min_by_key(|&(target, words)| target.zip(words).map(|(a, b)| a.start.abs_diff(b.start)))?;
    Some((target, words, Polarity::parse(spelling)?))
}

/// The string literals of a Python list, in order.
fn strings(list: &str) -> Vec<String> {
    let (mut found, mut characters) = (Vec::new(), list.chars());
    while let Some(quote) = characters.find(|character| matches!(character, '\'' | '"')) {
        let mut literal = String::new();
        while let Some(character) = characters.next().filter(|&character| character != quote) {
            literal.extend(if character == '\\' { characters.next() } else { Some(character) });
        }
        found.push(literal);
    }
    found
}
