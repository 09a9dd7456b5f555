//! Shrinks a SentencePiece vocabulary, since the word table is most of a bundle's size.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde_json::Value;

/// Keeps the control tokens, every single character and the `used` ids, then fills up to `size`
/// with the likeliest pieces. Any text can still be spelt, in any language.
pub fn prune(tokenizer_json: &[u8], used: &HashSet<u32>, size: usize) -> Result<Vec<u8>> {
    let mut tokenizer: Value = serde_json::from_slice(tokenizer_json)?;
    let pieces: Vec<(String, f64)> = serde_json::from_value(tokenizer["model"]["vocab"].take())
        .ok()
        .context("only a SentencePiece vocabulary, such as XLM-R's, can be pruned; remove [vocabulary]")?;
    // Control tokens have the best score, 0. Those in front keep their ids.
    let is_needed = |id: usize| used.contains(&(id as u32)) || pieces[id].0.chars().count() == 1 || pieces[id].1 == 0.0;
    let mut ids: Vec<usize> = (0..pieces.len()).collect();
    ids.sort_by(|&a, &b| is_needed(b).cmp(&is_needed(a)).then(pieces[b].1.total_cmp(&pieces[a].1)));
    ids.truncate(size.max(ids.iter().filter(|&&id| is_needed(id)).count()));
    ids.sort_unstable();

    for added in tokenizer["added_tokens"].as_array_mut().into_iter().flatten() {
        added["id"] =
            ids.iter().position(|&id| added["id"] == id).context("an added token is not in the vocabulary")?.into();
    }
    let kept = ids.iter().map(|&id| (&pieces[id].0, (pieces[id].1 * 1e3).round() / 1e3));
    tokenizer["model"]["vocab"] = serde_json::to_value(kept.collect::<Vec<_>>())?;
    tokenizer["model"]["type"] = "Unigram".into();
    Ok(serde_json::to_vec(&tokenizer)?)
}
