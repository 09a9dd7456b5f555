//! Cleans a text for the model, and remembers where each byte came from.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_script::{Script, UnicodeScript};
use unicode_segmentation::UnicodeSegmentation;

use super::asides::asides;
use super::markup::leading_markup;
use super::rewrite::Rewrite;
use super::{forms, garbled, hashtags};
use crate::review::ByteSpan;

/// NFKC text without markup or invisible characters. Its only blanks are single spaces and
/// single newlines, and it neither starts nor ends with one.
#[derive(Debug, Default)]
pub struct Cleaned {
    pub text: String,
    /// For each byte of `text`, the grapheme or entity of the original that gave it.
    origins: Vec<ByteSpan>,
}

impl Cleaned {
    pub fn new(original: &str) -> Self {
        let mut cleaned = Self::default();
        let (mut markup_end, mut rewrites) = (0, rewrites(original).into_iter().peekable());
        for (start, grapheme) in original.grapheme_indices(true) {
            let end = start + grapheme.len();
            while let Some(Rewrite { range, text }) = rewrites.next_if(|rewrite| rewrite.range.start <= start) {
                if range.start == start && start >= markup_end {
                    cleaned.push_normalised(&text, ByteSpan::new(start, range.end));
                }
                markup_end = markup_end.max(range.end);
            }
            if start < markup_end {
                continue;
            }
            if let Some((length, meaning)) = leading_markup(&original[start..]) {
                markup_end = start + length;
                cleaned.push_normalised(&meaning, ByteSpan::new(start, markup_end));
            } else {
                cleaned.push_normalised(grapheme, ByteSpan::new(start, end));
            }
        }
        cleaned.pop_blank();
        cleaned.without_shouting()
    }

    /// Where a span of the cleaned text lies in the original.
    pub fn original(&self, span: ByteSpan) -> ByteSpan {
        let start = self.origins[span.start].start;
        ByteSpan::new(start, if span.is_empty() { start } else { self.origins[span.end - 1].end })
    }

    /// Whether a term may begin or end at this byte: never inside a grapheme, and inside a word
    /// only in scripts that join words or attach clitics and particles.
    pub fn is_term_edge(&self, at: usize) -> bool {
        let (Some(before), Some(after)) = (self.text[..at].chars().next_back(), self.text[at..].chars().next()) else {
            return true;
        };
        self.origins[at - 1] != self.origins[at] && !(is_in_spaced_word(before) && is_in_spaced_word(after))
    }

    pub fn is_grapheme_edge(&self, at: usize) -> bool {
        at == 0 || self.origins.get(at) != self.origins.get(at - 1)
    }

    fn push_normalised(&mut self, text: &str, origin: ByteSpan) {
        if text.is_ascii() {
            text.chars().for_each(|character| self.push_visible(character, origin));
        } else {
            text.nfkc().for_each(|character| self.push_visible(character, origin));
        }
    }

    fn push_visible(&mut self, character: char, origin: ByteSpan) {
        match character {
            '\n' | '\r' | '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}' | '•' | '‣' | '◦' | '▪' | '●' =>
            {
                self.pop_blank();
                self.push_blank('\n', origin);
            }
            // XLM-R was trained with the Persian half space as a space, and `▁` is its own.
            '\u{200c}' | '▁' => self.push_blank(' ', origin),
            _ if character.is_whitespace() => self.push_blank(' ', origin),
            _ if is_invisible(character) || is_vowel_sign(character) => {}
            _ if self.would_stretch(character) => {
                let last = self.text.len() - character.len_utf8();
                self.origins[last..].iter_mut().for_each(|kept| kept.end = origin.end);
            }
            _ => self.push(character, origin),
        }
    }

    /// A third equal letter in a row only draws the word out, as in `goooood`. `www` starts an address.
    fn would_stretch(&self, character: char) -> bool {
        let is_letter = (character.is_lowercase() || character.is_uppercase()) && character != 'w';
        is_letter && self.text.chars().rev().take(2).eq([character; 2])
    }

    fn push_blank(&mut self, blank: char, origin: ByteSpan) {
        if !self.text.is_empty() && !self.text.ends_with([' ', '\n']) {
            self.push(blank, origin);
        }
    }

    fn pop_blank(&mut self) {
        if self.text.ends_with([' ', '\n']) {
            self.text.pop();
            self.origins.pop();
        }
    }

    fn push(&mut self, character: char, origin: ByteSpan) {
        self.text.push(character);
        self.origins.resize(self.text.len(), origin);
    }

    /// Capitals break into pieces that a model has seldom seen, so shouted words are lowered.
    /// A short one on its own is more likely an acronym, and stays.
    fn without_shouting(self) -> Self {
        let words: Vec<&str> = self.text.split_inclusive([' ', '\n']).collect();
        let capitals: Vec<usize> =
            words
                .iter()
                .map(|word| {
                    if word.contains(char::is_lowercase) {
                        0
                    } else {
                        word.chars().filter(|c| c.is_uppercase()).count()
                    }
                })
                .collect();
        let is_shouted = |index: usize| {
            let beside = capitals.get(index + 1).max(capitals.get(index.wrapping_sub(1)));
            capitals[index] >= 5 || (capitals[index] >= 2 && beside >= Some(&2))
        };
        if !(0..words.len()).any(is_shouted) {
            return self;
        }
        let mut lowered = Self::default();
        let mut at = 0;
        for (index, word) in words.iter().enumerate() {
            for character in word.chars() {
                // Only `İ` lowers to two characters, and the second is a needless dot.
                let lower = character.to_lowercase().next().filter(|_| is_shouted(index));
                lowered.push(lower.unwrap_or(character), self.origins[at]);
                at += character.len_utf8();
            }
        }
        lowered
    }
}

/// In the order of their starts. Of two that overlap, the first holds.
fn rewrites(text: &str) -> Vec<Rewrite> {
    let finders = [forms::rewrites, garbled::escapes, garbled::misread_characters, hashtags::rewrites];
    let dropped = asides(text).map(|aside| Rewrite::new(aside, ""));
    let mut found: Vec<_> = dropped.chain(finders.into_iter().flat_map(|find| find(text))).collect();
    found.sort_by_key(|rewrite| rewrite.range.start);
    found
}

fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}

/// Arabic and Hebrew are mostly written without these, and so is a model's vocabulary.
fn is_vowel_sign(character: char) -> bool {
    matches!(character, '\u{640}' | '\u{64b}'..='\u{652}' | '\u{670}' | '\u{5b0}'..='\u{5bd}' | '\u{5c1}' | '\u{5c2}')
}

fn is_in_spaced_word(character: char) -> bool {
    use Script::{Arabic, Han, Hangul, Hebrew, Hiragana, Katakana, Khmer, Lao, Myanmar, Thai, Tibetan};
    /// None of those scripts comes earlier, and looking one up is slow.
    const FIRST_OF_HEBREW: char = '\u{590}';
    if character.is_ascii() {
        return character.is_ascii_alphanumeric();
    }
    (character.is_alphanumeric() || is_combining_mark(character))
        && character != 'ー'
        && (character < FIRST_OF_HEBREW
            || !matches!(
                character.script(),
                Han | Hiragana | Katakana | Thai | Lao | Khmer | Myanmar | Tibetan | Hangul | Arabic | Hebrew
            ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn original_of<'a>(text: &'a str, cleaned_part: &str) -> &'a str {
        let cleaned = Cleaned::new(text);
        let start =
            cleaned.text.find(cleaned_part).unwrap_or_else(|| panic!("{cleaned_part:?} is not in {:?}", cleaned.text));
        cleaned.original(ByteSpan::new(start, start + cleaned_part.len())).of(text)
    }

    #[test]
    fn markup_and_invisible_characters_go_and_other_text_stays() {
        for (text, cleaned) in [
            ("Nice.<br/><BR >The <b>soup</b>&hellip;", "Nice.\nThe soup..."),
            ("<a href=\"x\">link</a><!-- note -->", "link"),
            ("waited <5 min, then >10 <sigh>", "waited <5 min, then >10 <sigh>"),
            ("x <a lot less than y> z", "x <a lot less than y> z"),
            ("R&D; at AT&T &#233;&#xE9; &bogus;", "R&D; at AT&T éé &bogus;"),
            ("\u{feff} ser\u{ad}vi\u{200b}ce\u{200f}\0 \u{a0} ok \r\n \t• next ", "service ok\nnext"),
            ("ｐｉｚｚａ ﬁsh cafe\u{301}", "pizza fish café"),
            ("THE TV WAS BAD but the USB port is AWFUL", "the tv was bad but the USB port is awful"),
            ("[h1]Nice[/h1][url=http://a.b]fast[/URL] [sic] [5/5]", "Nice\nfast [sic] [5/5]"),
            ("ok<SCRIPT src=\"a\">if (a<b) c()</script>fine <script>open", "ok\nfine\nopen"),
            ("slow\\r\\nrude a\\b", "slow\nrude a\\b"),
            ("goooood, 1000 www.a.com", "good, 1000 www.a.com"),
            ("مُمْتـاز", "ممتاز"),
            ("(Translated by Google) Rude\n\n(Original)\nImpoli", "Impoli"),
            ("Impoli\n\n(Translated by Google)\nRude", "Impoli"),
            ("<p>\n(Translated by Google) Rude</p>", "Rude"),
            ("Inn: (Translated by Google) Rude", "Inn: Rude"),
            ("[Size] small, bar\\restaurant\\nice", "[Size] small, bar\\restaurant\\nice"),
            ("☑ Good\n☐ Easy ☑ Hard", "Good\n☐ Easy ☑ Hard"),
            ("☐ Easy\n☑ Hard\n- [ ] Fair", "Hard"),
            (
                "== Sound track ==\n☐ Fine\n☑ Dull\nPrice:\n[x] Fair\nPick just one:\n[x] Buy",
                "Sound track: Dull\nPrice: Fair\nPick just one:\nBuy",
            ),
            ("good tea\\nrude staff\\nnice view", "good tea\nrude staff\nnice view"),
            ("isnâ€™t trÃ¨s bon, voilà", "isn’t très bon, voilà"),
            ("isnâ\u{80}\u{99}t, isnÃ¢â‚¬â„¢t, isn‚Äôt, isn\\u2019t, caf√©", "isn’t, isn’t, isn’t, isn’t, café"),
            ("good\\nservice, C:\\new", "good\nservice, C:\\new"),
            ("Music<br>⬜ Fine<br>✅ Dull\\n⬜ Loud", "Music: Dull"),
            ("The staff were rude… More", "The staff were rude"),
            ("Ð¥Ð¾Ñ€Ð¾ÑˆÐ¾", "Хорошо"),
            ("«\u{a0}café\u{a0}» NÃO É… groß“", "« café » NÃO É... groß“"),
            (
                "The #pool was fine #slowdelivery #BadWifi #cold_soup 😡",
                "The pool was fine\nslow delivery\nBad Wifi\ncold soup 😡",
            ),
            ("We are #1 in C#, see a.b/c#part", "We are #1 in C#, see a.b/c#part"),
            ("Fine room, but the bathr... Read more", "Fine room, but the"),
            ("I could not ask for more", "I could not ask for more"),
            ("Good tea but the ser…\nGood tea but the service is slow", "Good tea but the service is slow"),
            ("Great tea!\ngreat tea, thanks", "great tea, thanks"),
            ("Bad\nBadminton courts", "Bad\nBadminton courts"),
            ("□ Easy\n□ Fair", "□ Easy\n□ Fair"),
        ] {
            assert_eq!(Cleaned::new(text).text, cleaned);
        }
    }

    #[test]
    fn spans_lead_back_to_the_original() {
        assert_eq!(original_of("Hmm……\u{10} the ﬁsh was", "fish"), "ﬁsh");
        assert_eq!(original_of("<p>fish &amp; chips</p>", "fish & chips"), "fish &amp; chips");
        assert_eq!(original_of("les crÃªpes", "crêpes"), "crÃªpes");
        assert_eq!(original_of("#slowdelivery", "delivery"), "delivery");
        assert_eq!(original_of("the viewsss!", "viewss"), "viewsss");
        assert_eq!(original_of("El cafe\u{301} es", "café"), "cafe\u{301}");
        assert_eq!(original_of("İÇECEKLER İYİ DEĞİL", "iyi"), "İYİ");
        assert_eq!(original_of("\u{202b}ser\u{ad}vice\u{202c}", "service"), "ser\u{ad}vice");
    }

    #[test]
    fn terms_end_inside_words_only_where_the_script_joins_them() {
        for (left, right, is_edge) in [
            ("stroop", "wafel", false),
            ("офици", "ант", false),
            ("l'", "ambiance", true),
            ("服务", "太慢", true),
            ("อาหาร", "อร่อย", true),
            ("서비스", "가", true),
            ("و", "الخدمة", true),
            ("iPhone", "は", true),
            ("อร", "่อย", false),
        ] {
            assert_eq!(Cleaned::new(&format!("{left}{right}")).is_term_edge(left.len()), is_edge, "{left}|{right}");
        }
    }
}
