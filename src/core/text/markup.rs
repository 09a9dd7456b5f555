//! Recognises the HTML tags and entities that web forms leave in reviews.

/// Bounds every look ahead, which keeps cleaning linear in the length of the text.
const LONGEST_TAG: usize = 2048;
const LONGEST_ENTITY: usize = 34;

const BLOCK_TAGS: &[&str] = &[
    "article",
    "blockquote",
    "body",
    "br",
    "center",
    "dd",
    "div",
    "dl",
    "dt",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "head",
    "hr",
    "html",
    "li",
    "ol",
    "p",
    "pre",
    "script",
    "section",
    "style",
    "table",
    "tbody",
    "td",
    "th",
    "thead",
    "tr",
    "ul",
];
const INLINE_TAGS: &[&str] = &[
    "a", "abbr", "b", "big", "code", "del", "em", "font", "i", "img", "input", "ins", "mark", "s", "small", "span",
    "strike", "strong", "sub", "sup", "u", "wbr",
];

/// If `text` begins with markup, gives its length in bytes and the text that it stands for.
pub fn leading_markup(text: &str) -> Option<(usize, String)> {
    match text.as_bytes().first()? {
        b'<' => leading_tag(text),
        b'&' => leading_entity(text),
        _ => None,
    }
}

/// Only HTML's own names count, so that `<5 minutes` and `<sigh>` stay text.
fn leading_tag(text: &str) -> Option<(usize, String)> {
    let close = 1 + text.bytes().skip(1).take(LONGEST_TAG).position(|byte| matches!(byte, b'<' | b'>'))?;
    let inside = text[1..=close].strip_suffix('>')?.trim_start_matches('/').trim_end_matches(['/', ' ']);
    if inside.starts_with("!--") && inside.ends_with("--") {
        return Some((close + 1, String::new()));
    }
    let name = match inside.split_once(char::is_whitespace) {
        Some((name, attributes)) if attributes.contains('=') => name,
        Some(_) => return None,
        None => inside,
    };
    let is_among = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    if is_among(BLOCK_TAGS) {
        return Some((close + 1, "\n".to_owned()));
    }
    is_among(INLINE_TAGS).then(|| (close + 1, String::new()))
}

fn leading_entity(text: &str) -> Option<(usize, String)> {
    let name = text
        .bytes()
        .skip(1)
        .take(LONGEST_ENTITY)
        .take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'#')
        .count();
    let entity = text.get(..name + 2).filter(|entity| entity.ends_with(';'))?;
    let decoded = html_escape::decode_html_entities(entity);
    (decoded != entity).then(|| (entity.len(), decoded.into_owned()))
}
