//! Reads a review that is a form of tick boxes. Only the ticked lines hold.

use super::rewrite::Rewrite;

const UNTICKED: [&str; 7] = ["☐", "🔲", "⬜", "□", "◻", "[ ]", "( )"];
const TICKED: [&str; 11] = ["☑", "☒", "✅", "✔", "✓", "■", "[x]", "[X]", "[✓]", "(x)", "(X)"];
const LINE_ENDS: [&str; 6] = ["\n", "\\r\\n", "\\n", "<br>", "<br/>", "<br />"];
const LONGEST_HEADING_WORDS: usize = 3;

fn after_box<'a>(line: &'a str, boxes: &[&str]) -> Option<&'a str> {
    boxes.iter().find_map(|mark| line.trim_start_matches([' ', '-']).strip_prefix(mark))
}

/// Each with its start, since the text has not been cleaned yet.
fn lines(text: &str) -> Vec<(usize, &str)> {
    let (mut found, mut start) = (Vec::new(), 0);
    for (at, _) in text.match_indices(['\n', '\\', '<']) {
        if let Some(end) = LINE_ENDS.iter().find(|end| at >= start && text[at..].starts_with(*end)) {
            found.push((start, &text[start..at]));
            start = at + end.len();
        }
    }
    found.push((start, &text[start..]));
    found
}

/// A heading and the line ticked under it become one clause, as in `Graphics: Ugly`.
pub fn rewrites(text: &str) -> Vec<Rewrite> {
    let lines = lines(text);
    // Where the boxes are all alike, they are bullets.
    if ![&UNTICKED[..], &TICKED].iter().all(|boxes| lines.iter().any(|(_, line)| after_box(line, boxes).is_some())) {
        return Vec::new();
    }
    let (mut found, mut heading) = (Vec::new(), None);
    for (at, line) in lines {
        let end = at + line.len();
        if let Some(choice) = after_box(line, &TICKED) {
            match heading.take() {
                Some((before, after)) => {
                    found.extend([Rewrite::new(before, ""), Rewrite::new(after..end - choice.len(), ": ")]);
                }
                None => found.push(Rewrite::new(at..end - choice.len(), "")),
            }
        } else if after_box(line, &UNTICKED).is_some() {
            found.extend((!TICKED.iter().any(|tick| line.contains(tick))).then(|| Rewrite::new(at..end, "")));
        } else if !line.trim().is_empty() {
            let is_decoration = |letter: char| !letter.is_alphanumeric();
            let (rest, name) = (line.trim_start_matches(is_decoration), line.trim_matches(is_decoration));
            let is_heading = name.split_whitespace().count() <= LONGEST_HEADING_WORDS && !name.is_empty();
            // A question or an instruction names no thing.
            let is_thing = name.len() < rest.trim_end().len() && rest.len() < line.len() || !name.contains(' ');
            heading = (is_heading && is_thing).then(|| (at..end - rest.len(), end - rest.len() + name.len()));
        }
    }
    found
}
