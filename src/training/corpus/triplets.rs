//! Triplets by word numbers, as ASTE and DMASTE give them: `text####[([0, 1], [3], 'POS'), …]`.

use anyhow::{Context, Result};
use aspectd_core::review::{ByteSpan, Polarity};

use super::{Example, Matching};

type Triplet = (Vec<i64>, Vec<i64>, String);

pub fn is_triplets(line: &str) -> bool {
    line.contains("####[(")
}

pub fn parse(content: &str) -> Result<Vec<Example>> {
    // A set that looks for implicit opinions gives them the target -1.
    let has_implicit = content.contains("([-1]");
    let lines = (1..).zip(content.lines()).filter(|(_, line)| !line.trim().is_empty());
    lines.map(|(number, line)| parse_line(line, has_implicit).with_context(|| format!("line {number}"))).collect()
}

fn parse_line(line: &str, has_implicit: bool) -> Result<Example> {
    let (text, rest) = line.rsplit_once("####[").context("no ####[ between the text and its triplets")?;
    let python = rest.split("####").next().unwrap_or_default();
    let json = format!("[{}", python.replace('(', "[").replace(')', "]").replace('\'', "\""));
    let triplets: Vec<Triplet> =
        serde_json::from_str(&json).context("each triplet must be ([words], [words], 'POS')")?;
    let mut at = 0;
    let place = |word: &str| {
        at += word.len() + 1;
        (!word.is_empty()).then(|| ByteSpan::new(at - 1 - word.len(), at - 1))
    };
    let words: Vec<_> = text.split(' ').filter_map(place).collect();
    let word = |number: &i64| words.get(usize::try_from(*number).ok()?);
    let span = |numbers: &[i64]| match (numbers.first().and_then(word), numbers.last().and_then(word)) {
        (Some(first), Some(last)) if first.start < last.end => Ok(Some(ByteSpan::new(first.start, last.end))),
        _ if numbers.iter().all(|&number| number == -1) => Ok(None),
        _ => Err(anyhow::anyhow!("{numbers:?} are not words of the text, which count from 0")),
    };
    let implicit = has_implicit.then(Vec::new);
    let mut example = Example { text: text.to_owned(), matching: Matching::Words, implicit, ..Example::default() };
    for (target, opinion, spelling) in triplets {
        let polarity = Polarity::parse(&spelling).with_context(|| format!("unknown polarity {spelling:?}"))?;
        example.add_opinion(span(&target)?, span(&opinion)?, polarity);
    }
    Ok(example)
}
