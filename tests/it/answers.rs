//! What `report --json` says of given events: complaints, trends, places and stars.

use serde_json::{Value, json};

use crate::support::events::{answers, event, placed, rows};
use crate::support::{aspectd, json_lines, run};

const USUAL: [&str; 6] = [
    "-The [staff] were {rude}.",
    "-The [breakfast] was {cold}.",
    "+A {great} [location].",
    "+The [bed] was {comfortable}.",
    "-The [wifi] was {slow}.",
    "+The [room] was {spotless}.",
];

/// 2,000 reviews of ten shops over 80 days. `more` is given each one's day and shop.
fn background(seed: u64, mut more: impl FnMut(&mut fastrand::Rng, usize, usize) -> Option<&'static str>) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(seed);
    let review = |id: usize| {
        let (day, shop) = (id / 25, random.usize(..10));
        let mut opinions: Vec<_> = USUAL.into_iter().filter(|_| random.u8(..5) == 0).collect();
        opinions.extend(more(&mut random, day, shop));
        placed(event(id, "en", &opinions), day, json!({"store": format!("shop-{shop}")}))
    };
    (0..2000).map(review).collect()
}

#[test]
fn the_model_and_the_answers_make_one_row_of_a_damp_room_in_any_language() {
    let texts =
        ["The room was damp.", "Chambre humide.", "Feuchtes Zimmer.", "La habitación tenía humedad.", "В номере сыро."];
    let reviews = json_lines(texts.map(|text| json!({"text": text, "meta": {"store": "lyon-2"}})));
    for (flags, category) in [(&["--taxonomy", "hotel"][..], json!("room")), (&[], Value::Null)] {
        let events = run(aspectd().args(["analyze", "--quotes"]).args(flags), &reviews).ok().events();
        let found = answers(events, &["--by", "store"]);
        assert_eq!(
            (&found["schema"], rows(&found["complaints"])),
            (&json!("aspectd.report/1"), vec![("room: damp", 5)])
        );
        let row = &found["complaints"][0];
        assert_eq!(
            [&row["category"], &row["trend"], &row["by"]],
            [&category, &Value::Null, &json!({"store": {"lyon-2": 5}})]
        );
        assert!(row["quotes"].as_array().unwrap().iter().all(|quote| texts.contains(&quote.as_str().unwrap())));
    }
}

#[test]
fn negations_senses_and_opinions_with_no_target_join_their_rows() {
    let said = [
        ("en", "-The [bathroom] was {not very clean}."),
        ("it", "-[Bagno] {sporchissimo}."),
        ("ja", "-[トイレ]が{汚かった}。"),
        ("en", "-The [prices] are {far too high}."),
        ("fr", "-{Bien trop cher}."),
        ("de", "-Die [App] {stürzt ständig ab}."),
        ("en", "-It {keeps crashing}."),
        ("en", "-[Bugs] {everywhere}."),
        ("en", "-{Terrible}!"),
        ("en", "-The [flux capacitor] is {wobbly}."),
    ];
    let found = answers(said.iter().enumerate().map(|(id, (lang, text))| event(id, lang, &[text])), &[]);
    assert_eq!(rows(&found["complaints"])[..3], [("bathroom: dirty", 3), ("app: crashes", 2), ("price: expensive", 2)]);
    assert_eq!((rows(&found["complaints"])[3], &found["unspecified"]), (("app: buggy", 1), &json!(1)));
    assert!(rows(&found["complaints"])[4].0.starts_with("flux capacitor: "));
}

#[test]
fn numbers_count_reviews_and_every_opinion_of_a_long_one() {
    let things =
        "room bed pool lift wifi staff food wine beer music view beach spa gym parking garden shower".split(' ');
    let many: Vec<_> = things.map(|thing| format!("-The [{thing}] was {{awful}}.")).collect();
    let twice = event(2, "en", &["-The [room] was {awful}.", "-A {terrible} [room]."]);
    let found =
        answers([event(1, "en", &Vec::from_iter(many.iter().map(String::as_str))), twice, event(3, "en", &[])], &[]);
    assert_eq!((rows(&found["complaints"]).len(), rows(&found["complaints"])[0]), (17, ("room: bad", 2)));
    let figures =
        ["/reviews", "/complaining", "/without_opinion", "/complaints/0/share"].map(|at| found.pointer(at).unwrap());
    assert_eq!(figures, [&json!(3), &json!(2), &json!(1), &json!(0.6667)]);
}

#[test]
fn a_planted_complaint_comes_first_among_the_rising_ones_with_its_shop() {
    let planted = |random: &mut fastrand::Rng, day: usize, shop: usize| {
        let wording = ["-The [room] was {damp}.", "-{Mouldy} [bedroom].", "-Our [room] felt {very humid}."][day % 3];
        (shop == 3 && random.u8(..10) < if day < 40 { 1 } else { 5 }).then_some(wording)
    };
    let mut events = background(1, planted);
    let found = answers(events.clone(), &[]);
    let first = &found["rising"][0];
    assert_eq!(rows(&found["rising"]).len(), 1);
    assert_eq!([&first["label"], &first["trend"], &first["rising_at"][0]["value"]], ["room: damp", "worse", "shop-3"]);
    assert_eq!(found["complaints"][0]["trend"], "steady");

    let trend = |events: &[Value]| {
        let found = answers(events.to_vec(), &[]);
        found["complaints"].as_array().unwrap().iter().find(|it| it["label"] == "room: damp").unwrap()["trend"].clone()
    };
    let times: Vec<_> = events.iter().rev().map(|event| event["timestamp"].clone()).collect();
    events.iter_mut().zip(times).for_each(|(event, time)| event["timestamp"] = time);
    assert_eq!(trend(&events), "better");
    assert_eq!(trend(&background(2, |_, day, shop| (day > 74 && shop < 2).then_some("-A {damp} [room]."))), "new");
}

#[test]
fn with_no_change_hardly_any_report_flags_anything() {
    let flags = |seed| {
        let found = answers(background(seed, |_, _, _| None), &[]);
        ["complaints", "praise"]
            .iter()
            .flat_map(|side| found[side].as_array().unwrap())
            .any(|it| it["trend"] != "steady")
    };
    assert!((0..20).filter(|&seed| flags(seed)).count() <= 1);
}

#[test]
fn places_are_ranked_by_rate_allowing_for_small_numbers_and_stars_show_the_cost() {
    let shops = [("busy", 200, 60), ("only-blame", 8, 8), ("one-review", 1, 1), ("bad", 60, 36), ("good", 40, 2)];
    let reviews = shops.into_iter().flat_map(|(shop, reviews, blames)| {
        (0..reviews).map(move |id| {
            let (opinion, rating) = if id < blames { (USUAL[0], 2) } else { (USUAL[2], 5) };
            placed(event(format!("{shop}{id}"), "en", &[opinion]), 0, json!({"rating": rating, "store": shop}))
        })
    });
    let found = answers(reviews, &[]);
    let ranked = found["places"][0]["values"].as_array().unwrap().iter().map(|place| place["value"].as_str().unwrap());
    assert_eq!(Vec::from_iter(ranked), ["only-blame", "bad", "one-review", "busy", "good"]);
    assert_eq!([&found["complaints"][0]["stars"], &found["praise"][0]["stars"]], [-3.0, 3.0]);
}

#[test]
fn ignored_words_and_repeated_notices_are_left_out_and_filters_narrow() {
    let notice = ["-Your [reservation] was {cancelled} by the guest."];
    let mut events: Vec<_> = (0..5).map(|id| placed(event(id, "en", &notice), 0, json!({"store": "a"}))).collect();
    events.push(placed(
        event(5, "fr", &["-[Acme] est {nul}.", "-Les [serveurs] sont {impolis}."]),
        9,
        json!({"store": "b"}),
    ));
    let labels = |flags: &[&str]| {
        let found = answers(events.clone(), flags);
        Vec::from_iter(rows(&found["complaints"]).into_iter().map(|(label, count)| format!("{label} {count}")))
            .join(", ")
    };
    assert_eq!(labels(&[]), "booking: cancelled 5, acme: bad 1, waiter: rude 1");
    assert_eq!(labels(&["--skip-repeats", "--ignore", "ACME"]), "booking: cancelled 1, waiter: rude 1");
    assert_eq!(labels(&["--ignore", "booking: cancelled", "--ignore", "waiter"]), "acme: bad 1");
    for flags in [["--lang", "fr"], ["--from", "2026-01-02"], ["--where", "store=b"], ["--search", "IMPOLÍS serveur"]]
    {
        assert_eq!(labels(&flags), "acme: bad 1, waiter: rude 1", "{flags:?}");
    }
    assert_eq!(labels(&["--taxonomy", "restaurant", "--category", "service", "--lang", "fr"]), "service: rude 1");
}

#[test]
fn a_suggested_taxonomy_can_be_used_as_it_is_and_names_nobody() {
    let said = [
        ("en", "-The [fees] are {too high}."),
        ("de", "-Die [Gebühren] sind {zu hoch}."),
        ("en", "-The [app] {crashes}."),
        ("fr", "-L'[application] {plante}."),
        ("en", "+[Maria] was {lovely}."),
        ("en", "+Our {helpful} [Zdenka]."),
        ("en", "+Thanks to the {kind} [host Peter]."),
        ("en", "+I {love} the [\"roundup\" pots]."),
        ("en", "+[oluwaseun] was {great}."),
        ("en", "+[Priyanka's apartment] is {clean}."),
    ];
    let events = said.iter().cycle().take(40).enumerate().map(|(id, (lang, text))| event(id, lang, &[text]));
    let suggested = run(aspectd().args(["taxonomy", "suggest", "-"]), json_lines(events)).ok().stdout;
    assert!(
        ["maria", "zdenka", "peter", "oluwaseun", "priyanka"]
            .iter()
            .all(|name| !suggested.to_lowercase().contains(name)),
        "{suggested}"
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &suggested).unwrap();
    let categorize = |lang, terms| {
        run(aspectd().args(["categorize", "--lang", lang, "--taxonomy"]).arg(file.path()), terms).ok().stdout
    };
    assert_eq!(
        categorize("es", "comisiones\naplicación\npiscina\n"),
        "fees\tcomisiones\napp\taplicación\nnone\tpiscina\n"
    );
}

#[test]
fn a_rise_at_one_shop_shows_through_a_fall_at_the_others_and_past_a_mistyped_date() {
    let mut events = background(3, |random, day, shop| {
        let tenths = [[5, 0], [0, 7]][usize::from(shop == 3)][usize::from(day >= 60)];
        (random.u8(..10) < tenths).then_some("-The [room] was {damp}.")
    });
    events.push(placed(event("late", "en", &[]), 150, json!({})));
    let rising = &answers(events, &[])["rising"][0];
    assert_eq!(
        [&rising["label"], &rising["trend"], &rising["rising_at"][0]["value"]],
        ["room: damp", "worse", "shop-3"]
    );
    assert!(rising["change"]["share"].as_f64() < rising["change"]["earlier_share"].as_f64());
}

#[test]
fn only_whole_texts_count_as_repeats() {
    let texts = [
        "This review was collected in partnership.",
        "The room was very dirty. We came by bus.",
        "The room was very dirty. We came by car.",
        "Great app",
    ];
    let events = run(
        aspectd().args(["analyze", "--quotes"]),
        json_lines(texts.repeat(3).iter().map(|text| json!({"text": text}))),
    );
    let found = answers(events.ok().events(), &["--skip-repeats"]);
    assert_eq!([&found["reviews"], &found["repeats"]], [6, 6]);
}
