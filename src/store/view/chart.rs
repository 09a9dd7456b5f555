//! Shares over time. Sizes are attributes and percentages, since the page allows no inline style
//! and a chart must fit any width, that of paper too.

use aspectd_core::review::Polarity;
use maud::{Markup, html};

use super::words::{Links, day, number, percent, share};
use crate::ask::{Answers, Bar, Question, Topic};

fn part(part: u32, whole: u32) -> f64 {
    f64::from(part) / f64::from(whole.max(1))
}

/// A bar for each share, the highest of which fills the height.
fn columns(shares: &[f64], title: impl Fn(usize) -> Option<String>) -> Markup {
    let (highest, step) = (shares.iter().copied().fold(1e-9, f64::max), 100.0 / shares.len().max(8) as f64);
    let length = |percent: f64| format!("{percent:.2}%");
    html! {
        @for (index, share) in shares.iter().enumerate() {
            @let height = 100.0 * share / highest;
            rect x=(length(step * index as f64)) y=(length(100.0 - height)) width=(length(step * 0.8)) height=(length(height)) {
                @if let Some(title) = title(index) { title { (title) } }
            }
        }
    }
}

pub fn sparkline(topic: &Topic, timeline: &[Bar]) -> Markup {
    // A bar of two reviews would tower over the rest, so a small one counts as half of the usual size.
    let least = timeline.iter().map(|bar| bar.group.reviews).sum::<u32>() / (2 * timeline.len().max(1) as u32);
    let shares = topic.timeline.iter().zip(timeline).map(|(&count, bar)| part(count, bar.group.reviews.max(least)));
    html! { @if timeline.len() > 1 { svg.spark aria-hidden="true" { (columns(&Vec::from_iter(shares), |_| None)) } } }
}

pub fn meter(share: f64) -> Markup {
    html! { svg.meter aria-hidden="true" { rect width=(format!("{:.1}%", 100.0 * share)) height="100%" {} } }
}

fn span(bar: &Bar) -> String {
    if bar.from == bar.to { day(bar.from) } else { format!("{} to {}", day(bar.from), day(bar.to)) }
}

pub fn timeline(answers: &Answers, links: Links) -> Markup {
    let bars = &answers.timeline;
    let shares: Vec<_> = bars.iter().map(|bar| part(bar.group.complaining, bar.group.reviews)).collect();
    let title = |index: usize| {
        let bar: &Bar = &bars[index];
        Some(format!("{}: {} of {} reviews", span(bar), bar.group.complaining, bar.group.reviews))
    };
    let listed = |bar: &Bar, count: u32, polarity| {
        links.list(number(count), |it: &mut Question| {
            (it.from, it.to, it.polarity) = (Some(bar.from), Some(bar.to), polarity)
        })
    };
    html! {
        @if let [first, .., last] = &bars[..] {
            section.wide.negative #time {
                h2 { "Reviews that complain, by " (answers.period) }
                figure {
                    figcaption { "The highest bar is " (percent(shares.iter().copied().fold(0.0, f64::max))) " of its reviews." }
                    svg.chart aria-hidden="true" { (columns(&shares, title)) }
                    div.axis { span { (day(first.from)) } span { (day(last.to)) } }
                }
                p.note {
                    "Days are in UTC."
                    @if answers.undated > 0 { " Left out, with no date or one far from the rest: " (number(answers.undated)) "." }
                }
                details #time-table {
                    summary { "As a table" }
                    table {
                        thead { tr { @for name in ["When", "Reviews", "Complain", "Share", "Praise"] { th scope="col" { (name) } } } }
                        tbody { @for bar in bars { tr {
                            th scope="row" { (span(bar)) }
                            td { (listed(bar, bar.group.reviews, None)) }
                            td { (listed(bar, bar.group.complaining, Some(Polarity::Negative))) }
                            td { (share(bar.group.complaining, bar.group.reviews)) }
                            td { (listed(bar, bar.group.praising, Some(Polarity::Positive))) }
                        } } }
                    }
                }
            }
        }
    }
}
