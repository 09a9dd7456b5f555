//! Writes a data set as the trainer reads it: a line of token ids and tags for each window.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use aspectd_core::checksum;
use aspectd_core::text::Tokenizer;
use aspectd_core::text::language::known_or_detected;
use aspectd_inference::kinds::generator::Wording;
use aspectd_inference::{Kind, tags};
use serde_json::json;

use super::data::DataSet;
use super::recipe::Recipe;

/// The tag that the trainer's loss skips.
const NO_TAG: i64 = -100;

/// The file is named by its content, and so is all that is made from it.
pub fn write(set: &DataSet, name: &str, tokenizer: &Tokenizer, recipe: &Recipe, folder: &Path) -> Result<PathBuf> {
    let wording = (recipe.kind == Kind::Generator).then(|| Wording::new(tokenizer)).transpose()?;
    let (mut lines, mut tokens) = (String::new(), 0);
    for example in set.examples.iter().filter(|example| !set.is_labelled || example.lost_labels == 0) {
        for passage in recipe.windowing().passages(tokenizer.sentences(&example.text)?) {
            let tags = tags::encode(&passage.tokens, example.labels.iter().map(|label| (label.span, label.polarity)));
            for window in passage.windows {
                let (read, tags) = (&passage.tokens[window.reads.clone()], &tags[window.reads]);
                tokens += read.len();
                let line = match &wording {
                    Some(wording) => json!({
                        "ids": wording.prompted(read, Some(known_or_detected(example.lang.as_deref(), &example.text))),
                        "target": wording.target(read, &tags::terms(tags), recipe.window_tokens),
                    }),
                    None => json!({"ids": tokenizer.framed(read), "tags": set.is_labelled.then(|| framed(tags))}),
                };
                lines += &line.to_string();
                lines.push('\n');
            }
        }
    }
    ensure!(tokens > 0, "data.{name} has no text");
    tracing::info!(data = name, windows = lines.lines().count(), tokens, "tokenised");
    let file = folder.join(format!("{name}-{}.jsonl", &checksum(&lines)[..12]));
    fs::write(&file, lines)?;
    Ok(file)
}

fn framed(tags: &[usize]) -> Vec<i64> {
    [NO_TAG].into_iter().chain(tags.iter().map(|&tag| tag as i64)).chain([NO_TAG]).collect()
}
