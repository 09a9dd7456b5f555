//! Shows a review on a terminal with its aspects marked.

use std::fmt::Write;

use aspectd_core::review::{Polarity, ReviewEvent};
use aspectd_core::text::harmless;

/// The event's offsets count bytes.
pub fn marked(text: &str, event: &ReviewEvent, has_colour: bool) -> String {
    let (mut line, mut list, mut shown) = (format!("{:<4}", harmless(&event.lang)), String::new(), 0);
    for aspect in &event.aspects {
        let (sign, colour) = match aspect.polarity {
            Polarity::Positive => ('+', "\x1b[1;32m"),
            Polarity::Negative => ('-', "\x1b[1;31m"),
            Polarity::Neutral => ('=', "\x1b[1;33m"),
        };
        let (on, off) = if has_colour { (colour, "\x1b[0m") } else { ("", "") };
        let term = harmless(&aspect.term);
        let _ = write!(line, "{}{on}[{term}]{off}", harmless(text.get(shown..aspect.start).unwrap_or_default()));
        let category = aspect.category.as_ref().map(|name| format!(" ({})", harmless(name))).unwrap_or_default();
        let _ = writeln!(
            list,
            "    {on}{sign} {:<8}{off} {:.2}  {term}{category}",
            aspect.polarity.name(),
            aspect.confidence
        );
        shown = aspect.end;
    }
    format!(
        "{line}{}\n{}",
        harmless(text.get(shown..).unwrap_or_default()),
        if list.is_empty() { "    no aspects\n" } else { &list }
    )
}
