//! What a generator reads and writes: `English: …` in, `service positive <sep> food negative` out.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result};
use aspectd_core::review::Polarity;
use aspectd_core::text::{Token, Tokenizer, language};

/// The graphs have room for this many tokens before a window.
const LONGEST_PROMPT: usize = 6;

pub struct Wording {
    pub start: u32,
    pub separator: u32,
    pub end: u32,
    /// In the order of `Polarity::ALL`.
    pub polarities: Vec<Vec<u32>>,
    prompts: HashMap<&'static str, Vec<u32>>,
}

impl Wording {
    pub fn new(tokenizer: &Tokenizer) -> Result<Self> {
        let id = |piece| tokenizer.id(piece).with_context(|| format!("a generator's tokenizer needs {piece}"));
        let ids = |text: &str| -> Result<Vec<u32>> {
            Ok(tokenizer.sentences(text)?.iter().flat_map(|sentence| &sentence.tokens).map(|token| token.id).collect())
        };
        let mut prompts = HashMap::new();
        for (code, name) in isolang::languages().filter_map(|lang| Some((lang.to_639_1()?, lang.to_name()))) {
            let mut prompt = ids(&format!("{name}:"))?;
            prompt.truncate(LONGEST_PROMPT);
            prompts.insert(code, prompt);
        }
        Ok(Self {
            start: id("<pad>")?,
            separator: id("<sep>")?,
            end: id("</s>")?,
            polarities: Polarity::ALL.into_iter().map(|polarity| ids(polarity.name())).collect::<Result<_>>()?,
            prompts,
        })
    }

    /// A window behind the English name of its language, if that is known.
    pub fn prompted(&self, tokens: &[Token], lang: Option<&str>) -> Vec<u32> {
        let prompt = lang.and_then(|lang| self.prompts.get(language::primary(lang))).into_iter().flatten();
        prompt.copied().chain(tokens.iter().map(|token| token.id)).chain([self.end]).collect()
    }

    /// What the model is to write, in at most `room` tokens. A term is spelt with the window's
    /// own tokens, so that constrained decoding can copy it.
    pub fn target(&self, tokens: &[Token], terms: &[(Range<usize>, Polarity)], room: usize) -> Vec<u32> {
        let mut target = Vec::new();
        for (term, polarity) in terms {
            let polarity = &self.polarities[*polarity as usize];
            if target.len() + term.len() + polarity.len() < room {
                target.extend(tokens[term.clone()].iter().map(|token| token.id));
                target.extend(polarity.iter().chain([&self.separator]));
            }
        }
        target.pop();
        target.push(self.end);
        target
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::kinds::testing::tokens;

    /// A token is a byte: `+`, `-` and `=n` are the polarities, `;` separates and `.` ends.
    pub fn wording() -> Wording {
        let polarities = ["+", "-", "=n"].map(|word| word.bytes().map(u32::from).collect()).into();
        Wording { start: 0, separator: b';'.into(), end: b'.'.into(), polarities, prompts: Default::default() }
    }

    #[test]
    fn a_target_holds_the_terms_that_fit() {
        let terms = [(0..2, Polarity::Positive), (2..3, Polarity::Neutral)];
        let target = |room| wording().target(&tokens("ab|c"), &terms, room).into_iter().map(|id| id as u8);
        assert!(target(8).eq(*b"ab+;c=n.") && target(7).eq(*b"ab+.") && target(3).eq(*b"."));
    }
}
