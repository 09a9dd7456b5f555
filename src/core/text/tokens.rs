//! Tokenises sentences, and ties each token to its place in the original text.

use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use tokenizers::Model;

use super::clean::Cleaned;
use super::sentences::sentences;
use super::unigram::{Unigram, Vocabulary};
use crate::review::ByteSpan;

#[derive(Clone, Copy, Debug, Default)]
pub struct Token {
    pub id: u32,
    /// In the original text. Empty for a piece that only marks the start of a word.
    pub span: ByteSpan,
    pub can_start_term: bool,
    pub can_end_term: bool,
    /// Unlike a term, an opinion may be a score or an emoji.
    pub can_start_opinion: bool,
    pub can_end_opinion: bool,
    /// Stands between two sentences that are read together, and is part of no span.
    pub is_break: bool,
}

#[derive(Clone, Debug)]
pub struct Sentence {
    /// In the original text.
    pub span: ByteSpan,
    pub tokens: Vec<Token>,
}

pub struct Tokenizer {
    cutter: Cutter,
    opening: Option<u32>,
    closing: u32,
    unknown: u32,
    control: Vec<u32>,
}

enum Cutter {
    /// XLM-R and T5, with the tokens that were added to the model's.
    Unigram(Unigram, Vec<Added>),
    Library(Box<tokenizers::Tokenizer>),
}

#[derive(Deserialize)]
struct UnigramFile {
    model: Vocabulary,
    #[serde(default)]
    added_tokens: Vec<Added>,
}

#[derive(Deserialize)]
struct Added {
    id: u32,
    content: String,
}

impl Cutter {
    fn from_json(json: &[u8]) -> tokenizers::Result<Self> {
        if let Ok(UnigramFile { model, added_tokens }) = serde_json::from_slice(json)
            && model.is_plain()
        {
            return Ok(Self::Unigram(Unigram::new(model), added_tokens));
        }
        let mut library = tokenizers::Tokenizer::from_bytes(json)?;
        library.with_padding(None).with_truncation(None)?;
        Ok(Self::Library(library.into()))
    }

    fn id(&self, piece: &str) -> Option<u32> {
        match self {
            Self::Unigram(model, added) => {
                model.id(piece).or_else(|| Some(added.iter().find(|added| added.content == piece)?.id))
            }
            Self::Library(library) => library.token_to_id(piece),
        }
    }
}

impl Tokenizer {
    /// Reads a Hugging Face `tokenizer.json` of the XLM-R, BERT or T5 family.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let cutter = Cutter::from_json(json).map_err(|error| anyhow!("unreadable tokenizer: {error}"))?;
        let id = |names: [&str; 2]| {
            names
                .iter()
                .find_map(|name| cutter.id(name))
                .with_context(|| format!("the tokenizer has no {}", names.join(" or ")))
        };
        let mut control: Vec<_> = match &cutter {
            Cutter::Unigram(_, added) => added.iter().filter_map(|added| cutter.id(&added.content)).collect(),
            Cutter::Library(library) => library.get_added_tokens_decoder().into_keys().collect(),
        };
        control.extend(["<sep>", "<says>", "<then>"].into_iter().filter_map(|mark| cutter.id(mark)));
        Ok(Self {
            opening: id(["<s>", "[CLS]"]).ok(),
            closing: id(["</s>", "[SEP]"])?,
            unknown: id(["<unk>", "[UNK]"])?,
            control,
            cutter,
        })
    }

    pub fn vocabulary_size(&self) -> usize {
        match &self.cutter {
            Cutter::Unigram(model, _) => model.size(),
            Cutter::Library(library) => library.get_model().get_vocab_size(),
        }
    }

    pub fn id(&self, piece: &str) -> Option<u32> {
        self.cutter.id(piece)
    }

    pub fn piece(&self, id: u32) -> Option<String> {
        match &self.cutter {
            Cutter::Unigram(model, added) => {
                let added = || added.iter().find(|added| added.id == id).map(|added| &*added.content);
                model.piece(id).or_else(added).map(str::to_owned)
            }
            Cutter::Library(library) => library.id_to_token(id),
        }
    }

    pub fn sentences(&self, text: &str) -> Result<Vec<Sentence>> {
        let cleaned = Cleaned::new(text);
        let mut spans = sentences(&cleaned.text);
        // One character can clean to several with a full stop among them, as `㏂` does.
        spans.dedup_by(|next, previous| {
            let is_one_grapheme = cleaned.original(*previous).overlaps(cleaned.original(*next))
                || !cleaned.is_grapheme_edge(previous.end);
            if is_one_grapheme {
                previous.end = next.end;
            }
            is_one_grapheme
        });
        spans
            .into_iter()
            .map(|span| {
                let pieces =
                    self.pieces(span.of(&cleaned.text)).map_err(|_| anyhow!("the tokenizer failed on this text"))?;
                let place = |(id, Range { start, end })| {
                    self.token(&cleaned, id, ByteSpan::new(span.start + start, span.start + end))
                };
                Ok(Sentence { span: cleaned.original(span), tokens: pieces.into_iter().map(place).collect() })
            })
            .collect()
    }

    /// The ids of one window, between the two control tokens that the model expects.
    pub fn framed(&self, tokens: &[Token]) -> Vec<u32> {
        self.opening.into_iter().chain(tokens.iter().map(|token| token.id)).chain([self.closing]).collect()
    }

    /// The token that follows a sentence which ends at this byte, when another is read with it.
    pub(super) fn sentence_break(&self, at: usize) -> Token {
        Token { id: self.closing, span: ByteSpan::new(at, at), is_break: true, ..Token::default() }
    }

    fn pieces(&self, sentence: &str) -> tokenizers::Result<Vec<(u32, Range<usize>)>> {
        let model = match &self.cutter {
            Cutter::Unigram(model, _) => model,
            Cutter::Library(library) => {
                let encoding = library.encode(sentence, false)?;
                let places = encoding.get_offsets().iter().map(|&(start, end)| start..end);
                return Ok(encoding.get_ids().iter().copied().zip(places).collect());
            }
        };
        // Cleaning has done the normaliser's work.
        let (mut pieces, mut cuts, mut marked) = (Vec::new(), Vec::new(), String::from('▁'));
        let (mark, mut word_start) = (marked.len(), 0);
        for word in sentence.split([' ', '\n']) {
            marked.replace_range(mark.., word);
            let (first, place) = (pieces.len(), |offset: usize| word_start + offset.saturating_sub(mark));
            model.cut(&marked, &mut cuts, &mut pieces);
            pieces[first..].iter_mut().for_each(|(_, bytes)| *bytes = place(bytes.start)..place(bytes.end));
            word_start += word.len() + 1;
        }
        Ok(pieces)
    }

    fn token(&self, cleaned: &Cleaned, id: u32, span: ByteSpan) -> Token {
        let piece = span.of(&cleaned.text);
        let is_wordlike =
            piece.contains(|c: char| c.is_alphanumeric() || unicode_normalization::char::is_combining_mark(c));
        Token {
            // A reviewer who types `</s>` has written text, not a control token.
            id: if self.control.contains(&id) { self.unknown } else { id },
            span: cleaned.original(span),
            can_start_term: is_wordlike && cleaned.is_term_edge(span.start),
            can_end_term: (is_wordlike || piece.ends_with(['+', '%', ')', '"', '»', '”']))
                && cleaned.is_term_edge(span.end),
            can_start_opinion: !span.is_empty() && cleaned.is_term_edge(span.start),
            can_end_opinion: !span.is_empty() && cleaned.is_term_edge(span.end),
            is_break: false,
        }
    }
}
