//! What matching has to know of a language: its stems, and where the head of a term lies.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_script::{Script, UnicodeScript};

/// Greek is left out because its stemmer panics on some words, such as `ισαισα`.
pub const STEMMED: [(&str, Algorithm); 17] = [
    ("en", Algorithm::English),
    ("fr", Algorithm::French),
    ("es", Algorithm::Spanish),
    ("nl", Algorithm::Dutch),
    ("ru", Algorithm::Russian),
    ("tr", Algorithm::Turkish),
    ("de", Algorithm::German),
    ("it", Algorithm::Italian),
    ("pt", Algorithm::Portuguese),
    ("ar", Algorithm::Arabic),
    ("da", Algorithm::Danish),
    ("fi", Algorithm::Finnish),
    ("hu", Algorithm::Hungarian),
    ("nb", Algorithm::Norwegian),
    ("ro", Algorithm::Romanian),
    ("sv", Algorithm::Swedish),
    ("ta", Algorithm::Tamil),
];

/// The noun comes before what narrows it: `soupe de tomates`, `суп дня`. In the rest it comes last.
const HEAD_FIRST: &[&str] = &[
    "ar", "be", "bg", "ca", "cs", "el", "es", "fa", "fr", "he", "hr", "id", "it", "ms", "pl", "pt", "ro", "ru", "sk",
    "sl", "sr", "sw", "th", "uk", "vi",
];
/// Compounds are written as one word, with the head last.
const COMPOUNDING: &[&str] = &["af", "da", "de", "et", "fi", "hu", "nb", "nl", "sv"];
/// In head-last languages, what follows one of these is not the head: `soup of the day`.
const LINKS: &[&str] = &[
    "at", "by", "for", "from", "in", "of", "on", "with", "without", "aan", "bij", "met", "op", "uit", "van", "voor",
    "am", "auf", "aus", "für", "im", "mit", "vom", "von", "af", "av", "med", "på",
];
/// What may follow a head in the same word: plurals, particles and Turkish possessives.
const ENDINGS: &[&str] = &[
    "们", "們", "たち", "達", "さん", "들", "이", "가", "은", "는", "을", "를", "도", "의", "에", "에서", "만", "과",
    "와",
];
const TURKISH_ENDINGS: &[&str] = &["lari", "leri", "ları", "lar", "ler", "sı", "si", "su", "sü"];
const RUSSIAN_ADJECTIVES: &[&str] = &["ый", "ий", "ой", "ая", "ое", "ее", "ые", "ие", "ых", "их", "ую", "ого"];
const SHORTEST_HEAD: usize = 4;
const SHORTEST_MODIFIER: usize = 3;

/// An aspect can be as long as a review.
const LONGEST_TERM_CHARS: usize = 200;

/// A word without its accents, its two stems, and the word itself.
pub type Forms = [String; 4];
pub const EXACT: usize = 3;

/// In lower case, without punctuation.
pub fn words(term: &str) -> Vec<String> {
    // The dot is what lowering a Turkish İ leaves behind.
    let lower: String =
        super::clean::Cleaned::new(term).text.to_lowercase().nfkc().filter(|&c| c != '\u{307}').collect();
    let words = lower.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Those of the start of a term.
pub fn term_words(term: &str) -> Vec<String> {
    words(&term[..term.char_indices().nth(LONGEST_TERM_CHARS).map_or(term.len(), |(end, _)| end)])
}

/// The code under which a language's rules are kept.
pub fn primary(tag: &str) -> &str {
    match super::language::primary(tag) {
        "no" => "nb",
        lang => lang,
    }
}

/// Drops accents, and Hebrew and Arabic vowel signs. The marks of other scripts are letters.
pub fn fold(word: &str) -> String {
    let is_accent = |c: &char| matches!(c, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{65f}');
    let plain = |c| match c {
        'ı' => 'i',
        'ł' => 'l',
        'ø' => 'o',
        'đ' => 'd',
        'ς' => 'σ',
        other => other,
    };
    let folded: String = word.nfd().filter(|c| !is_accent(c)).map(plain).nfc().collect();
    folded.replace('ß', "ss").replace('œ', "oe").replace('æ', "ae")
}

/// Stemmers read accents and reviewers drop them, so a word is stemmed both with and without.
pub fn forms(word: &str, lang: &str) -> Forms {
    let folded = fold(word);
    let Some(stemmer) = STEMMED.iter().find(|(code, _)| *code == lang).map(|&(_, rules)| Stemmer::create(rules)) else {
        return [folded.clone(), folded.clone(), folded, word.to_owned()];
    };
    // A stem of two letters is shared by too many words.
    let stem = |word| Some(fold(&stemmer.stem(word))).filter(|stem| stem.chars().count() > 2).unwrap_or(folded.clone());
    [folded.clone(), stem(word), stem(&folded), word.to_owned()]
}

/// The places of the words, the likeliest head first.
pub fn from_the_head(words: &[String], lang: &str) -> Vec<usize> {
    if HEAD_FIRST.contains(&lang) {
        let is_adjective =
            |word: &str| RUSSIAN_ADJECTIVES.iter().any(|ending| word.ends_with(ending)) && !word.ends_with("ние");
        let mut places: Vec<_> = (0..words.len()).collect();
        places.sort_by_key(|&place| lang == "ru" && is_adjective(&words[place]));
        return places;
    }
    let places: Vec<_> = (0..words.len()).collect();
    places.split(|&place| LINKS.contains(&&*words[place])).flat_map(|part| part.iter().rev().copied()).collect()
}

/// The parts of a word that could be its head, the longest first.
pub fn heads_within<'a>(word: &'a str, lang: &str) -> Vec<&'a str> {
    let cuts: Vec<_> = word.char_indices().map(|(at, _)| at).collect();
    match word.chars().next_back().map(|last| last.script()) {
        Some(Script::Thai | Script::Lao | Script::Khmer) => cuts.iter().skip(1).rev().map(|&at| &word[..at]).collect(),
        _ if word
            .chars()
            .any(|c| matches!(c.script(), Script::Han | Script::Hiragana | Script::Katakana | Script::Hangul)) =>
        {
            let shorter = |word: &&'a str| ENDINGS.iter().find_map(|ending| word.strip_suffix(ending));
            let tails = |word: &'a str| word.char_indices().map(move |(at, _)| &word[at..]);
            std::iter::successors(Some(word), shorter).take(3).flat_map(tails).collect()
        }
        _ if lang == "tr" => TURKISH_ENDINGS.iter().filter_map(|ending| word.strip_suffix(ending)).collect(),
        _ if COMPOUNDING.contains(&lang) => {
            let last = cuts.len().saturating_sub(SHORTEST_HEAD - 1);
            cuts.iter().take(last).skip(SHORTEST_MODIFIER).map(|&at| &word[at..]).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_stemmer_panics_on_the_letters_of_any_script() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabets = ['a'..='z', 'a'..='ž', 'α'..='ω', 'а'..='я', 'ء'..='ْ', 'அ'..='்'];
        for ((lang, _), alphabet) in STEMMED.iter().flat_map(|rules| alphabets.iter().map(move |one| (rules, one))) {
            for length in (1..10).cycle().take(300) {
                let word: String = (0..length).map(|_| random.char(alphabet.clone())).collect();
                assert_eq!(forms(&word, lang)[0], fold(&word));
            }
        }
    }
}
