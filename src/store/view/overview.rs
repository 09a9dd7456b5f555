//! What customers complain about, where, and whether it is getting worse, in that order.

use aspectd_core::review::Polarity;
use maud::{Markup, html};

use super::chart::timeline;
use super::tables::{places, tallies};
use super::topics::Side;
use super::words::{Links, day, number, share};
use crate::ask::{Answers, Field, Question};
use crate::grouping::UNSPECIFIED;

fn totals(answers: &Answers, links: Links) -> Markup {
    let figure = |count: u32, narrow: fn(&mut Question)| html! { b { (links.list(number(count), narrow)) } };
    let of_all = |count| share(count, answers.reviews);
    html! {
        section.wide #totals {
            p {
                (figure(answers.reviews, |_| ())) " reviews"
                @if let Some((first, last)) = answers.timeline.first().zip(answers.timeline.last()) { ", " (day(first.from)) " to " (day(last.to)) }
            }
            p.negative { (figure(answers.complaining, |it| it.polarity = Some(Polarity::Negative))) " complain, " (of_all(answers.complaining)) }
            p.positive { (figure(answers.praising, |it| it.polarity = Some(Polarity::Positive))) " praise, " (of_all(answers.praising)) }
            p { (figure(answers.without_opinion, |it| it.without_opinion = true)) " gave nothing, " (of_all(answers.without_opinion)) }
            @if let Some(stars) = answers.stars { p { b { (format!("{stars:.1}")) } " stars on average" } }
            @if answers.repeats > 0 { p { b { (number(answers.repeats)) } " repeats left out" } }
        }
    }
}

fn place(index: usize, Field { field, values }: &Field, open: usize, links: Links) -> Markup {
    let id = format!("meta-{index}");
    let choose = |question: &mut Question, value: &str| {
        let chosen = (field.clone(), value.to_owned());
        question.meta.retain(|other| *other != chosen);
        question.meta.push(chosen);
    };
    html! {
        section id=(id) {
            h2 { "By " bdi { (field) } }
            (places(&id, field, values, open, links, choose))
            @if index == 0 { p.note { "Ranked by the share that complains, allowing for small numbers." } }
        }
    }
}

pub fn sections(answers: &Answers, links: Links) -> Markup {
    // Paper has room for more than a first screen has.
    let (topics, rows) = if links.0.is_some() { (6, 6) } else { (10, 25) };
    let (blame, praise) = (Side { answers, links, is_praise: false }, Side { answers, links, is_praise: true });
    let can_tell = answers.complaints.iter().any(|topic| topic.trend.is_some());
    let no_rise =
        if can_tell { "Nothing is rising by more than chance." } else { "There are too few reviews or dates to tell." };
    let terms =
        |id: &str, title: &str, rows| html! { section id=(id) { h2 { (title) } (tallies(id, true, rows, 12, links)) } };
    html! {
        (totals(answers, links))
        section.negative #complaints {
            h2 { "What customers complain about" }
            (blame.list("complaints", &answers.complaints, topics, "No complaint was found."))
            @if answers.unspecified > 0 {
                p.note {
                    "Reviews that complain of nothing in particular: "
                    (links.list(number(answers.unspecified), |it| it.complaint = Some(UNSPECIFIED.to_owned()))) "."
                }
            }
        }
        div.column #where {
            section.negative #rising { h2 { "What is getting worse" } (blame.list("rising", &answers.rising, topics / 2, no_rise)) }
            @if let Some(field) = answers.places.first() { (place(0, field, rows, links)) }
        }
        (timeline(answers, links))
        section.positive #praise { h2 { "What they praise" } (praise.list("praise", &answers.praise, topics, "No praise was found.")) }
        div.column #groups {
            @if !answers.categories.is_empty() {
                section #categories { h2 { "By category" } (tallies("categories", false, &answers.categories, 12, links)) }
            }
            section #languages {
                h2 { "By language" }
                (places("languages", "Language", &answers.languages, rows, links, |it, lang| it.lang = Some(lang.to_owned())))
            }
        }
        @for (index, field) in answers.places.iter().enumerate().skip(1) { (place(index, field, rows, links)) }
        (terms("blamed", "Most blamed terms", &answers.blamed_terms))
        (terms("praised", "Most praised terms", &answers.praised_terms))
        (terms("uncategorised", "Frequent terms with no category", &answers.uncategorised_terms))
        p.note.wide #method {
            "Every number counts reviews. Stars are the mean of the reviews with a complaint or a praise, less that of the others."
            @if !answers.crowded_fields.is_empty() {
                " These fields have too many values to be shown unless they are asked for: " bdi { (answers.crowded_fields.join(", ")) } "."
            }
        }
    }
}
