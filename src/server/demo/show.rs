//! Shows a review on a terminal with its aspects marked.

use std::fmt::Write;

use aspectd_core::review::{EventAspect, Polarity, ReviewEvent};
use aspectd_core::text::harmless;

/// The event's offsets count bytes.
pub fn marked(text: &str, event: &ReviewEvent, has_colour: bool) -> String {
    let (mut line, mut list, mut shown) = (format!("{:<4}", harmless(&event.lang)), String::new(), 0);
    let mut found: Vec<_> = event.aspects.iter().chain(&event.implicit).collect();
    found.sort_by_key(|aspect| aspect.start);
    for aspect in found {
        let (sign, colour) = match aspect.polarity {
            Polarity::Positive => ('+', "\x1b[1;32m"),
            Polarity::Negative => ('-', "\x1b[1;31m"),
            Polarity::Neutral => ('=', "\x1b[1;33m"),
        };
        let (on, off) = if has_colour { (colour, "\x1b[0m") } else { ("", "") };
        if let Some(before) = text.get(shown..aspect.start).filter(|_| aspect.opinions.is_some()) {
            let _ = write!(line, "{}{on}[{}]{off}", harmless(before), harmless(&aspect.term));
            shown = aspect.end;
        }
        let (polarity, what) = (aspect.polarity.name(), described(aspect));
        let _ = writeln!(list, "    {on}{sign} {polarity:<8}{off} {:.2}  {}", aspect.confidence, harmless(&what));
    }
    format!(
        "{line}{}\n{}",
        harmless(text.get(shown..).unwrap_or_default()),
        if list.is_empty() { "    no aspects\n" } else { &list }
    )
}

fn described(aspect: &EventAspect) -> String {
    let (term, category) =
        (&aspect.term, aspect.category.as_ref().map(|name| format!(" ({name})")).unwrap_or_default());
    match aspect.opinions.as_deref() {
        None => format!("no target{category}: {term}"),
        Some([]) => format!("{term}{category}"),
        Some(words) => {
            format!("{term}{category}: {}", Vec::from_iter(words.iter().map(|words| &*words.term)).join(", "))
        }
    }
}
