//! One self-contained HTML page from a file of events.

use std::cmp::Reverse;

use aspectd_core::review::{Polarity, Tally};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::counts::{Counts, Tallies};
use super::table::{Row, number, share, table};
use super::timeline;

const STYLE: &str = concat!(include_str!("../style.css"), include_str!("report.css"));
const TERMS_SHOWN: usize = 12;
/// The rest of a table is folded.
const ROWS_SHOWN: usize = 12;
const ROWS_KEPT: usize = 200;

pub fn html(counts: &Counts) -> String {
    let all = counts.all;
    let total = |tallies: &mut dyn Iterator<Item = &Tally>| tallies.map(|tally| tally.total()).sum::<u64>();
    let most = |polarity| {
        let mut rows = ranked(&counts.terms, |tally| tally.of(polarity));
        rows.truncate(TERMS_SHOWN);
        rows
    };
    let crowded: Vec<_> =
        counts.meta.iter().filter(|(_, values)| values.is_none()).map(|(field, _)| &**field).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { "What the reviews say" }
            style { (PreEscaped(STYLE)) }
            header {
                h1 { "What the reviews say" }
                p {
                    "A report by aspectd."
                    @if counts.repeats > 0 { " Repeated events left out: " (number(counts.repeats)) "." }
                    @if counts.left_out.superseded > 0 { " Events left out for a later one with the same review id: " (number(counts.left_out.superseded)) "." }
                    @if counts.left_out.deleted > 0 { " Events of deleted reviews left out: " (number(counts.left_out.deleted)) "." }
                }
            }
            main {
                section.wide id="totals" {
                    p { b { (number(counts.reviews.len() as u64)) } " reviews" }
                    p { b { (number(all.total())) } " aspects" }
                    p.positive { b { (share(all.positive, all.total())) } " + positive" }
                    p.negative { b { (share(all.negative, all.total())) } " − negative" }
                    p { b { (share(total(&mut counts.categories.values()), all.total())) } " have a category" }
                }
                (breakdown("categories", "By category", "Category", &counts.categories))
                (breakdown("languages", "By language", "Language", &counts.languages))
                @if let Some(time) = timeline::section(&counts.hours, all.total() - total(&mut counts.hours.values())) { (time) }
                section id="praised" { h2 { "Most praised terms" } (table("Term", &most(Polarity::Positive))) }
                section id="blamed" { h2 { "Most blamed terms" } (table("Term", &most(Polarity::Negative))) }
                @for (index, (field, values)) in counts.meta.iter().enumerate() {
                    @if let Some(values) = values { (breakdown(&format!("meta-{index}"), &format!("By {field}"), "Value", values)) }
                }
                (breakdown("uncategorised", "Frequent terms with no category", "Term", &counts.uncategorised))
                @if !crowded.is_empty() {
                    p.note.wide { "These fields have too many values to be shown unless --by names them: " bdi { (crowded.join(", ")) } }
                }
            }
        }
    };
    page.into_string() + "\n"
}

fn ranked(tallies: &Tallies, count: impl Fn(&Tally) -> u64) -> Vec<Row<'_>> {
    let mut rows: Vec<_> = tallies.iter().filter(|(_, tally)| count(tally) > 0).collect();
    rows.sort_by_key(|&(name, tally)| (Reverse(count(tally)), name));
    rows
}

fn breakdown(id: &str, title: &str, heading: &str, tallies: &Tallies) -> Markup {
    let rows = ranked(tallies, |tally| tally.total());
    let kept = &rows[..rows.len().min(ROWS_KEPT)];
    html! {
        section id=(id) {
            h2 { bdi { (title) } }
            (table(heading, &kept[..kept.len().min(ROWS_SHOWN)]))
            @if rows.len() > ROWS_SHOWN {
                details {
                    summary { "The next " (kept.len() - ROWS_SHOWN) @if rows.len() > kept.len() { ", of " (number(rows.len() as u64)) " in all" } }
                    (table(heading, &kept[ROWS_SHOWN..]))
                }
            }
        }
    }
}
