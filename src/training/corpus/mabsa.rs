//! M-ABSA: `text####[['term', 'category', 'polarity'], …]`, with no offsets.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use aspectd_core::review::{Aspect, ByteSpan, Polarity};
use aspectd_formats::encoding::read_text;

use super::example::{Example, Matching, occurrences};

pub fn parse(content: &str, path: &Path) -> Result<Vec<Example>> {
    let english = english_file(path).unwrap_or_default();
    let originals: Vec<_> = english.lines().collect();
    let is_parallel = originals.len() == content.lines().count();
    let mut examples = Vec::new();
    for (index, line) in content.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let mut example = parse_line(line).with_context(|| format!("line {}", index + 1))?;
        if is_parallel {
            example.translation_of = originals[index].rsplit_once("####").map(|(text, _)| text.to_owned());
        }
        examples.push(example);
    }
    Ok(examples)
}

/// The set keeps `<domain>/<language>/<split>.txt`, line for line in each language.
fn english_file(path: &Path) -> Option<String> {
    let path = std::path::absolute(path).ok()?;
    read_text(&path.parent()?.parent()?.join("en").join(path.file_name()?)).ok()
}

fn parse_line(line: &str) -> Result<Example> {
    let (text, triples) = line.rsplit_once("####").context("no #### between the text and its labels")?;
    let mut example = Example { text: text.to_owned(), matching: Matching::Terms, ..Example::default() };
    for [term, category, spelling] in read_triples(triples) {
        if term.eq_ignore_ascii_case("null") || spelling == "conflict" {
            continue;
        }
        let Some(polarity) = Polarity::parse(&spelling) else {
            example.lost_labels += 1;
            continue;
        };
        // A term listed with two polarities is most likely mentioned twice.
        let places = occurrences(text, &term);
        let is_free =
            |span: &&ByteSpan| example.labels.iter().all(|label| label.span != **span || label.polarity == polarity);
        match places.iter().find(is_free).or(places.first()) {
            Some(&span) => {
                example.labels.push(Aspect::label(span, polarity));
                example.add_category(Some(span), polarity, Some(&category));
            }
            None => example.lost_labels += 1,
        }
    }
    Ok(example)
}

/// A triple that cannot be read comes back empty.
fn read_triples(triples: &str) -> Vec<[String; 3]> {
    if let Ok(triples) = serde_json::from_str::<Vec<[String; 3]>>(triples) {
        return triples
            .into_iter()
            .map(|[term, category, spelling]| [term.trim().to_owned(), category, spelling])
            .collect();
    }
    let triples = triples.split("']").filter(|triple| triple.contains(char::is_alphanumeric));
    triples.map(|triple| read_triple(triple).unwrap_or_default()).collect()
}

/// The labels look like Python, but 862 lines of the set leave quotes unescaped or brackets
/// unmatched, so each triple is read from its right, where the fields are plain.
fn read_triple(triple: &str) -> Option<[String; 3]> {
    let (rest, spelling) = triple.rsplit_once('\'')?;
    let (term, category) = rest.trim_end().strip_suffix(',')?.rsplit_once(',')?;
    let term = term
        .trim_start_matches([',', ' ', '[', ']'])
        .trim_end()
        .strip_prefix(['\'', '"'])?
        .strip_suffix(['\'', '"'])?;
    let category = category.trim_matches([' ', '\'', '"']).to_owned();
    Some([term.trim().replace("\\'", "'").replace("\\\\", "\\"), category, spelling.to_owned()])
}

pub fn write(example: &Example, out: &mut impl Write) -> Result<()> {
    let one_line = |text: &str| text.replace(['\r', '\n'], " ");
    let triple = |label: &Aspect| {
        let term = one_line(label.span.of(&example.text)).replace('\\', "\\\\").replace('\'', "\\'");
        let categories = example.categories_of(label);
        let names = categories.iter().map(|name| one_line(name).replace(['\'', ','], " "));
        let triple = |category| format!("['{term}', '{category}', '{}']", label.polarity.name());
        Vec::from_iter(names.chain(categories.is_empty().then(|| "NULL".to_owned())).map(triple)).join(", ")
    };
    Ok(writeln!(
        out,
        "{}####[{}]",
        one_line(&example.text),
        example.labels.iter().map(triple).collect::<Vec<_>>().join(", ")
    )?)
}
