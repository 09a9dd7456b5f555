//! The XML of SemEval-2014, SemEval-2016 and MAMS.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use aspectd_core::review::{Aspect, ByteSpan, OffsetCounter, OffsetUnit, Polarity};
use roxmltree::{Document, Node};

use super::example::{Example, span_of_code_points};

pub fn parse(content: &str) -> Result<Vec<Example>> {
    let document = Document::parse(content.trim_start())?;
    let mut examples = Vec::new();
    for sentence in document.descendants().filter(|node| node.has_tag_name("sentence")) {
        let Some(text) = sentence.children().find(|node| node.has_tag_name("text")).and_then(|node| node.text()) else {
            continue;
        };
        let mut example = Example {
            id: sentence.attribute("id").map(str::to_owned),
            lang: sentence.attribute((roxmltree::NS_XML_URI, "lang")).map(str::to_owned),
            text: text.to_owned(),
            ..Example::default()
        };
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
    example.has_conflict |= term != "NULL" && spelling == "conflict";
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
        Some(span) => {
            example.labels.push(Aspect::label(span, polarity));
            example.add_category(Some(span), polarity, opinion.attribute("category"));
        }
        None => example.lost_labels += 1,
    }
    Ok(())
}

pub fn write(examples: &[Example], out: &mut impl Write) -> Result<()> {
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Reviews><Review rid=\"1\"><sentences>")?;
    for (number, example) in (1..).zip(examples) {
        let id = example.id.clone().unwrap_or_else(|| number.to_string());
        let lang = example.lang.as_ref().map_or(String::new(), |lang| format!(" xml:lang=\"{}\"", escape(lang)));
        writeln!(
            out,
            "<sentence id=\"{}\"{lang}>\n  <text>{}</text>\n  <Opinions>",
            escape(&id),
            escape(&example.text)
        )?;
        let mut offsets = OffsetCounter::new(&example.text, OffsetUnit::Codepoint);
        for label @ Aspect { span, polarity, .. } in &example.labels {
            let (term, from, to) =
                (escape(span.of(&example.text)), offsets.convert(span.start), offsets.convert(span.end));
            let categories = example.categories_of(label);
            let named = categories.iter().map(|name| format!(" category=\"{}\"", escape(name)));
            for category in named.chain(categories.is_empty().then(String::new)) {
                let polarity = polarity.name();
                writeln!(
                    out,
                    "    <Opinion target=\"{term}\"{category} polarity=\"{polarity}\" from=\"{from}\" to=\"{to}\"/>"
                )?;
            }
        }
        writeln!(out, "  </Opinions>\n</sentence>")?;
    }
    Ok(writeln!(out, "</sentences></Review></Reviews>")?)
}

/// XML cannot hold most control characters. A space in place of each keeps the offsets.
fn escape(text: &str) -> String {
    let is_forbidden = |c: char| (c < ' ' && !matches!(c, '\t' | '\n' | '\r')) || matches!(c, '\u{fffe}' | '\u{ffff}');
    html_escape::encode_double_quoted_attribute(&text.replace(is_forbidden, " ")).replace('\r', "&#13;")
}
