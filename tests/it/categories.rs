//! Categories by meaning: the presets, and a user's own from a few examples.

use aspectd_core::meaning::Reading;
use aspectd_formats::encoding::read_text;

use crate::support::{aspectd, project, run};

#[track_caller]
fn assert_categories(taxonomy: &str, cases: &[(&str, &str, &str)]) {
    let taxonomy = match <aspectd_core::taxonomy::Preset as clap::ValueEnum>::from_str(taxonomy, false) {
        Ok(_) => format!("preset = {taxonomy:?}"),
        Err(_) => taxonomy.to_owned(),
    };
    let taxonomy = aspectd_core::taxonomy::Taxonomy::new(toml::from_str(&taxonomy).unwrap()).unwrap();
    let found = cases.iter().map(|&(lang, term, _)| (lang, term, taxonomy.category(term, lang).unwrap_or("none")));
    assert_eq!(Vec::from_iter(found), cases);
}

#[test]
fn each_preset_works_in_languages_that_it_has_no_list_for() {
    let restaurant = [
        ("ar", "الطعام", "food"),
        ("ja", "店員さん", "service"),
        ("fr", "Bien trop cher", "price"),
        ("de", "Lokal", "none"),
    ];
    assert_categories("restaurant", &restaurant);
    assert_categories(
        "hotel",
        &[
            ("de", "Hotelzimmer", "room"),
            ("zh", "早餐", "food"),
            ("pl", "recepcji", "service"),
            ("th", "สระว่ายน้ำ", "facilities"),
        ],
    );
    assert_categories(
        "shop",
        &[
            ("tr", "kargo", "delivery"),
            ("id", "kemasannya", "packaging"),
            ("ko", "가격", "price"),
            ("und", "Rückerstattung", "returns"),
        ],
    );
    assert_categories(
        "app",
        &[
            ("ru", "рекламы", "ads"),
            ("pt", "atualização", "updates"),
            ("hi", "लॉगिन", "account"),
            ("en", "qwxzv", "none"),
        ],
    );
}

#[test]
fn a_person_is_staff_in_every_preset() {
    for (preset, staff) in [("restaurant", "service"), ("hotel", "service"), ("shop", "service"), ("app", "support")] {
        assert_categories(preset, &[("en", "Tom", staff), ("fr", "Pierre", staff), ("es", "Carmen", staff)]);
    }
}

#[test]
fn a_few_examples_in_one_language_work_in_others_and_a_listed_term_wins() {
    let own = "[categories]\nLieferung = ['Paket', 'Kurier']\nMoney = ['price', 'fee', 'postman']";
    let cases = [
        ("es", "paquete", "Lieferung"),
        ("ru", "стоимость", "Money"),
        ("en", "postman", "Money"),
        ("fr", "piscine", "none"),
    ];
    assert_categories(own, &cases);
    assert_categories(&format!("by_meaning = false\n{own}"), &[("es", "paquete", "none")]);
    run(aspectd().args(["categorize", "--taxonomy", "hotl", "bed"]), "").ends(2, &["restaurant, hotel, shop and app"]);
}

/// The table is made in Python, so this also shows that both sides cut words alike.
#[test]
fn a_word_with_another_ending_keeps_its_meaning() {
    let lexicon = read_text(&project("models/meaning/lexicon.tsv.gz")).unwrap();
    let (mut right, mut named, mut all) = (0, 0, 0);
    for line in lexicon.lines() {
        let [lang, concept, phrases] = Vec::from_iter(line.split('\t'))[..] else { panic!("{line}") };
        let word = phrases.split("; ").find(|word| word.chars().count() > 7 && !word.contains([' ', '-']));
        if let Some(word) = word.filter(|_| !concept.starts_with(['+', '-']) && concept != "filler") {
            let found = Reading::of_term(&format!("{word}x"), lang).thing();
            right += u32::from(found.is_some_and(|(found, _)| found.name == concept));
            (named, all) = (named + u32::from(found.is_some()), all + 1);
        }
    }
    assert!(all > 3000 && 100 * named > 45 * all && 100 * right > 90 * named, "{right} of {named} of {all}");
}

#[test]
fn a_term_that_says_too_little_gets_the_category_of_its_opinion() {
    let text = "A very cosy place. The restaurant is overpriced. A great restaurant.";
    let events = run(aspectd().args(["analyze", "--taxonomy", "restaurant", "--text", text]), "").ok().events();
    let categories = events[0]["aspects"].as_array().unwrap().iter().map(|aspect| aspect["category"].as_str());
    assert_eq!(Vec::from_iter(categories), [Some("ambience"), Some("price"), None]);
}
