//! Recognises what web forms, forums and exports leave in reviews: HTML and BBCode.

/// Bounds every look ahead, which keeps cleaning linear in the length of the text.
const LONGEST_TAG: usize = 2048;
const LONGEST_ENTITY: usize = 34;
const LONGEST_SCRIPT: usize = 8192;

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

const BLOCK_CODES: &[&str] =
    &["*", "code", "h1", "h2", "h3", "hr", "list", "olist", "quote", "table", "td", "th", "tr"];
const INLINE_CODES: &[&str] = &["b", "color", "i", "noparse", "s", "size", "spoiler", "strike", "u", "url"];

/// If `text` begins with markup, gives its length in bytes and the text that it stands for.
pub fn leading_markup(text: &str) -> Option<(usize, String)> {
    match text.as_bytes().first()? {
        b'<' => leading_script(text).or_else(|| leading_tag(text)),
        b'[' => leading_code(text),
        b'&' => leading_entity(text),
        _ => None,
    }
}

/// What a script or a style sheet holds is no text.
fn leading_script(text: &str) -> Option<(usize, String)> {
    let opens = |name: &&str| text.get(1..=name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    let name = ["script", "style"].into_iter().find(opens)?;
    let (opening, _) = leading_tag(text)?;
    let near = &text[opening..text.floor_char_boundary(opening + LONGEST_SCRIPT)];
    let closes =
        |at: usize| near.get(at + 2..at + 2 + name.len()).is_some_and(|found| found.eq_ignore_ascii_case(name));
    let closing = opening + near.match_indices("</").map(|(at, _)| at).find(|&at| closes(at))?;
    Some((closing + leading_tag(&text[closing..])?.0, "\n".to_owned()))
}

fn leading_code(text: &str) -> Option<(usize, String)> {
    let close = 1 + text.bytes().skip(1).take(LONGEST_TAG).position(|byte| matches!(byte, b'[' | b']'))?;
    let inside = text[1..=close].strip_suffix(']')?;
    let name = inside.trim_start_matches('/').split('=').next()?;
    let meaning = meaning(name, BLOCK_CODES, INLINE_CODES)?;
    // People also put headings in brackets, as in `[Size] too small`.
    let near = &text[..text.floor_char_boundary(LONGEST_TAG)];
    let closes = |(at, _): (usize, &str)| {
        near.get(at + 2..at + 2 + name.len()).is_some_and(|found| found.eq_ignore_ascii_case(name))
    };
    let is_code = inside != name || matches!(name, "*" | "hr") || near.match_indices("[/").any(closes);
    is_code.then_some((close + 1, meaning))
}

fn meaning(name: &str, blocks: &[&str], inline: &[&str]) -> Option<String> {
    let is_among = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    is_among(blocks).then(|| "\n".to_owned()).or_else(|| is_among(inline).then(String::new))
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
    meaning(name, BLOCK_TAGS, INLINE_TAGS).map(|meaning| (close + 1, meaning))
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
