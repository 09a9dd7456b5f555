//! Fits a recipe that uses the live model to that model's kind and shape.

use anyhow::{Context, Result, ensure};
use aspectd_inference::Kind;
use aspectd_inference::manifest::Manifest;

use super::recipe::{LIVE, Recipe};

/// A stage may be left with no data.
pub fn following(recipe: &Recipe, live: &Manifest) -> Result<Recipe> {
    let (wanted, found) = (recipe.kind.name(), live.kind.name());
    let cause = || format!("the recipe trains a {wanted} model from the live one, which is a {found} model");
    ensure!(recipe.kind == live.kind || recipe.kind == Kind::Tagger, cause());
    let mut recipe = Recipe {
        kind: live.kind,
        window_tokens: live.window_tokens,
        opinions: recipe.opinions || live.has_opinions(),
        ..recipe.clone()
    };
    if live.kind == Kind::Tagger {
        recipe.context_tokens.get_or_insert(live.context_tokens);
        return Ok(recipe);
    }
    // Only a tagger can teach, so the other kinds keep what they knew by the labelled data alone.
    for stage in &mut recipe.stages {
        stage.teachers.remove(LIVE);
        stage.train.retain(|source| recipe.data[&source.data].is_labelled());
    }
    if live.kind == Kind::Generator && recipe.encoder.is_none() {
        // The frozen tables and the architecture are those of the model that it was first trained from.
        let first = live.recipe["stage"].as_array().into_iter().flatten().rfind(|stage| stage["start_from"].is_null());
        let named = first.into_iter().chain([&live.recipe]).find_map(|table| table["encoder"].as_str());
        recipe.encoder = named.map(str::to_owned);
    }
    if recipe.has_data_for_every_stage() {
        recipe.validate().with_context(cause)?;
    }
    Ok(recipe)
}
