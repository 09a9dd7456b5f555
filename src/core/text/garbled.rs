//! Undoes what exports do to text: UTF-8 that was read as Windows-1252, and line breaks left escaped.

use encoding_rs::WINDOWS_1252;

use super::rewrite::Rewrite;

/// These start no word of any language when one of the marks that continue a character follows.
const TELLING: [&str; 4] = ["Ã", "Â", "â€", "ðŸ"];

pub fn misread_characters(text: &str) -> Vec<Rewrite> {
    let leads = text.char_indices().filter(|(_, lead)| ('Â'..='ô').contains(lead));
    let mut found: Vec<_> = leads.filter_map(|(start, lead)| misread(text, start, lead)).collect();
    // The French `é »` is also a Chinese character misread, so the rest need all the text to be garbled.
    if !(found.len() > 1 && as_utf8(text).is_some()) {
        found.retain(|one| TELLING.iter().any(|start| text[one.range.start..].starts_with(start)));
    }
    found
}

fn misread(text: &str, start: usize, lead: char) -> Option<Rewrite> {
    let mut following = text[start..].chars().skip(1).take((lead as u8).leading_ones() as usize - 1);
    let end =
        following.try_fold(start + lead.len_utf8(), |end, next| (!next.is_ascii()).then(|| end + next.len_utf8()))?;
    Some(Rewrite::new(start..end, as_utf8(&text[start..end])?))
}

fn as_utf8(garbled: &str) -> Option<String> {
    let (bytes, _, has_others) = WINDOWS_1252.encode(garbled);
    String::from_utf8(bytes.into_owned()).ok().filter(|_| !has_others)
}

/// A lone one between two small letters, as in `wifi\network`, is a slash.
pub fn escaped_line_breaks(text: &str) -> Vec<Rewrite> {
    let starts: Vec<_> = text.match_indices("\\n").map(|(start, _)| start).collect();
    let is_slash = |start: usize| {
        starts.len() == 1
            && text[..start].ends_with(char::is_alphabetic)
            && text[start + 2..].starts_with(char::is_lowercase)
    };
    let line_break = |&start: &usize| match text[..start].strip_suffix("\\r") {
        Some(before) => Some(Rewrite::new(before.len()..start + 2, "\n")),
        None => (!is_slash(start)).then(|| Rewrite::new(start..start + 2, "\n")),
    };
    starts.iter().filter_map(line_break).collect()
}
