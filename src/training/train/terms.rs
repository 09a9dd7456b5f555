//! What a model may be used for, by all that went into it. Dev data counts, since it chooses the
//! weights. Test data does not.

use aspectd_inference::manifest::{Manifest, Terms};
use aspectd_system::UsageError;

use super::data::DataSets;
use super::recipe::Recipe;

/// Refuses a source that would make an open model something else.
pub fn of_model(recipe: &Recipe, sets: &DataSets, live: Option<&Manifest>) -> Result<Option<Terms>, UsageError> {
    let data = sets.iter().filter(|(name, _)| !recipe.test.contains(name));
    let mut sources: Vec<_> = data.map(|(name, set)| (format!("data.{name}"), "terms", set.record.terms)).collect();
    if recipe.stages.iter().any(|stage| stage.start_from.is_none()) {
        sources.push(("the encoder".to_owned(), "encoder_terms", recipe.encoder_terms));
    }
    sources.extend(live.map(|live| (format!("the live model {}", live.version), "terms", live.terms)));

    let with = |wanted| sources.iter().find(|(.., terms)| *terms == wanted);
    let fault = match (with(Some(Terms::Research)), with(None)) {
        (Some((source, ..)), _) => Some((Some(Terms::Research), format!("{source} is for research only"))),
        (None, Some((source, key, _))) => {
            Some((None, format!("{source} has no {key} that say it is \"open\" or \"own\"")))
        }
        (None, None) => None,
    };
    match (recipe.terms.or(live.and_then(|live| live.terms)), fault) {
        (Some(Terms::Research), _) => Ok(Some(Terms::Research)),
        (_, None) => Ok(Some(Terms::Open)),
        (None, Some((terms, _))) => Ok(terms),
        (Some(_), Some((_, fault))) => Err(UsageError(format!(
            "the model is to be open, and {fault}. Leave that out, or give the recipe terms = \"research\""
        ))),
    }
}

#[cfg(test)]
mod tests {
    use aspectd_inference::{Builtin, Bundle};

    use super::super::data::DataSet;
    use super::*;

    const PRETRAINED: &str = r#"encoder = "x"
        stage = [{ name = "only", train = [{ data = "train" }] }]"#;
    const FROM_LIVE: &str = r#"stage = [{ name = "only", start_from = "live", train = [{ data = "train" }] }]"#;
    const TAUGHT_BY_LIVE: &str = r#"encoder = "x"
        encoder_terms = "open"
        stage = [{ name = "only", teachers = { live = 1.0 }, train = [{ data = "train" }] }]"#;

    /// `data` are the terms of train, dev and test.
    fn terms(keys: &[&str], data: [&str; 3], live: Option<Builtin>) -> Result<Option<Terms>, String> {
        let mut toml =
            "schema = 'aspectd.recipe/1'\nname = 'x'\ndev = ['dev']\ntest = ['test']\n".to_owned() + &keys.join("\n");
        for (name, terms) in ["train", "dev", "test"].into_iter().zip(data) {
            toml += &format!("\ndata.{name}.files = ['x']");
            if !terms.is_empty() {
                toml += &format!("\ndata.{name}.terms = '{terms}'");
            }
        }
        let recipe = Recipe::parse(&toml).unwrap();
        let set = |name: &String| (name.clone(), DataSet::new(&recipe, name, Vec::new(), String::new(), |_| false));
        let live = live.map(|which| Bundle::builtin(which).unwrap().manifest);
        of_model(&recipe, &recipe.data.keys().map(set).collect(), live.as_ref()).map_err(|error| error.0)
    }

    #[test]
    fn an_open_recipe_refuses_each_way_in_for_other_terms() {
        let (open, encoder) = ("terms = 'open'", "encoder_terms = 'open'");
        assert_eq!(terms(&[open, encoder, PRETRAINED], ["own", "open", "research"], None), Ok(Some(Terms::Open)));
        for (found, cause) in [
            (terms(&[open, encoder, PRETRAINED], ["research", "open", ""], None), "data.train is for research"),
            (terms(&[open, encoder, PRETRAINED], ["open", "research", ""], None), "data.dev is for research"),
            (terms(&[open, encoder, PRETRAINED], ["", "open", ""], None), "data.train has no terms"),
            (terms(&[open, PRETRAINED], ["open"; 3], None), "no encoder_terms"),
            (terms(&[open, FROM_LIVE], ["open"; 3], Some(Builtin::Default)), "the live model default-"),
            (terms(&[open, TAUGHT_BY_LIVE], ["open"; 3], Some(Builtin::Default)), "the live model default-"),
            (terms(&[FROM_LIVE], ["research", "open", ""], Some(Builtin::Open)), "data.train is for research"),
        ] {
            assert!(found.as_ref().is_err_and(|error| error.contains(cause)), "{found:?} for {cause}");
        }
    }

    #[test]
    fn a_model_has_the_strictest_terms_of_its_sources() {
        let research = Ok(Some(Terms::Research));
        assert_eq!(terms(&[FROM_LIVE], ["own"; 3], Some(Builtin::Open)), Ok(Some(Terms::Open)));
        assert_eq!(terms(&[FROM_LIVE], ["own"; 3], Some(Builtin::Default)), research);
        assert_eq!(terms(&["terms = 'research'", FROM_LIVE], ["research"; 3], Some(Builtin::Open)), research);
        assert_eq!(terms(&[PRETRAINED], ["", "research", ""], None), research);
        assert_eq!(terms(&[PRETRAINED], ["open"; 3], None), Ok(None));
    }
}
