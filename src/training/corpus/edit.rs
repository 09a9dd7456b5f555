//! Changes an example's text, and moves its labels along.

use aspectd_core::review::{Aspect, ByteSpan};

use super::Example;

const CLITICS: [&str; 7] = ["n't", "'s", "'m", "'re", "'ve", "'ll", "'d"];

/// A part of the text, and what takes its place.
pub type Edit<'a> = (ByteSpan, &'a str);

impl Example {
    /// The edits are in order, and do not overlap. A label that is cut by one takes in all that
    /// replaces it, and what is inserted at a label's edge stays outside.
    pub fn edited(&self, edits: &[Edit]) -> Self {
        let (mut text, mut copied, mut placed) = (String::new(), 0, Vec::new());
        for &(old, replacement) in edits {
            text += &self.text[copied..old.start];
            placed.push((old, ByteSpan::new(text.len(), text.len() + replacement.len())));
            text += replacement;
            copied = old.end;
        }
        text += &self.text[copied..];
        let start = |at: usize| match placed.iter().rfind(|(old, _)| old.start <= at) {
            Some((old, new)) => at.checked_sub(old.end).map_or(new.start, |past| new.end + past),
            None => at,
        };
        let end = |at: usize| {
            placed.iter().rfind(|(old, _)| old.start < at).map_or(at, |(old, new)| new.end + at.saturating_sub(old.end))
        };
        let span = |span: ByteSpan| ByteSpan::new(start(span.start), end(span.end).max(start(span.start)));
        let labels =
            |labels: &Vec<Aspect>| labels.iter().map(|label| Aspect::label(span(label.span), label.polarity)).collect();
        let opinions = self
            .opinions
            .iter()
            .map(|(&(target, polarity), words)| ((span(target), polarity), words.iter().copied().map(span).collect()));
        Self {
            labels: labels(&self.labels),
            opinions: opinions.collect(),
            implicit: self.implicit.as_ref().map(labels),
            lang: self.lang.clone(),
            matching: self.matching,
            lost_labels: self.lost_labels,
            text,
            ..Self::default()
        }
    }

    /// This text without its final stop, then `between`, then the other.
    pub fn joined(&self, between: &str, other: &Self) -> Self {
        let spans = self.labels.iter().chain(self.implicit.iter().flatten()).map(|label| &label.span);
        let last_label = spans.chain(self.opinions.values().flatten()).map(|span| span.end).max().unwrap_or(0);
        let kept = self.text.trim_end_matches(['.', '!', '。', '！', '।', ' ']).len().max(last_label);
        let mut joined = other.edited(&[(ByteSpan::default(), &[&self.text[..kept], between].concat())]);
        joined.labels.extend(&self.labels);
        joined.opinions.extend(self.opinions.clone());
        joined.implicit =
            self.implicit.as_deref().zip(joined.implicit).map(|(first, second)| [first, &second].concat());
        joined.tidy();
        joined
    }

    /// Undoes the spaces that a tokeniser put around punctuation, as in `it 's good .`
    pub fn detokenised(&self) -> Self {
        let is_added = |at: usize| {
            let (before, after) = (&self.text[..at], &self.text[at + 1..]);
            let next_word = after.split(' ').next().unwrap_or_default();
            let starts_clitic = |rest: &str| {
                ["s", "t", "m", "re", "ve", "ll", "d"].contains(&rest.split(' ').next().unwrap_or_default())
            };
            after.starts_with(['.', ',', '!', '?', ';', ':', ')', '%'])
                || before.ends_with(['(', '$'])
                || CLITICS.contains(&next_word)
                || next_word == "'t"
                || after.strip_prefix("' ").is_some_and(starts_clitic)
                || (before.ends_with(" '") && starts_clitic(after))
        };
        let spaces = self.text.match_indices(' ').map(|(at, _)| at).filter(|&at| is_added(at));
        self.edited(&spaces.map(|at| (ByteSpan::new(at, at + 1), "")).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use aspectd_core::review::Polarity::Negative;

    use super::*;

    fn example(text: &str, target: &str, words: &str) -> Example {
        let span = |part: &str| text.find(part).map(|at| ByteSpan::new(at, at + part.len()));
        let mut example = Example { text: text.to_owned(), ..Example::default() };
        example.add_opinion(span(target), span(words), Negative);
        example
    }

    #[test]
    fn labels_follow_their_words_through_every_change() {
        let tokenised = example("( Well , it ' s the fan ) : does n't spin .", "fan", "does n't spin");
        assert_eq!(tokenised.detokenised(), example("(Well, it's the fan): doesn't spin.", "fan", "doesn't spin"));
        let swapped =
            example("Bad tea", "tea", "Bad").edited(&[(ByteSpan::new(0, 0), "So "), (ByteSpan::new(4, 7), "coffee")]);
        assert_eq!(swapped, example("So Bad coffee", "coffee", "Bad"));
        let joined = example("Bad tea.", "tea", "Bad").joined(", ", &example("fan broke", "fan", "broke"));
        let words: Vec<_> = joined.opinions.values().flatten().map(|span| span.of(&joined.text)).collect();
        assert_eq!((&*joined.text, words), ("Bad tea, fan broke", vec!["Bad", "broke"]));
    }
}
