//! Labels that are kept apart from their texts, which may belong to someone else. Each line is a
//! labelled example with `sha256`, the start of its text's checksum, in place of `text`.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use aspectd_core::checksum;
use aspectd_formats::encoding::read_text;
use serde_json::{Map, Value};

use super::{Example, jsonl};

const DIGITS: usize = 16;

/// Those of the texts that the file has labels for, in the file's order.
pub fn labelled(texts: &[Example], file: &Path) -> Result<Vec<Example>> {
    let texts: HashMap<_, _> = texts.iter().map(|one| (checksum(&one.text)[..DIGITS].to_owned(), &one.text)).collect();
    let attached = |line: &str| -> Result<Option<Example>> {
        let mut fields: Map<String, Value> = serde_json::from_str(line)?;
        let name = fields.get("sha256").and_then(|name| name.as_str()?.get(..DIGITS));
        let name = name.with_context(|| format!("sha256 must have at least {DIGITS} digits"))?;
        let Some(&text) = texts.get(name) else { return Ok(None) };
        fields.insert("text".to_owned(), text.as_str().into());
        let mut example = jsonl::parse_line(&Value::from(fields).to_string())?;
        example.tidy();
        Ok(Some(example))
    };
    let mut examples = Vec::new();
    let content = read_text(file).with_context(|| format!("cannot read {}", file.display()))?;
    for (number, line) in (1..).zip(content.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        examples.extend(attached(line).with_context(|| format!("{}: line {number}", file.display()))?);
    }
    Ok(examples)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn labels_find_their_own_texts_and_no_others() {
        let line = |text: &str| {
            json!({"sha256": checksum(text), "aspects": [{"start": 4, "end": 7, "polarity": "negative"}]}).to_string()
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, [line("Bad tea"), line("Bad jam")].join("\n")).unwrap();
        let texts = ["Bad ham", "Bad tea"].map(|text| Example { text: text.to_owned(), ..Example::default() });
        let found = labelled(&texts, file.path()).unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|one| one.labels[0].span.of(&one.text))), ["tea"]);
    }
}
