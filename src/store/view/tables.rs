//! Tables of places, categories and terms.

use aspectd_core::review::Polarity;
use aspectd_core::taxonomy::NO_CATEGORY;
use maud::{Markup, html};

use super::chart::meter;
use super::words::{Links, number, share};
use crate::ask::{Place, Question, Tallied};

const ROWS_KEPT: usize = 200;

fn head(names: &[&str]) -> Markup {
    html! { thead { tr { @for name in names { th scope="col" { bdi { (name) } } } } } }
}

/// Rows past the first `open` are folded on a screen, and printed all the same.
fn folded<T>(id: &str, names: &[&str], rows: &[T], open: usize, row: impl Fn(&T) -> Markup) -> Markup {
    let (first, rest) = rows[..rows.len().min(ROWS_KEPT)].split_at(rows.len().min(open));
    let table = |rows: &[T]| html! { table { (head(names)) tbody { @for it in rows { tr { (row(it)) } } } } };
    html! {
        @if rows.is_empty() { p.note { "None." } } @else { (table(first)) }
        @if !rest.is_empty() {
            details.printed id={ (id) "-more" } {
                summary { "The next " (rest.len()) @if rows.len() > ROWS_KEPT { ", of " (number(rows.len() as u64)) " in all" } }
                (table(rest))
            }
        }
    }
}

pub fn places(
    id: &str,
    name: &str,
    rows: &[Place],
    open: usize,
    links: Links,
    choose: impl Fn(&mut Question, &str),
) -> Markup {
    folded(
        id,
        &[name, "Reviews", "Complain", "Share", "Praise"],
        rows,
        open,
        |Place { value, group, top_complaint, .. }| {
            let listed = |count: u32, polarity| {
                links.list(number(count), |question| {
                    choose(question, value);
                    question.polarity = polarity;
                })
            };
            html! {
                th scope="row" {
                    @if let Some(address) = links.address(|it| choose(it, value)) { a href=(address) { bdi { (value) } } } @else { bdi { (value) } }
                    @if let Some(label) = top_complaint { small { bdi { (label) } } }
                }
                td { (listed(group.reviews, None)) }
                td { (listed(group.complaining, Some(Polarity::Negative))) }
                td.negative { (share(group.complaining, group.reviews)) (meter(f64::from(group.complaining) / f64::from(group.reviews))) }
                td { (listed(group.praising, Some(Polarity::Positive))) }
            }
        },
    )
}

pub fn tallies(id: &str, are_terms: bool, rows: &[Tallied], open: usize, links: Links) -> Markup {
    folded(id, &[if are_terms { "Term" } else { "Category" }, "Blame", "Praise", "Neutral"], rows, open, |row| {
        let listed = |polarity| {
            links.list(number(row.counts.of(polarity)), |question| {
                question.category = Some(row.category.as_deref().unwrap_or(NO_CATEGORY).to_owned());
                (question.term, question.polarity) = (are_terms.then(|| row.name.clone()), Some(polarity));
            })
        };
        html! {
            th scope="row" { bdi { (row.name) } }
            @for polarity in [Polarity::Negative, Polarity::Positive, Polarity::Neutral] { td { (listed(polarity)) } }
        }
    })
}
