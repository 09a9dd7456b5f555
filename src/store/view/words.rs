//! Numbers and dates as text, and the link from a number to its reviews.

use jiff::civil::Date;
use maud::{Markup, html};

use crate::ask::Question;

pub fn number(count: impl Into<u64>) -> String {
    match count.into() {
        count @ ..1000 => count.to_string(),
        count => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

pub fn percent(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0%".to_owned(),
        ..0.05 => "<0.1%".to_owned(),
        share @ ..9.95 => format!("{share:.1}%"),
        share => format!("{share:.0}%"),
    }
}

pub fn share(part: u32, whole: u32) -> String {
    percent(f64::from(part) / f64::from(whole.max(1)))
}

pub fn day(date: Date) -> String {
    date.strftime("%-d %b %Y").to_string()
}

/// The question on the screen. A report has none, and so no links.
#[derive(Clone, Copy)]
pub struct Links<'a>(pub Option<&'a Question>);

impl Links<'_> {
    pub fn address(self, narrow: impl FnOnce(&mut Question)) -> Option<String> {
        let mut question = self.0?.clone();
        narrow(&mut question);
        Some(format!("#{}", question.query()))
    }

    /// `shown` leads to the reviews that it counts.
    pub fn list(self, shown: impl maud::Render, narrow: impl FnOnce(&mut Question)) -> Markup {
        let address = self.address(|question| {
            question.is_list = true;
            narrow(question);
        });
        html! { @if let Some(address) = address { a.count href=(address) { (shown) } } @else { (shown) } }
    }
}
