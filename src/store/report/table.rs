//! Tallies and numbers, as the report shows them.

use aspectd_core::review::Tally;
use maud::{Markup, html};

pub type Row<'a> = (&'a String, &'a Tally);

/// Blame grows to the left of a line and praise to its right, each beside its number.
pub fn table(heading: &str, rows: &[Row]) -> Markup {
    let widest = rows.iter().map(|(_, tally)| tally.positive.max(tally.negative)).max().unwrap_or(0).max(1);
    let bar = |count: u64| html! { span.bar style={ "--share:" (format!("{:.3}", count as f64 / widest as f64)) } {} };
    html! {
        @if rows.is_empty() {
            p.note { "None." }
        } @else {
            table {
                thead { tr {
                    th scope="col" { (heading) }
                    th.negative scope="col" { "− Blame" }
                    th.positive scope="col" { "+ Praise" }
                    th.neutral scope="col" { "Neutral" }
                } }
                tbody { @for (name, tally) in rows { tr {
                    th scope="row" { bdi { (name) } }
                    td.negative { div { (number(tally.negative)) (bar(tally.negative)) } }
                    td.positive { div { (bar(tally.positive)) (number(tally.positive)) } }
                    td.neutral { (number(tally.neutral)) }
                } } }
            }
        }
    }
}

pub fn share(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

pub fn number(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", number(count / 1000), count % 1000) }
}
