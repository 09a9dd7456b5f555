//! Decides whether a candidate may replace the live model. It does no I/O.

use std::collections::BTreeMap;

use aspectd_registry::SetF1;
use serde::Serialize;

use super::plan::OWN_DEV;
use crate::eval::PolarityChanges;
use crate::eval::bootstrap::Estimates;
use crate::settings::RetrainSettings;

/// With fewer examples, a language's bootstrap interval is itself noise.
const FEWEST_EXAMPLES: usize = 30;

/// Both models on one held-out set.
#[derive(Debug, Serialize)]
pub struct Compared {
    #[serde(flatten)]
    pub f1: SetF1,
    /// The candidate's F1 less the live model's.
    pub gain: Estimates,
    /// The same over all examples together, so that a language with three of them decides nothing.
    pub overall_gain: f64,
    pub polarities: PolarityChanges,
    pub examples: BTreeMap<String, usize>,
}

/// The reasons to reject. `slowdown` is the candidate's time over the live model's.
pub fn objections(dev: &BTreeMap<String, Compared>, slowdown: f64, settings: &RetrainSettings) -> Vec<String> {
    let mut objections = Vec::new();
    let main: Vec<_> = dev.iter().filter(|(name, _)| *name == OWN_DEV || !dev.contains_key(OWN_DEV)).collect();
    let gain = main.iter().map(|(_, set)| set.overall_gain).sum::<f64>() / main.len() as f64;
    if gain.is_nan() || gain < 0.0 {
        let names: Vec<_> = main.iter().map(|(name, _)| name.as_str()).collect();
        objections.push(format!("the main score, F1 on {}, falls by {:.2}", names.join(" and "), -gain));
    }
    objections.extend(dev.iter().flat_map(|(name, set)| regressions(name, set, settings)));
    if slowdown > settings.max_slowdown {
        objections.push(format!(
            "it takes {slowdown:.2} times as long, and retrain.max_slowdown is {}",
            settings.max_slowdown
        ));
    }
    objections
}

/// `name` says on which set, and against which model if that is not the live one.
pub fn regressions(name: &str, set: &Compared, settings: &RetrainSettings) -> Vec<String> {
    let mut objections = Vec::new();
    // A language is given the benefit of its interval, which is wide where its sample is small.
    let is_telling = |lang: &String| set.examples.get(lang).is_some_and(|&count| count >= FEWEST_EXAMPLES);
    let languages = set.gain.languages.iter().filter(|(lang, _)| is_telling(lang));
    let languages = languages.map(|(lang, gain)| (lang.as_str(), gain));
    let has_mean = set.examples.len() > 1 && set.examples.keys().all(is_telling);
    let mean = has_mean.then_some(("the mean", &set.gain.mean));
    for (lang, gain) in languages.chain(mean).filter(|(_, gain)| gain.high < -settings.tolerance) {
        objections.push(format!(
            "on {name}, {lang} loses {:.1} (95% interval {:.1} to {:.1}), and retrain.tolerance is {}",
            -gain.value, -gain.high, -gain.low, settings.tolerance
        ));
    }
    let PolarityChanges { shared, mended, broken } = set.polarities;
    if set.polarities.gain().high < -settings.tolerance {
        objections.push(format!(
            "on {name}, of the {shared} terms that both models find, {broken} lose their right polarity \
                 and only {mended} gain it"
        ));
    }
    objections
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::bootstrap::Estimate;

    /// Each language's gain, and the half width of its interval.
    fn set(name: &str, gains: &[(&str, f64, f64)]) -> (String, Compared) {
        let estimate = |value: f64, width: f64| Estimate { value, low: value - width, high: value + width };
        let languages = gains.iter().map(|&(lang, value, width)| (lang.to_owned(), estimate(value, width))).collect();
        let mean = estimate(gains.iter().map(|gain| gain.1).sum::<f64>() / gains.len() as f64, 1.0);
        let f1 = SetF1 { candidate: BTreeMap::new(), live: BTreeMap::new() };
        let examples = gains.iter().map(|gain| (gain.0.to_owned(), 300)).collect();
        let (gain, polarities) = (Estimates { languages, mean }, PolarityChanges::default());
        (name.to_owned(), Compared { f1, overall_gain: mean.value, gain, polarities, examples })
    }

    fn judge<const N: usize>(sets: [(String, Compared); N], slowdown: f64) -> String {
        objections(&sets.into(), slowdown, &RetrainSettings::default()).join("; ")
    }

    #[test]
    fn the_main_score_is_the_users_set_where_there_is_one() {
        let semeval = || set("semeval", &[("fr", -0.5, 2.0)]);
        assert!(judge([semeval()], 1.0).contains("F1 on semeval, falls by 0.50"));
        assert_eq!(judge([semeval(), set(OWN_DEV, &[("en", 0.0, 2.0)])], 1.0), "");
        assert!(
            judge([set("semeval", &[("fr", 9.0, 2.0)]), set(OWN_DEV, &[("en", -0.1, 2.0)])], 1.0).contains(OWN_DEV)
        );
    }

    #[test]
    fn the_same_loss_is_noise_in_a_small_sample_and_a_regression_in_a_large_one() {
        let sets = |width| [set("semeval", &[("es", 9.0, 1.0), ("nl", -4.0, width)])];
        assert_eq!(judge(sets(3.5), 1.0), "");
        assert!(judge(sets(2.5), 1.0).contains("nl loses 4.0"));
    }

    #[test]
    fn small_losses_in_every_language_add_up() {
        let semeval = set("semeval", &[("es", -3.0, 3.0), ("nl", -3.0, 3.0)]);
        assert!(judge([semeval, set(OWN_DEV, &[("en", 20.0, 2.0)])], 1.0).contains("the mean loses 3.0"));
    }

    #[test]
    fn a_language_with_one_example_decides_nothing() {
        let (name, mut own) = set(OWN_DEV, &[("en", 5.0, 2.0), ("sw", -100.0, 0.0)]);
        own.overall_gain = 4.7;
        own.examples.insert("sw".to_owned(), 1);
        assert_eq!(judge([(name, own)], 1.0), "");
    }

    #[test]
    fn more_terms_found_do_not_excuse_worse_polarities() {
        let sets = |mended, broken| {
            let (name, own) = set(OWN_DEV, &[("en", 12.0, 4.0)]);
            [(name, Compared { polarities: PolarityChanges { shared: 80, mended, broken }, ..own })]
        };
        assert_eq!(judge(sets(3, 7), 1.0), "");
        assert!(judge(sets(3, 14), 1.0).contains("14 lose their right polarity and only 3 gain it"));
    }

    #[test]
    fn a_better_model_must_still_be_fast_enough() {
        assert!(judge([set("semeval", &[("fr", 9.0, 2.0)])], 1.6).contains("1.60 times as long"));
    }
}
