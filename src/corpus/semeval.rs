//! Reads the XML of SemEval-2014, SemEval-2016 and MAMS.

use anyhow::{Context, Result, ensure};
use roxmltree::{Document, Node};

use super::{Example, Label, span_of_code_points};
use crate::review::{ByteSpan, Polarity};

pub fn parse(content: &str) -> Result<Vec<Example>> {
    let document = Document::parse(content.trim_start())?;
    let mut examples = Vec::new();
    for sentence in document.descendants().filter(|node| node.has_tag_name("sentence")) {
        let Some(text) = sentence.children().find(|node| node.has_tag_name("text")).and_then(|node| node.text()) else {
            continue;
        };
        let mut example =
            Example { id: sentence.attribute("id").map(str::to_owned), text: text.to_owned(), ..Example::default() };
        for opinion in
            sentence.descendants().filter(|node| node.has_tag_name("Opinion") || node.has_tag_name("aspectTerm"))
        {
            add_label(&mut example, opinion)
                .with_context(|| format!("line {}", document.text_pos_at(opinion.range().start).row))?;
        }
        examples.push(example);
    }
    ensure!(!examples.is_empty(), "the XML has no <sentence> with a <text>");
    Ok(examples)
}

fn add_label(example: &mut Example, opinion: Node) -> Result<()> {
    let term = opinion.attribute("target").or(opinion.attribute("term")).unwrap_or("NULL");
    let spelling = opinion.attribute("polarity").unwrap_or_default();
    if term == "NULL" || spelling == "conflict" {
        return Ok(());
    }
    let polarity = Polarity::parse(spelling).with_context(|| format!("unknown polarity {spelling:?}"))?;
    let offset = |name| opinion.attribute(name)?.parse().ok();
    let by_offsets = || span_of_code_points(&example.text, offset("from")?, offset("to")?);
    let by_term = || {
        example.text.find(term).map(|start| ByteSpan::new(start, start + term.len())).filter(|span| !span.is_empty())
    };
    match by_offsets().or_else(by_term) {
        Some(span) => example.labels.push(Label { span, polarity }),
        None => example.lost_labels += 1,
    }
    Ok(())
}
