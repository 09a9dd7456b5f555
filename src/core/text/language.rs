//! Names the language of a text, as an ISO 639-1 code.

use unicode_script::UnicodeScript;
use whatlang::Script;

use super::asides::TRANSLATED;
use super::clean::Cleaned;
use super::spelling;
use crate::review::Review;

pub const UNDETERMINED: &str = "und";

/// More than this seldom changes the answer, and detection should cost little beside the model.
const SAMPLE_BYTES: usize = 400;
const CLEARLY: f64 = 0.5;
/// In so few words `whatlang` finds a quarter of a rarer language's reviews, and claims one in a
/// hundred of all others (M-ABSA dev and MultiBooked). In most streams that is more often wrong.
const FEW_WORDS: usize = 6;

/// Two detectors complement each other. `whatlang` knows 70 languages but needs a sentence or two;
/// `spelling` is right about a few words, but knows only the commonest languages.
pub fn detect(text: &str) -> &'static str {
    // Markup and translations are English, and can be much longer than the text itself.
    let room = if text.contains(['<', '&']) || text.contains(TRANSLATED) { 16 * SAMPLE_BYTES } else { SAMPLE_BYTES };
    let cleaned = Cleaned::new(&text[..text.floor_char_boundary(room)]).text;
    let sample = &without_latin_names(&cleaned[..cleaned.floor_char_boundary(SAMPLE_BYTES)]);
    let Some(broad) = whatlang::detect(sample).filter(|_| sample.contains(char::is_alphabetic)) else {
        return UNDETERMINED;
    };
    let is_shared_script =
        matches!(broad.script(), Script::Latin | Script::Cyrillic | Script::Arabic | Script::Devanagari);
    let is_short = sample.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).nth(FEW_WORDS).is_none();
    if !is_shared_script
        || (broad.is_reliable() && !(is_short && spelling::LANGUAGES.contains(&two_letters(broad.lang().code()))))
    {
        return two_letters(broad.lang().code());
    }
    let (rare, (common, is_sure)) = (two_letters(broad.lang().code()), spelling::likeliest(sample));
    if is_short {
        // A wrong language picks a wrong route and a wrong list of terms, which is worse than none.
        return if is_sure { common } else { UNDETERMINED };
    }
    if spelling::LANGUAGES.contains(&rare) {
        return common;
    }
    // The rarer language stands only if it clearly beats the common one.
    let Some(&rival) = whatlang::Lang::all().iter().find(|rival| two_letters(rival.code()) == common) else {
        return common;
    };
    let duel = whatlang::Detector::with_allowlist(vec![broad.lang(), rival]).detect(sample);
    if duel.is_some_and(|duel| duel.confidence() > CLEARLY) { rare } else { common }
}

/// A review's language, for routes, models, categories and events alike. The review keeps it.
pub fn of(review: &mut Review) -> &str {
    let lang = review.lang.take().filter(|lang| lang != UNDETERMINED);
    review.lang.insert(lang.unwrap_or_else(|| detect(&review.text).to_owned()))
}

/// Brands and models are written in Latin letters in every script, and often outnumber the rest.
fn without_latin_names(sample: &str) -> String {
    // Looking a script up is slow, and these ranges hold most letters.
    let is_latin = |letter: char| match letter {
        '\0'..='\u{7f}' => letter.is_ascii_alphabetic(),
        '\u{370}'..='\u{1cff}' => false,
        _ => letter.script() == unicode_script::Script::Latin,
    };
    let words = sample.split(|letter| !is_latin(letter)).filter(|word| !word.contains(char::is_uppercase));
    let other = Vec::from_iter(sample.chars().filter(|&letter| letter.is_alphabetic() && !is_latin(letter)));
    // In bytes, so that a Chinese character counts for three letters.
    let weight: usize = other.iter().map(|letter| letter.len_utf8()).sum();
    let is_other_script = other.len() >= 2 && weight > words.map(str::len).sum();
    if is_other_script { sample.replace(is_latin, " ") } else { sample.to_owned() }
}

/// `pt` of `pt-BR` or of `por`.
pub fn primary(tag: &str) -> &str {
    let code = tag.split('-').next().unwrap_or(tag);
    Some(two_letters(code)).filter(|&short| short != UNDETERMINED).unwrap_or(code)
}

pub fn has_two_letter_code(primary: &str) -> bool {
    isolang::Language::from_639_1(primary).is_some()
}

/// A BCP 47 tag in its usual spelling: `PT_br` becomes `pt-BR`.
pub fn tag(typed: &str) -> Option<String> {
    let tag = (typed.len() <= 35).then_some(typed)?.trim().to_ascii_lowercase();
    let spell = |(index, part): (usize, &str)| match (index, part.len()) {
        (0, 2..=3) if part.bytes().all(|byte| byte.is_ascii_alphabetic()) => Some(part.to_owned()),
        _ if index == 0 || !part.bytes().all(|byte| byte.is_ascii_alphanumeric()) => None,
        (_, 2) => Some(part.to_ascii_uppercase()),
        (_, 4) => Some(part[..1].to_ascii_uppercase() + &part[1..]),
        (_, 1..=8) => Some(part.to_owned()),
        _ => None,
    };
    let parts: Vec<_> = tag.split(['-', '_']).enumerate().map(spell).collect::<Option<_>>()?;
    Some(parts.join("-"))
}

fn two_letters(code: &str) -> &'static str {
    match code {
        "cmn" => "zh",
        "pes" => "fa",
        _ => isolang::Language::from_639_3(code).and_then(|language| language.to_639_1()).unwrap_or(UNDETERMINED),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_comes_down_to_its_shortest_code() {
        assert_eq!(
            ["pt-BR", "por", "cmn-Hans", "es", "fil", "und"].map(primary),
            ["pt", "pt", "zh", "es", "fil", "und"]
        );
    }

    #[test]
    fn short_reviews_get_their_language() {
        for (text, code) in [
            ("The food was great", "en"),
            ("Le service était lent.", "fr"),
            ("Очень вкусный борщ", "ru"),
            ("服务太慢了", "zh"),
            ("ラーメンは美味しい", "ja"),
            ("Jedzenie było bardzo smaczne, ale obsługa okazała się niestety powolna.", "pl"),
            ("<div class=\"review-content\" style=\"font-family: Arial\">Очень вкусный борщ</div>", "ru"),
            ("Lieferung zu spät", "de"),
            ("Envío muy rápido", "es"),
            ("Keeps crashing", "en"),
            ("Xiaomi Redmi Note Pro 电池不错", "zh"),
            ("Apple AirPods Max отличный звук", "ru"),
            ("The waiter said 谢谢 and was very kind to all of us", "en"),
            ("Super", "und"),
            ("👍 10/10", "und"),
            ("", "und"),
        ] {
            assert_eq!(detect(text), code, "{text}");
        }
    }
}
