//! Praise and blame over time, as bars above and below a line.

use std::collections::BTreeMap;

use aspectd_core::review::{Polarity, Tally};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};
use maud::{Markup, html};

use super::table::{number, table};

const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 200.0;
const LEFT: f64 = 56.0;
const LABELS: usize = 8;

struct Period {
    name: &'static str,
    step: Span,
    format: &'static str,
    start: fn(DateTime) -> Option<DateTime>,
}

/// The shortest that gives at most some 70 bars.
fn period(hours: i64) -> Period {
    let period = |name, step, format, start| Period { name, step, format, start };
    match hours / 24 {
        0..3 => period("hour", 1.hour(), "%b %-d, %H:00", Some),
        3..70 => period("day", 1.day(), "%b %-d, %Y", |time| Some(time.start_of_day())),
        70..400 => period("week", 1.week(), "%b %-d, %Y", |time| {
            time.start_of_day().checked_sub(i64::from(time.weekday().to_monday_zero_offset()).days()).ok()
        }),
        400..2100 => period("month", 1.month(), "%b %Y", |time| Some(time.start_of_day().first_of_month())),
        _ => period("year", 1.year(), "%Y", |time| Some(time.start_of_day().first_of_year())),
    }
}

/// Empty periods have their bars too, so that the axis is true.
fn bars(hours: &BTreeMap<i64, Tally>) -> Option<(&'static str, Vec<(String, Tally)>)> {
    let (&first, &last) = (hours.keys().next()?, hours.keys().next_back()?);
    let period = period(last - first);
    let start = |hour: i64| (period.start)(TimeZone::UTC.to_datetime(Timestamp::from_second(hour * 3600).ok()?));
    let end = start(last)?;
    let mut bars: BTreeMap<_, _> = start(first)?
        .series(period.step)
        .take_while(|&time| time <= end)
        .map(|time| (time, Tally::default()))
        .collect();
    for (&hour, tally) in hours {
        let bar = bars.get_mut(&start(hour)?)?;
        Polarity::ALL.into_iter().for_each(|polarity| bar.add(polarity, tally.of(polarity)));
    }
    Some((
        period.name,
        bars.into_iter().map(|(time, tally)| (time.strftime(period.format).to_string(), tally)).collect(),
    ))
}

pub fn section(hours: &BTreeMap<i64, Tally>, undated: u64) -> Option<Markup> {
    let (period, bars) = bars(hours)?;
    let highest = |polarity| bars.iter().map(|(_, tally)| tally.of(polarity)).max().unwrap_or(0);
    let (above, below) = (highest(Polarity::Positive), highest(Polarity::Negative));
    let scale = HEIGHT / (above + below).max(1) as f64;
    let (axis, step) = (10.0 + above as f64 * scale, (WIDTH - LEFT - 40.0) / bars.len() as f64);
    let width = (step * 0.8).min(48.0);
    let round = |value: f64| format!("{value:.1}");
    Some(html! {
        section.wide id="time" {
            h2 { "By " (period) }
            p.note {
                "Praise is above the line and blame below it. Times are UTC."
                @if undated > 0 { " " (number(undated)) " aspects have no timestamp, and are left out." }
            }
            div.scroll tabindex="0" role="group" aria-label={ "Chart of praise and blame by " (period) } {
                svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT + 42.0) } aria-hidden="true" {
                    @for (y, sign, count) in [(10.0, "+", above), (10.0 + HEIGHT, "−", below)] {
                        @if count > 0 {
                            path.grid d={ "M" (LEFT) " " (y) "H" (WIDTH - 40.0) } {}
                            text x=(LEFT - 8.0) y=(y + 4.0) text-anchor="end" { (sign) (number(count)) }
                        }
                    }
                    @for (index, (label, tally)) in bars.iter().enumerate() {
                        @let middle = LEFT + step * (index as f64 + 0.5);
                        @let (up, down) = (tally.positive as f64 * scale, tally.negative as f64 * scale);
                        g {
                            title { (label) ": " (tally.positive) " positive, " (tally.negative) " negative" }
                            rect.positive x=(round(middle - width / 2.0)) y=(round(axis - up)) width=(round(width)) height=(round(up)) {}
                            rect.negative x=(round(middle - width / 2.0)) y=(round(axis)) width=(round(width)) height=(round(down)) {}
                        }
                        @if index % bars.len().div_ceil(LABELS) == 0 {
                            text x=(round(middle)) y=(HEIGHT + 34.0) text-anchor="middle" { (label) }
                        }
                    }
                    path.axis d={ "M" (LEFT) " " (round(axis)) "H" (WIDTH - 40.0) } {}
                }
            }
            details {
                summary { "As a table" }
                (table("Start", &bars.iter().map(|(label, tally)| (label, tally)).collect::<Vec<_>>()))
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_follow_the_calendar_and_gaps_stay() {
        let hour = |time: &str| time.parse::<Timestamp>().unwrap().as_second() / 3600;
        let one = Tally { positive: 1, ..Tally::default() };
        let times =
            ["2026-01-04T23:59:00Z", "2026-01-05T00:30:00+01:00", "2026-01-05T00:00:00Z", "2026-04-01T00:00:00Z"];
        let (period, weeks) = bars(&times.map(|time| (hour(time), one)).into()).unwrap();
        assert_eq!((period, weeks.len()), ("week", 14));
        assert_eq!(
            weeks[..3].iter().map(|(label, tally)| (&**label, tally.total())).collect::<Vec<_>>(),
            [("Dec 29, 2025", 1), ("Jan 5, 2026", 1), ("Jan 12, 2026", 0)]
        );
    }
}
