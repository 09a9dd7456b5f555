//! A list of reviews, each of whose opinions can be corrected.

use aspectd_core::review::Polarity;
use aspectd_core::taxonomy::NO_CATEGORY;
use maud::{Markup, html};

use super::words::{Links, day, number};
use crate::ask::{Listed, ListedMention, Listing, PAGE, Question};

const META_SHOWN: usize = 8;

fn sign(polarity: Polarity) -> &'static str {
    ["+", "−", "="][polarity as usize]
}

fn title(question: &Question) -> Markup {
    let subject = question.term.as_ref().or(question.category.as_ref().filter(|name| *name != NO_CATEGORY));
    html! {
        @if question.without_opinion { " that gave nothing" }
        @else if let Some(label) = &question.complaint { " with the complaint " bdi { (label) } }
        @else if let Some(label) = &question.praise { " with the praise " bdi { (label) } }
        @else if let Some(polarity) = question.polarity {
            " that " (["praise", "blame", "are neutral on"][polarity as usize]) " " bdi { (subject.map_or("something", |it| it)) }
        }
    }
}

fn scope(question: &Question) -> Markup {
    html! {
        @if let Some(from) = question.from { span { "From " (day(from)) } " " }
        @if let Some(to) = question.to { span { "To " (day(to)) } " " }
        @if let Some(lang) = &question.lang { span { "Language: " bdi { (lang) } } " " }
        @for (field, value) in &question.meta { span { bdi { (field) } ": " bdi { (value) } } " " }
        @if let Some(words) = &question.search { span { "Search: " bdi { (words) } } }
    }
}

fn is_asked_for(question: &Question, mention: &ListedMention) -> bool {
    question.complaint.as_ref().or(question.praise.as_ref()).is_some_and(|label| mention.labels.contains(label))
}

fn correction(review: &Listed, index: usize, mention: &ListedMention) -> Markup {
    let is_removed = mention.correction.as_ref().is_some_and(|correction| correction.removed);
    html! {
        details.correct id={ "correct-" (review.id) "-" (index) } {
            summary { @if mention.correction.is_some() { "Corrected" } @else { "Correct" } }
            form data-review=(review.id) data-event=(review.event_id) data-mention=(index) data-correction=[mention.correction.as_ref().and_then(|it| serde_json::to_string(it).ok())] {
                label {
                    "Opinion"
                    select name="polarity" {
                        @for polarity in Polarity::ALL {
                            option value=(polarity.name()) selected[polarity == mention.polarity && !is_removed] { (polarity.name()) }
                        }
                        option value="removed" selected[is_removed] { "not an opinion" }
                    }
                }
                label { "Category" input name="category" list="known-categories" maxlength="80" dir="auto" value=[&mention.category]; }
                button type="submit" { "Save" }
                @if mention.correction.is_some() { button type="submit" name="undo" { "Undo" } }
                p.problem role="alert" {}
            }
        }
    }
}

fn review(review: &Listed, question: &Question, may_correct: bool) -> Markup {
    html! {
        li {
            p.note {
                @if let Some(date) = review.timestamp.as_ref().and_then(|time| time.get(..10)?.parse().ok()) { span { (day(date)) } " " }
                @for (field, value) in review.meta.iter().take(META_SHOWN) { span { bdi { (field) } ": " bdi { (value) } } " " }
                span { bdi { (review.lang) } } " "
                @if let Some(id) = &review.review_id { span { "id: " bdi { (id) } } }
            }
            @if review.mentions.is_empty() { p.note { "No opinion was found." } }
            @for (index, mention) in review.mentions.iter().enumerate() {
                div.mention.asked[is_asked_for(question, mention)] {
                    p dir="auto" {
                        (mention.before)
                        @if mention.is_counted {
                            mark.(mention.polarity.name()) {
                                (mention.term) span.sign role="img" aria-label=(mention.polarity.name()) { (sign(mention.polarity)) }
                            }
                        } @else { s { (mention.term) } }
                        (mention.after)
                    }
                    small { bdi { (mention.labels.join(", ")) } }
                    @if may_correct { (correction(review, index, mention)) }
                }
            }
        }
    }
}

/// `categories` are offered for a correction. With none, the reader may not correct.
pub fn section(listing: &Listing, question: &Question, categories: Option<&[String]>) -> Markup {
    let page = |skip: usize| Links(Some(question)).address(|question| question.skip = skip);
    let end = question.skip + listing.reviews.len();
    html! {
        section.wide #reviews {
            a #back href={ "#" (question.of_answers().query()) } { "← The answers" }
            h2 tabindex="-1" { b { (number(listing.total as u64)) } @if listing.total == 1 { " review" } @else { " reviews" } (title(question)) }
            p.note { (scope(question)) }
            ol { @for listed in &listing.reviews { (review(listed, question, categories.is_some())) } }
            nav.row aria-label="Pages" {
                @if question.skip > 0 { a href=[page(question.skip.saturating_sub(PAGE))] { "Newer" } }
                @if end > question.skip { small { (number(question.skip as u64 + 1)) " to " (number(end as u64)) } }
                @if end < listing.total { a href=[page(end)] { "Older" } }
            }
            datalist #known-categories { @for category in categories.into_iter().flatten() { option value=(category) {} } }
        }
    }
}
