//! Writes a data set as the trainer reads it: a line of token ids and tags for each window.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use aspectd_core::checksum;
use aspectd_core::review::{Aspect, ByteSpan, Polarity};
use aspectd_core::text::language;
use aspectd_core::text::{Token, Tokenizer};
use aspectd_inference::kinds::generator::Wording;
use aspectd_inference::model::Statement;
use aspectd_inference::{Kind, tags};
use serde_json::json;

use super::data::DataSet;
use super::recipe::Recipe;
use crate::corpus::Example;

/// The tag that the trainer's loss skips.
const NO_TAG: i64 = -100;

/// The file is named by its content, and so is all that is made from it.
pub fn write(set: &DataSet, name: &str, tokenizer: &Tokenizer, recipe: &Recipe, folder: &Path) -> Result<PathBuf> {
    let wording = (recipe.kind == Kind::Generator).then(|| Wording::new(tokenizer, recipe.opinions)).transpose()?;
    let has_words = set.examples.iter().any(Example::has_opinion_words);
    let (mut lines, mut tokens) = (String::new(), 0);
    for example in set.examples.iter().filter(|example| !set.is_labelled || example.lost_labels == 0) {
        let mut review = example.review();
        let prompt = wording.as_ref().map(|wording| (wording, language::of(&mut review)));
        let with_words =
            recipe.opinions && if example.labels.is_empty() { has_words } else { example.has_opinion_words() };
        for passage in recipe.windowing().passages(tokenizer, &example.text)? {
            let tags = tags::encode(&passage.tokens, example.labels.iter().map(|label| (label.span, label.polarity)));
            let opinions = (recipe.opinions && set.is_labelled && wording.is_none())
                .then(|| opinion_tags(example, &passage.tokens));
            for window in passage.windows {
                let (read, tags) = (&passage.tokens[window.reads.clone()], &tags[window.reads.clone()]);
                tokens += read.len();
                let mut line = match prompt {
                    Some((wording, lang)) => json!({
                        "ids": wording.prompted(read, Some(lang), with_words),
                        "target": wording.target(read, &statements(example, read, tags, with_words), recipe.window_tokens),
                    }),
                    None => {
                        json!({"ids": tokenizer.framed(read), "tags": set.is_labelled.then(|| framed(tags.iter().map(|&tag| tag as i64), NO_TAG))})
                    }
                };
                if let Some(opinions) = &opinions {
                    let [targets, links] = link_bits(example, read);
                    line["opinions"] = json!([
                        framed(opinions[window.reads].iter().copied(), NO_TAG),
                        framed(targets, 0),
                        framed(links, NO_TAG)
                    ]);
                }
                lines += &line.to_string();
                lines.push('\n');
            }
        }
    }
    ensure!(tokens > 0, "data.{name} has no text");
    tracing::info!(data = name, windows = lines.lines().count(), tokens, "tokenised");
    let file = folder.join(format!("{name}-{}.jsonl", &checksum(&lines)[..12]));
    fs::write(&file, lines)?;
    Ok(file)
}

fn framed(values: impl IntoIterator<Item = i64>, at_either_end: i64) -> Vec<i64> {
    [at_either_end].into_iter().chain(values).chain([at_either_end]).collect()
}

/// What a generator is to write of one window, in the order of the text.
fn statements(example: &Example, window: &[Token], tags: &[usize], with_words: bool) -> Vec<Statement> {
    let placed = |spans: Vec<(ByteSpan, Polarity)>| tags::terms(&tags::encode(window, spans));
    let said = |target, words, polarity| Statement { target, words, polarity, probability: 1.0 };
    let mut statements = Vec::new();
    for (target, polarity) in tags::terms(tags) {
        let span = ByteSpan::new(window[target.start].span.start, window[target.end - 1].span.end);
        let label = example.labels.iter().find(|label| label.polarity == polarity && label.span.overlaps(span));
        let words = label.filter(|_| with_words).and_then(|label| example.opinions_of(label)).unwrap_or_default();
        let words = placed(words.iter().map(|&span| (span, polarity)).collect());
        statements.push(said(Some(target), words.into_iter().map(|(words, _)| words).collect(), polarity));
    }
    let implicit = example.implicit.iter().flatten().filter(|_| with_words).map(|label| (label.span, label.polarity));
    statements
        .extend(placed(implicit.collect()).into_iter().map(|(words, polarity)| said(None, vec![words], polarity)));
    statements.sort_by_key(|statement| statement.subject().start);
    statements
}

fn all_words(example: &Example) -> impl Iterator<Item = (ByteSpan, Polarity)> {
    let linked =
        example.opinions.iter().flat_map(|(&(_, polarity), words)| words.iter().map(move |&span| (span, polarity)));
    linked.chain(example.implicit.iter().flatten().map(|label| (label.span, label.polarity)))
}

/// Where some opinions may be unlabelled, only the labelled ones and the tokens beside them are taught.
fn opinion_tags(example: &Example, tokens: &[Token]) -> Vec<i64> {
    let (tags, is_whole) = (tags::encode(tokens, all_words(example)), example.has_all_opinions());
    let is_known = |at: usize| {
        is_whole || tags[at.saturating_sub(1)..tags.len().min(at + 2)].iter().any(|&tag| tag != tags::OUTSIDE)
    };
    (0..tags.len()).map(|at| if is_known(at) { tags[at] as i64 } else { NO_TAG }).collect()
}

/// Each target of the window has a bit. The first list holds it for the target's tokens, and the
/// second holds, for an opinion's tokens, the bits of its targets: none if it is implicit.
fn link_bits(example: &Example, window: &[Token]) -> [Vec<i64>; 2] {
    let covers = |span: ByteSpan, token: &Token| !token.span.is_empty() && span.overlaps(token.span);
    let in_window = example.labels.iter().filter(|label| window.iter().any(|token| covers(label.span, token)));
    let targets: Vec<_> = in_window.zip(0..63).map(|(label, place)| (label, 1 << place)).collect();
    let bits =
        |holds: &dyn Fn(&Aspect) -> bool| targets.iter().filter(|(label, _)| holds(label)).map(|(_, bit)| bit).sum();
    let link = |token: &Token| match all_words(example).any(|(span, _)| covers(span, token)) {
        true => bits(&|label| example.opinions_of(label).unwrap_or_default().iter().any(|&span| covers(span, token))),
        false => NO_TAG,
    };
    [window.iter().map(|token| bits(&|label| covers(label.span, token))).collect(), window.iter().map(link).collect()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opinions_point_at_their_targets_and_what_is_not_labelled_is_not_taught() {
        let token = |at| Token { span: ByteSpan::new(at, at + 1), ..Token::default() };
        let (tokens, x): (Vec<_>, _) = ((0..7).map(token).collect(), NO_TAG);
        let aspects = r#""text": "abcdefg", "aspects": [
            {"term": "a", "polarity": "positive", "opinions": [{"term": "c"}]},
            {"term": "b", "polarity": "positive", "opinions": [{"term": "c"}]}]"#;
        let partly = crate::corpus::parse_line(&format!("{{{aspects}}}")).unwrap();
        assert_eq!(opinion_tags(&partly, &tokens), [x, 0, 4, 0, x, x, x]);
        let wholly = format!(r#"{{{aspects}, "implicit": [{{"term": "f", "polarity": "negative"}}]}}"#);
        let wholly = crate::corpus::parse_line(&wholly).unwrap();
        assert_eq!(opinion_tags(&wholly, &tokens), [0, 0, 4, 0, 0, 8, 0]);
        let wordless = Example { has_wordless_opinion: true, ..wholly.clone() };
        assert_eq!(opinion_tags(&wordless, &tokens), [x, 0, 4, 0, 0, 8, 0]);
        assert_eq!(link_bits(&wholly, &tokens), [[1, 2, 0, 0, 0, 0, 0], [x, x, 3, x, x, 0, x]]);

        let tags = tags::encode(&tokens, wholly.labels.iter().map(|label| (label.span, label.polarity)));
        let starts = |with_words| -> Vec<(Option<usize>, Vec<usize>)> {
            let of = |said: Statement| (said.target.map(|it| it.start), said.words.iter().map(|it| it.start).collect());
            statements(&wholly, &tokens, &tags, with_words).into_iter().map(of).collect()
        };
        assert_eq!(starts(true), [(Some(0), vec![2]), (Some(1), vec![2]), (None, vec![5])]);
        assert_eq!(starts(false), [(Some(0), vec![]), (Some(1), vec![])]);
    }
}
