//! What a generator reads and writes: `English: …` in, `service positive <sep> food negative` out.
//!
//! Opinion words follow `<says>`: `soup <says> cold negative <sep> <says> too dear negative`. A span
//! that the window holds twice is told by what follows it: `soup <then> was cold negative`.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result};
use aspectd_core::review::Polarity;
use aspectd_core::text::{Token, Tokenizer, language};

use crate::model::Statement;

/// The graphs have room for this many tokens before a window.
const LONGEST_PROMPT: usize = 6;
/// Places that are still alike after this many tokens are told apart by their order.
const LONGEST_QUOTE: usize = 8;

pub struct Wording {
    pub start: u32,
    pub separator: u32,
    pub end: u32,
    /// Only for a model that writes opinion words.
    pub says: Option<u32>,
    /// Only where the tokenizer has it.
    pub then: Option<u32>,
    /// In the order of `Polarity::ALL`.
    pub polarities: Vec<Vec<u32>>,
    prompts: HashMap<&'static str, Vec<u32>>,
}

impl Wording {
    pub fn new(tokenizer: &Tokenizer, writes_opinions: bool) -> Result<Self> {
        let id = |piece| tokenizer.id(piece).with_context(|| format!("a generator's tokenizer needs {piece}"));
        let ids = |text: &str| -> Result<Vec<u32>> {
            Ok(tokenizer.sentences(text)?.iter().flat_map(|sentence| &sentence.tokens).map(|token| token.id).collect())
        };
        let mut prompts = HashMap::new();
        for (code, name) in isolang::languages().filter_map(|lang| Some((lang.to_639_1()?, lang.to_name()))) {
            let mut prompt = ids(&format!("{name}:"))?;
            prompt.truncate(LONGEST_PROMPT - usize::from(writes_opinions));
            prompts.insert(code, prompt);
        }
        let says = writes_opinions.then(|| id("<says>")).transpose();
        Ok(Self {
            start: id("<pad>")?,
            separator: id("<sep>")?,
            end: id("</s>")?,
            says: says.context("to learn opinion words, train this generator afresh from its encoder")?,
            then: tokenizer.id("<then>"),
            polarities: Polarity::ALL.into_iter().map(|polarity| ids(polarity.name())).collect::<Result<_>>()?,
            prompts,
        })
    }

    /// A window behind the English name of its language, if that is known. Text with no labels for
    /// opinion words is taught without asking for them, so that it does not teach leaving them out.
    pub fn prompted(&self, tokens: &[Token], lang: Option<&str>, asks_for_words: bool) -> Vec<u32> {
        let name = lang.and_then(|lang| self.prompts.get(language::primary(lang))).into_iter().flatten();
        let prompt = self.says.filter(|_| asks_for_words).into_iter().chain(name.copied());
        prompt.chain(tokens.iter().map(|token| token.id)).chain([self.end]).collect()
    }

    /// What the model is to write, in at most `room` tokens.
    pub fn target(&self, tokens: &[Token], statements: &[Statement], room: usize) -> Vec<u32> {
        let (window, mut target): (Vec<_>, _) = (tokens.iter().map(|token| token.id).collect(), Vec::new());
        for statement in statements {
            let mut part: Vec<_> = statement.target.iter().flat_map(|term| self.span(&window, term)).collect();
            for words in &statement.words {
                part.extend(self.says.into_iter().chain(self.span(&window, words)));
            }
            part.extend(self.polarities[statement.polarity as usize].iter().chain([&self.separator]));
            if target.len() + part.len() <= room {
                target.extend(part);
            }
        }
        target.pop();
        target.push(self.end);
        target
    }

    /// It is spelt with the window's own tokens, so that constrained decoding can copy it.
    fn span(&self, window: &[u32], span: &Range<usize>) -> Vec<u32> {
        let is_alone = |end: usize| {
            let wanted = &window[span.start..end];
            window.windows(wanted.len()).filter(|other| *other == wanted).count() == 1
        };
        let mut ids = window[span.clone()].to_vec();
        if let Some(then) = self.then.filter(|_| !is_alone(span.end)) {
            let farthest = window.len().min(span.end + LONGEST_QUOTE);
            let end = (span.end..farthest).find(|&end| is_alone(end)).unwrap_or(farthest);
            ids.extend([then].iter().chain(&window[span.end..end]));
        }
        ids
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::kinds::testing::tokens;

    /// A token is a byte: `+`, `-` and `=n` are the polarities, `:` is says, `>` is then, `;` separates and `.` ends.
    pub fn wording() -> Wording {
        let polarities = ["+", "-", "=n"].map(|word| word.bytes().map(u32::from).collect()).into();
        let [separator, end, says, then] = b";.:>".map(u32::from);
        Wording { start: 0, separator, end, says: Some(says), then: Some(then), polarities, prompts: HashMap::new() }
    }

    pub fn said(target: Option<Range<usize>>, words: &[(usize, usize)], polarity: Polarity) -> Statement {
        Statement { target, words: words.iter().map(|&(start, end)| start..end).collect(), polarity, probability: 1.0 }
    }

    /// A short window with much repetition, and statements about any of its words.
    pub fn labelled(random: &mut fastrand::Rng) -> (Vec<Token>, Vec<Statement>) {
        let words: Vec<_> = (0..random.usize(1..9)).map(|_| random.choice(["a", "a", "b", "+"]).unwrap()).collect();
        let mut places: Vec<_> = (0..words.len()).map(|at| (at, at + 1)).collect();
        random.shuffle(&mut places);
        let mut statements = Vec::new();
        while let Some((start, end)) = places.pop().filter(|_| random.u8(..5) > 0) {
            let polarity = random.choice(Polarity::ALL).unwrap();
            let words = places.split_off(places.len().saturating_sub(random.usize(..3)));
            statements.push(match words.is_empty() && random.bool() {
                true => said(None, &[(start, end)], polarity),
                false => said(Some(start..end), &words, polarity),
            });
        }
        statements.sort_by_key(|statement| statement.subject().start);
        (tokens(&words.join("|")), statements)
    }

    fn target(window: &str, statements: &[Statement], room: usize) -> String {
        wording().target(&tokens(window), statements, room).into_iter().map(|id| char::from(id as u8)).collect()
    }

    #[test]
    fn a_target_holds_the_statements_that_fit() {
        let statements = [said(Some(0..2), &[], Polarity::Positive), said(Some(2..3), &[], Polarity::Neutral)];
        assert_eq!([8, 7, 3].map(|room| target("ab|c", &statements, room)), ["ab+;c=n.", "ab+.", "."]);
    }

    #[test]
    fn words_follow_their_target_and_a_repeated_span_quotes_until_it_is_alone() {
        let statements = [said(Some(3..4), &[(5, 6)], Polarity::Negative), said(None, &[(6, 7)], Polarity::Positive)];
        assert_eq!(target("a|b|c|a|b|d|e", &statements, 99), "a>bd:d-;:e+.");
    }
}
