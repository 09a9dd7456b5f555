//! The page's form, which says which reviews it is about.

use maud::{Markup, html};

use crate::ask::{Answers, Place, Question};

/// A page with more fields has them in its tables.
const MOST_FIELDS: usize = 3;

fn choice<'a>(label: &str, name: &str, chosen: Option<&'a str>, values: impl Iterator<Item = &'a str>) -> Markup {
    let mut values: Vec<_> = values.chain(chosen).collect();
    values.sort_by_key(|value| (value.to_lowercase(), *value));
    values.dedup();
    html! {
        label {
            bdi { (label) }
            select name=(name) {
                option value="" { "All" }
                @for value in values { option value=(value) selected[Some(value) == chosen] { (value) } }
            }
        }
    }
}

fn values(places: &[Place]) -> impl Iterator<Item = &str> {
    places.iter().map(|place| &*place.value)
}

/// `all` are the answers with no filter, so that one choice leaves the others open.
pub fn form(question: &Question, all: &Answers) -> Markup {
    let chosen = |field: &str| question.meta.iter().position(|(name, _)| name == field);
    let fields =
        all.places.iter().enumerate().filter(|(index, it)| *index < MOST_FIELDS || chosen(&it.field).is_some());
    let fields: Vec<_> = fields.map(|(_, field)| (field, chosen(&field.field))).collect();
    let others =
        question.meta.iter().enumerate().filter(|(index, _)| fields.iter().all(|(_, chosen)| *chosen != Some(*index)));
    html! {
        form.wide #filters role="search" {
            label { "From" input type="date" name="from" value=[question.from]; }
            label { "To" input type="date" name="to" value=[question.to]; }
            (choice("Language", "lang", question.lang.as_deref(), values(&all.languages)))
            (choice("Category", "category", question.category.as_deref(), all.categories.iter().map(|it| &*it.name)))
            @for (field, chosen) in &fields {
                (choice(&field.field, &format!("meta.{}", field.field), chosen.map(|at| &*question.meta[at].1), values(&field.values)))
            }
            @for (_, (field, value)) in others { (choice(field, &format!("meta.{field}"), Some(value), std::iter::empty())) }
            @for field in &question.by { input type="hidden" name="by" value=(field); }
            label { "Search" input type="search" name="search" dir="auto" value=[&question.search]; }
            label.tick { input type="checkbox" name="skip_repeats" value="true" checked[question.skip_repeats]; "Count equal texts once" }
            div.row {
                button type="submit" { "Apply" }
                @if *question != Question::default() { a href="#" { "Clear" } }
                button #download type="button" { "Download CSV" }
            }
        }
    }
}
