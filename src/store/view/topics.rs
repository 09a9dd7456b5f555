//! Lists of complaints and of praise.

use std::cmp::Reverse;

use aspectd_core::taxonomy::NO_CATEGORY;
use maud::{Markup, html};

use super::chart::sparkline;
use super::words::{Links, day, number, percent};
use crate::ask::{Answers, Question, Shift, Topic, Trend};
use crate::review::is_rating;

const PLACES_SHOWN: usize = 3;

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub answers: &'a Answers,
    pub links: Links<'a>,
    pub is_praise: bool,
}

/// The places with the most reviews of it, for each field.
pub fn top_places(topic: &Topic) -> impl Iterator<Item = (&String, Vec<(&String, u32)>)> {
    topic.by.iter().filter(|(field, values)| !is_rating(field) && !values.is_empty()).map(|(field, values)| {
        let mut values: Vec<_> = values.iter().map(|(value, count)| (value, *count)).collect();
        values.sort_by_key(|&(_, count)| Reverse(count));
        values.truncate(PLACES_SHOWN);
        (field, values)
    })
}

impl Side<'_> {
    fn listed(self, shown: impl maud::Render, topic: &Topic, narrow: impl FnOnce(&mut Question)) -> Markup {
        self.links.list(shown, |question| {
            *if self.is_praise { &mut question.praise } else { &mut question.complaint } = Some(topic.label.clone());
            // Two rows have one label where only some events have categories.
            let others = self.answers.complaints.iter().chain(&self.answers.praise);
            if others.filter(|other| other.label == topic.label).any(|other| other.category != topic.category) {
                question.category = Some(topic.category.as_deref().unwrap_or(NO_CATEGORY).to_owned());
            }
            narrow(question);
        })
    }

    fn shift(self, topic: &Topic, shift: &Shift) -> Markup {
        let place = shift.field.clone().zip(shift.value.clone());
        let last = self.answers.timeline.last().map(|bar| bar.to);
        let count = self.listed(format!("{} reviews", number(shift.reviews)), topic, |question| {
            (question.from, question.to) = (Some(shift.since), last);
            question.meta.extend(place.clone());
        });
        html! {
            p.shift {
                @if let Some((field, value)) = &place { "At " bdi { (field) } " " b { bdi { (value) } } ", from " } @else { "From " }
                (percent(shift.earlier_share)) " to " b { (percent(shift.share)) } " since " (day(shift.since)) ", in " (count) "."
            }
        }
    }

    fn row(self, topic: &Topic, quotes: usize) -> Markup {
        let trend = topic.trend.map(|trend| (trend, <&str>::from(trend)));
        html! {
            li {
                div.head {
                    h3 { bdi { (topic.label) } }
                    @if let Some((trend, name)) = trend.filter(|_| !self.is_praise || topic.trend != Some(Trend::Steady)) {
                        span.trend.(if self.is_praise && trend == Trend::New { "better" } else { name }) { (name) }
                    }
                    (sparkline(topic, &self.answers.timeline))
                    span.figure { b { (self.listed(number(topic.reviews), topic, |_| ())) } " " small { (percent(topic.share)) } }
                }
                @for shift in topic.change.iter().chain(&topic.rising_at) { (self.shift(topic, shift)) }
                @for quote in topic.quotes.iter().take(quotes) { blockquote dir="auto" { (quote) } }
                p.note {
                    @if let Some(stars) = topic.stars { span.stars { (format!("{stars:+.1}").replace('-', "−")) " stars" } " " }
                    @for (field, values) in top_places(topic).take(2) {
                        span {
                            bdi { (field) } ": "
                            @for (index, (value, count)) in values.into_iter().enumerate() {
                                @if index > 0 { ", " }
                                bdi { (value) } " (" (self.listed(number(count), topic, |it| it.meta.push((field.clone(), value.clone())))) ")"
                            }
                        } " "
                    }
                }
            }
        }
    }

    /// Those past the first `open` are folded, and have one quote.
    pub fn list(self, id: &str, topics: &[Topic], open: usize, none: &str) -> Markup {
        let (first, rest) = topics.split_at(topics.len().min(open));
        html! {
            @if topics.is_empty() { p.note { (none) } }
            ol.topics { @for topic in first { (self.row(topic, 2)) } }
            @if !rest.is_empty() {
                details.printed[id == "rising"] id={ (id) "-more" } {
                    summary { "The next " (rest.len()) }
                    ol.topics start=(open + 1) { @for topic in rest { (self.row(topic, 1)) } }
                }
            }
        }
    }
}
