//! Undoes what exports do to text: UTF-8 that was read in an older encoding, and escapes left as typed.

use encoding_rs::{MACINTOSH, WINDOWS_1252};

use super::hashtags::is_word;
use super::rewrite::Rewrite;

/// These start no word of any language when one of the marks that continue a character follows.
const TELLING: [&str; 8] = ["Ã", "Â", "â€", "â\u{80}", "ðŸ", "ð\u{9f}", "‚Ä", "√"];

pub fn misread_characters(text: &str) -> Vec<Rewrite> {
    let mut found = Vec::<Rewrite>::new();
    let leads = text.char_indices().filter(|(_, lead)| matches!(lead, 'Â'..='ô' | '‚' | '√'));
    for one in leads.filter_map(|(start, lead)| misread(text, start, lead)) {
        found.extend(found.last().is_none_or(|last| last.range.end <= one.range.start).then_some(one));
    }
    // Neighbours that are again one character were garbled twice.
    let twice = |run: &[Rewrite]| {
        let once = run.iter().map(|one| &*one.text).collect::<String>();
        let character = as_utf8(&once, windows_byte)
            .filter(|text| run.len() > 1 && once.starts_with(['Ã', 'Â', 'â']) && text.chars().count() == 1)?;
        Some(Rewrite::new(run[0].range.start..run[run.len() - 1].range.end, character))
    };
    let doubled = Vec::from_iter(found.chunk_by(|a, b| a.range.end == b.range.start).filter_map(twice));
    // The French `é »` is also a Chinese character misread, so the rest need all the text to be garbled.
    if !(found.len() > 1 && as_utf8(text, windows_byte).is_some()) {
        found.retain(|one| TELLING.iter().any(|start| text[one.range.start..].starts_with(start)));
    }
    doubled.into_iter().chain(found).collect()
}

/// Latin-1 has controls where Windows-1252 has its quotes.
fn windows_byte(character: char) -> Option<u8> {
    u8::try_from(character).ok().or_else(|| byte_in(WINDOWS_1252, character))
}

fn byte_in(encoding: &'static encoding_rs::Encoding, character: char) -> Option<u8> {
    let text = character.to_string();
    let (bytes, _, is_missing) = encoding.encode(&text);
    bytes.first().copied().filter(|_| !is_missing)
}

fn misread(text: &str, start: usize, lead: char) -> Option<Rewrite> {
    let byte: fn(char) -> Option<u8> = if lead > 'ô' { |it| byte_in(MACINTOSH, it) } else { windows_byte };
    let mut following = text[start..].chars().skip(1).take(byte(lead)?.leading_ones() as usize - 1);
    let end =
        following.try_fold(start + lead.len_utf8(), |end, next| (!next.is_ascii()).then(|| end + next.len_utf8()))?;
    Some(Rewrite::new(start..end, as_utf8(&text[start..end], byte)?))
}

fn as_utf8(garbled: &str, byte: fn(char) -> Option<u8>) -> Option<String> {
    String::from_utf8(garbled.chars().map(byte).collect::<Option<_>>()?).ok()
}

/// Before a word, as in `wifi\network`, it is only a slash.
pub fn escapes(text: &str) -> Vec<Rewrite> {
    let escape = |(start, _): (usize, &str)| {
        let rest = &text[start + 1..];
        let word = rest.split(|letter: char| !letter.is_lowercase()).next().unwrap_or_default();
        let is_slash = word.len() > 2
            && is_word(word)
            && !text[..start].ends_with(['.', '!', '?'])
            && !text[..start].ends_with("\\r");
        match rest.as_bytes() {
            [b'r', b'\\', b'n', ..] => Some(Rewrite::new(start..start + 4, "\n")),
            [b'n', ..] if !is_slash => Some(Rewrite::new(start..start + 2, "\n")),
            [b'u', b'0'..=b'9', ..] => {
                let character = char::from_u32(u32::from_str_radix(rest.get(1..5)?, 16).ok()?)?;
                Some(Rewrite::new(start..start + 6, character))
            }
            _ => None,
        }
    };
    text.match_indices('\\').filter_map(escape).collect()
}
