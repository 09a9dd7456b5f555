//! The report as one file, and what the live page puts into its frame.

use maud::{DOCTYPE, PreEscaped, html};

use super::words::{Links, number};
use super::{filters, overview, reviews};
use crate::ask::{Answers, Listing, Question};
use crate::keep::Loaded;

pub const STYLE: &str = include_str!("style.css");

pub fn page_of_answers(answers: &Answers, question: &Question, all: &Answers) -> String {
    html! { (filters::form(question, all)) (overview::sections(answers, Links(Some(question)))) }.into_string()
}

pub fn page_of_reviews(listing: &Listing, question: &Question, categories: Option<&[String]>) -> String {
    reviews::section(listing, question, categories).into_string()
}

/// It has no script, and loads nothing.
pub fn report(answers: &Answers, question: &Question, loaded: &Loaded) -> String {
    let left_out = [
        ("Repeated events left out", loaded.repeated),
        ("Events left out for a later one with the same review id", loaded.superseded),
        ("Deleted reviews left out", loaded.deleted),
    ];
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
                    @if let Some(lang) = &question.lang { " Language: " bdi { (lang) } "." }
                    @if let Some(category) = &question.category { " Category: " bdi { (category) } "." }
                    @for (field, value) in &question.meta { " " bdi { (field) } ": " bdi { (value) } "." }
                    @if let Some(words) = &question.search { " Search: " bdi { (words) } "." }
                    @for (what, count) in left_out { @if count > 0 { " " (what) ": " (number(count)) "." } }
                }
            }
            main { (overview::sections(answers, Links(None))) }
        }
    };
    page.into_string() + "\n"
}
