//! A taxonomy: listed terms first, and then meaning.

use super::examples::Examples;
use super::lists::Lists;
use super::settings::{Categories, Preset, TaxonomySettings, Terms};
use crate::review::{Polarity, ReviewEvent};

#[derive(Default)]
pub struct Taxonomy {
    settings: TaxonomySettings,
    lists: Lists,
    examples: Examples,
    ignored: Lists,
}

impl Taxonomy {
    /// A file that the settings name must have been read into them.
    pub fn new(settings: TaxonomySettings) -> Result<Self, String> {
        let preset = settings.preset.map(Preset::categories).transpose()?;
        let categories = preset.as_ref().unwrap_or(&settings.categories);
        let ignored = Categories::from([("ignore".to_owned(), Terms::InAnyLanguage(settings.ignore.clone()))]);
        Ok(Self {
            lists: Lists::new(categories)?,
            examples: if settings.by_meaning { Examples::new(categories) } else { Examples::default() },
            ignored: Lists::new(&ignored)?,
            settings,
        })
    }

    /// The categories that these settings would give, without the work of indexing them.
    pub fn names(settings: &TaxonomySettings) -> Result<Vec<String>, String> {
        let preset = settings.preset.map(Preset::categories).transpose()?;
        Ok(preset.as_ref().unwrap_or(&settings.categories).keys().cloned().collect())
    }

    pub fn settings(&self) -> &TaxonomySettings {
        &self.settings
    }

    pub fn categories(&self) -> impl Iterator<Item = &str> {
        self.lists.categories.iter().map(String::as_str)
    }

    /// Whether it has no categories.
    pub fn is_empty(&self) -> bool {
        self.lists.categories.is_empty()
    }

    pub fn categorise(&self, mut event: ReviewEvent) -> ReviewEvent {
        for aspect in event.aspects.iter_mut().chain(&mut event.implicit) {
            let mut opinions = aspect.opinions.iter().flatten();
            let by_opinion =
                || opinions.find_map(|words| self.category_of_opinion(&words.term, aspect.polarity, &event.lang));
            aspect.category = self.category(&aspect.term, &event.lang).or_else(by_opinion).map(str::to_owned);
        }
        event
    }

    pub fn category(&self, term: &str, lang: &str) -> Option<&str> {
        if self.is_empty() {
            return None;
        }
        let category = self.lists.category(term, lang).or_else(|| self.examples.nearest(term, lang))?;
        Some(&self.lists.categories[category])
    }

    /// For an aspect whose term has none.
    pub fn category_of_opinion(&self, words: &str, polarity: Polarity, lang: &str) -> Option<&str> {
        Some(&self.lists.categories[self.examples.of_opinion(words, polarity, lang)?])
    }

    pub fn ignores(&self, term: &str, lang: &str) -> bool {
        !self.settings.ignore.is_empty() && self.ignored.has(term, lang)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taxonomy(toml: &str) -> Result<Taxonomy, String> {
        let mut file: toml::Table = toml::from_str(toml).unwrap();
        let settings: TaxonomySettings =
            file.remove("taxonomy").unwrap().try_into().map_err(|error: toml::de::Error| error.to_string())?;
        Taxonomy::new(TaxonomySettings { by_meaning: false, ..settings })
    }

    #[test]
    fn the_restaurant_example_sees_through_case_accents_inflection_and_longer_terms() {
        let restaurants = taxonomy(include_str!("../../../config/restaurants.toml")).unwrap();
        for (lang, term, category) in [
            ("en", "Waiters", Some("service")),
            ("fr-CA", "SERVEURS", Some("service")),
            ("ru", "официанты", Some("service")),
            ("und", "официантами", Some("service")),
            ("es", "atencion", Some("service")),
            ("tr", "FİYATLARI", Some("price")),
            ("en", "wine prices", Some("price")),
            ("en", "price of the wine", Some("price")),
            ("fr", "prix du vin", Some("price")),
            ("fr", "l'excellente carte des vins du mois", Some("drinks")),
            ("nl", "knolselderijsoep", Some("food")),
            ("en", "wine</b> <b>list", Some("drinks")),
            ("pt", "camareros", Some("service")),
            ("tr", "garsonlar", Some("service")),
            ("tr", "mercimek çorbası", Some("food")),
            ("ru", "горячие напитки", Some("drinks")),
            ("und", "pizza prices", Some("price")),
            ("fr", "restaurant", None),
            ("el", "ισαισα", None),
            ("en", "pain", None),
            ("de", "pain", None),
            ("en", "battery life", None),
            ("en", "", None),
        ] {
            assert_eq!(restaurants.category(term, lang), category, "{term}");
        }
    }

    #[test]
    fn one_list_may_mix_languages_and_scripts() {
        let toml =
            "[taxonomy.categories]\n'Staff & Co.' = ['waiter', 'официант', '服务员', '직원']\nfood = ['汤', 'crème']";
        let taxonomy = taxonomy(toml).unwrap();
        for (lang, term) in
            [("en", "waiters"), ("ru", "Официанты"), ("bg", "официанты"), ("zh", "女服务员"), ("ko", "직원들")]
        {
            assert_eq!(taxonomy.category(term, lang), Some("Staff & Co."), "{term}");
        }
        assert_eq!([taxonomy.category("鸡汤", "zh"), taxonomy.category("CREMES", "fr")], [Some("food"); 2]);
        assert_eq!(taxonomy.category("汤匙", "zh"), None, "a soup spoon is a spoon");
    }

    #[test]
    fn accents_decide_between_two_listed_words() {
        let taxonomy = taxonomy("[taxonomy.categories]\ndrinks = ['trà']\nprice = ['trả']").unwrap();
        assert_eq!(["Trà", "trả"].map(|term| taxonomy.category(term, "vi")), [Some("drinks"), Some("price")]);
    }

    #[test]
    fn a_mistake_is_named() {
        for (categories, cause) in [
            ("a = ['Café']\nb = { fr = ['café'] }", "in both a and b"),
            ("a = { french = ['x'] }", "\"french\""),
            ("a = { all = ['x'] }", "\"all\""),
            ("a = ['?']", "no letters"),
            ("none = ['x']", "cannot be named"),
            ("a = 'x'", "a list of terms"),
        ] {
            let error = taxonomy(&format!("[taxonomy.categories]\n{categories}")).err().unwrap();
            assert!(error.contains(cause), "{error}");
        }
    }
}
