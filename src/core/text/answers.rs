//! Under "what did you dislike?", a bare "the bed" is a complaint, and "Nothing" is none.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::language;
use crate::review::{Aspect, ByteSpan, Findings, Review};

const LONGEST_BARE_WORDS: usize = 3;
/// The column says what the writer meant, but the item may be no more than a remark.
const CONFIDENCE: f32 = 0.8;

/// Lines of `kind: entry, entry, …`.
const WORDS: &str = include_str!("answers.txt");

fn listed(kind: &str) -> HashSet<&'static str> {
    WORDS
        .lines()
        .filter_map(|line| line.strip_prefix(kind)?.strip_prefix(": "))
        .flat_map(|all| all.split(", "))
        .collect()
}

static NOTHING: LazyLock<HashSet<&str>> = LazyLock::new(|| listed("nothing"));
static EVERYTHING: LazyLock<HashSet<&str>> = LazyLock::new(|| listed("everything"));
static AND: LazyLock<HashSet<&str>> = LazyLock::new(|| listed("and"));
static ARTICLES: LazyLock<HashSet<&str>> = LazyLock::new(|| listed("article"));

fn plain(text: &str) -> String {
    text.trim_matches(|letter: char| !letter.is_alphanumeric()).to_lowercase().replace('’', "'")
}

/// What the model found stands wherever the answer has opinion words of its own, and it is sure of them.
pub fn settle(review: &Review, found: &mut Findings) {
    if review.answers.is_empty() {
        return;
    }
    let (text, lang) = (&*review.text, language::primary(review.lang.as_deref().unwrap_or_default()));
    let links = found.links.iter().map(|link| link.words);
    let mut said: Vec<_> = links.chain(found.implicit.iter().map(|opinion| opinion.span)).collect();
    said.sort();
    let (mut replaced, mut added) = (Vec::new(), Findings::default());
    for &(answer, polarity) in &review.answers {
        let certain = |span| Aspect { span, sentence: answer, polarity, confidence: CONFIDENCE };
        let whole = plain(answer.of(text));
        if whole.is_empty() || NOTHING.contains(&*whole) {
            replaced.push(answer);
        } else if EVERYTHING.contains(&*whole) {
            replaced.push(answer);
            added.implicit.push(certain(answer));
        } else {
            for item in items(text, answer) {
                let Some(thing) = thing(text, item, lang).filter(|_| !touches(&said, item)) else { continue };
                replaced.push(item);
                added.aspects.push(certain(thing));
            }
        }
    }
    found.links.retain(|link| !touches(&replaced, link.target) && !touches(&replaced, link.words));
    for (list, added) in [(&mut found.aspects, added.aspects), (&mut found.implicit, added.implicit)] {
        list.retain(|aspect| !touches(&replaced, aspect.span));
        for aspect in list.iter_mut().filter(|aspect| aspect.confidence < CONFIDENCE) {
            let asked = review.answers.iter().find(|(answer, _)| answer.overlaps(aspect.span));
            aspect.polarity = asked.map_or(aspect.polarity, |(_, polarity)| *polarity);
        }
        list.extend(added);
        list.sort_by_key(|aspect| aspect.span);
    }
}

fn touches(sorted: &[ByteSpan], span: ByteSpan) -> bool {
    sorted.get(sorted.partition_point(|other| other.end <= span.start)).is_some_and(|other| other.overlaps(span))
}

fn words(text: &str, within: ByteSpan) -> impl Iterator<Item = ByteSpan> {
    within.of(text).split_whitespace().map(|word| span_of(text, word))
}

fn span_of(text: &str, part: &str) -> ByteSpan {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    ByteSpan::new(start, start + part.len())
}

fn items(text: &str, answer: ByteSpan) -> Vec<ByteSpan> {
    let mut items = Vec::new();
    for part in
        answer.of(text).split([',', ';', '.', '!', '\n', '•', '、', '，', '。', '،']).map(|part| span_of(text, part))
    {
        let mut start = part.start;
        for and in words(text, part).filter(|word| AND.contains(&*word.of(text).to_lowercase())) {
            items.push(ByteSpan::new(std::mem::replace(&mut start, and.end), and.start));
        }
        items.push(ByteSpan::new(start, part.end));
    }
    items
}

/// The item without its article, if it only names a thing. A pronoun or an auxiliary makes it a statement.
fn thing(text: &str, item: ByteSpan, lang: &str) -> Option<ByteSpan> {
    let is_article = |word: &ByteSpan| ARTICLES.contains(&*plain(word.of(text))) || plain(word.of(text)).is_empty();
    let words: Vec<_> = words(text, item).skip_while(is_article).take(LONGEST_BARE_WORDS + 1).collect();
    let name = ByteSpan::new(words.first()?.start, words.last()?.end).of(text);
    let name = name.trim_matches(|letter: char| letter.is_ascii_punctuation() || letter.is_whitespace());
    let name = ["l'", "L'", "l’", "L’"].iter().find_map(|article| name.strip_prefix(article)).unwrap_or(name);
    let grammar = stop_words::lookup(lang).or(stop_words::lookup("en"))?;
    let is_statement = words.iter().any(|word| grammar.contains(&&*plain(word.of(text))));
    // Where words are joined, only length tells a name from a sentence.
    let is_short = words.len() <= LONGEST_BARE_WORDS && name.chars().filter(|&letter| letter > '\u{2e7f}').count() <= 5;
    let is_name = name.contains(char::is_alphabetic) && !NOTHING.contains(&*plain(name));
    (is_short && is_name && !is_statement).then(|| span_of(text, name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::review::{Link, Polarity};

    fn settled(text: &str, lang: &str, mut found: Findings) -> Vec<(String, Polarity)> {
        let answers = vec![(ByteSpan::new(0, text.len()), Polarity::Negative)];
        settle(&Review { lang: Some(lang.to_owned()), answers, ..Review::from_text(text) }, &mut found);
        found.aspects.iter().chain(&found.implicit).map(|one| (one.span.of(text).to_owned(), one.polarity)).collect()
    }

    #[test]
    fn bare_things_take_the_polarity_of_their_question() {
        for (text, lang, things) in [
            ("- The lift, our pillows & Wi-Fi.", "en", &["lift", "pillows", "Wi-Fi"][..]),
            ("L’ascenseur et le bruit", "fr", &["ascenseur", "bruit"]),
            ("早餐、停车场", "zh", &["早餐", "停车场"]),
            ("We came late", "en", &[]),
            ("Nothing at all!", "en", &[]),
            ("N/A", "und", &[]),
            ("Rien à redire", "fr", &[]),
        ] {
            let expected = Vec::from_iter(things.iter().map(|&thing| (thing.to_owned(), Polarity::Negative)));
            assert_eq!(settled(text, lang, Findings::default()), expected);
        }
    }

    #[test]
    fn an_opinion_of_its_own_outweighs_the_question_and_a_guess_does_not() {
        let (words, view, bed) = (ByteSpan::new(0, 4), ByteSpan::new(5, 9), ByteSpan::new(11, 14));
        let aspects = [view, bed].map(|span| Aspect::label(span, Polarity::Positive)).into();
        let found = Findings { links: vec![Link { target: view, words }], ..Findings::of_aspects(aspects) };
        assert_eq!(
            settled("Nice view, bed", "en", found),
            [("view".to_owned(), Polarity::Positive), ("bed".to_owned(), Polarity::Negative)]
        );
    }
}
