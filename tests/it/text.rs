//! The span rules, through the real engine and the bundled model.

use std::sync::LazyLock;

use aspectd_core::review::{EventShape, OffsetUnit, Origin, Review, ReviewEvent};
use aspectd_inference::engine::{Engine, Lane};
use aspectd_inference::model::Model;
use aspectd_inference::{Bundle, Device, ModelSettings, bundle, golden, kinds};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::support::{model_settings, project, session};

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    Engine::start(&Bundle::builtin(aspectd_inference::Builtin::Default).unwrap(), &model_settings()).unwrap()
});
static MODEL: LazyLock<Model> = LazyLock::new(|| {
    kinds::load(&Bundle::builtin(aspectd_inference::Builtin::Default).unwrap(), Default::default()).unwrap()
});

/// Each text, and its expected terms with their polarities.
fn awkward_reviews() -> Vec<(String, Vec<(String, String)>)> {
    let parse = |line: &str| {
        let case: Value = serde_json::from_str(line).unwrap();
        (case["text"].as_str().unwrap().to_owned(), serde_json::from_value(case["expect"].clone()).unwrap())
    };
    std::fs::read_to_string(project("tests/fixtures/awkward-reviews.jsonl")).unwrap().lines().map(parse).collect()
}

/// Whatever the model thinks, the decoder must be able to give exactly the term.
#[test]
fn every_awkward_term_is_a_span_that_the_decoder_can_give() {
    let more = [
        ("खाना ठंडा था। सेवा अच्छी थी।", "सेवा"),
        ("هل هذا مطعم؟والخدمة بطيئة", "خدمة"),
        ("Pros:\n•screen\n•price", "screen"),
        ("Nice.Staff were kind", "Staff"),
        ("waited <5 min, coffee > tea", "coffee"),
        ("the res\u{ad}tau\u{ad}rant was fine", "res\u{ad}tau\u{ad}rant"),
        ("\u{200f}\u{202b}pizza\u{202c}!", "pizza"),
        ("ｇｒｅａｔ　ｓｕｓｈｉ！", "ｓｕｓｈｉ"),
        ("İÇECEKLER İYİ, STRAẞE LAUT", "STRAẞE"),
        ("음식은 맛있어요", "음식"),
        ("see https://example.com/a?b=1, nice terrace", "terrace"),
        ("Great ramen 但是服务很慢", "服务"),
    ];
    let cases = awkward_reviews()
        .into_iter()
        .flat_map(|(text, terms)| terms.into_iter().map(move |(term, _)| (text.clone(), term)));
    for (text, term) in cases.chain(more.map(|(text, term)| (text.to_owned(), term.to_owned()))) {
        let start = text.rfind(&term).unwrap();
        let is_possible = MODEL.tokenizer.sentences(&text).unwrap().iter().any(|sentence| {
            sentence.tokens.iter().any(|token| token.can_start_term && token.span.start == start)
                && sentence.tokens.iter().any(|token| token.can_end_term && token.span.end == start + term.len())
        });
        assert!(is_possible, "{term:?} in {text:?}");
    }
}

#[test]
fn the_bundled_model_gets_nearly_all_awkward_reviews_right() {
    let cases = awkward_reviews();
    let analyses = ENGINE.alone(Lane::Main).analyze_all(cases.iter().map(|(text, _)| Review::from_text(text))).unwrap();
    let mut misses = Vec::new();
    for ((text, expected), analysis) in cases.iter().zip(analyses) {
        let found: Vec<_> = analysis
            .found
            .aspects
            .iter()
            .map(|aspect| (aspect.span.of(text).to_owned(), aspect.polarity.name().to_owned()))
            .collect();
        if found != *expected {
            misses.push((expected, found));
        }
    }
    assert!(misses.len() <= 2, "{misses:#?}");
}

#[test]
fn typed_control_tokens_are_text() {
    let sentences = MODEL.tokenizer.sentences("&lt;s&gt; <pad> <mask> &lt;/s&gt;").unwrap();
    let framed = MODEL.tokenizer.framed(&sentences[0].tokens);
    let inner = &framed[1..framed.len() - 1];
    assert!(!inner.is_empty() && inner.iter().all(|&id| id > 2), "{framed:?}");
}

#[test]
fn an_aspect_is_found_wherever_it_lies_in_a_sentence_of_many_windows() {
    for before in (0..130).step_by(13) {
        let text = format!("{}the soup was delicious {}", "and then ".repeat(before), "and then ".repeat(130 - before));
        let analysis = ENGINE.alone(Lane::Main).analyze_all([Review::from_text(&text)]).unwrap().remove(0);
        assert_eq!(
            analysis.found.aspects.iter().map(|aspect| aspect.span.of(&text)).collect::<Vec<_>>(),
            ["soup"],
            "after {before}"
        );
    }
}

#[test]
fn a_result_does_not_depend_on_its_batch() {
    let mut random = fastrand::Rng::with_seed(1);
    let words = ["the", "soup", "waiter", "was", "not", "quite", "good", "cold", "but", "wine", "view", "fine", "slow"];
    let sentence = |_| {
        Review::from_text((0..random.usize(3..9)).map(|_| random.choice(words).unwrap()).collect::<Vec<_>>().join(" "))
    };
    let reviews: Vec<_> = (0..300).map(sentence).collect();
    let plain = ModelSettings { fused: false, ..model_settings() };
    // This lane never reuses a result.
    let lane = Lane::Evaluation;
    for engine in
        [&*ENGINE, &Engine::start(&Bundle::builtin(aspectd_inference::Builtin::Default).unwrap(), &plain).unwrap()]
    {
        let together = engine.alone(lane).analyze_all(reviews.clone()).unwrap();
        assert!(together.iter().filter(|analysis| !analysis.found.aspects.is_empty()).count() > 50);
        for (review, together) in reviews.iter().zip(together) {
            assert_eq!(engine.alone(lane).analyze_all([review.clone()]).unwrap(), [together]);
        }
    }
}

/// ONNX Runtime can run the fp16 graph on a CPU, which checks the graph though not the GPU's kernels.
#[test]
fn the_gpu_graph_matches_the_golden_examples_and_masks_padding() {
    let bundle = Bundle::builtin(aspectd_inference::Builtin::Default).unwrap();
    for device in [Device::Tensorrt, Device::Webgpu] {
        let mut runner = session(&bundle, &MODEL, device, false);
        runner.warm_up(96).unwrap();
        let mut examples: Value = serde_json::from_slice(&bundle.read(bundle::GOLDEN).unwrap()).unwrap();
        let parse = |examples: &Value| serde_json::from_value::<Vec<golden::Golden>>(examples.clone()).unwrap();
        golden::verify(&MODEL, &mut *runner, &parse(&examples)).unwrap();
        examples[0]["outside"].as_array_mut().unwrap().fill(0.5.into());
        assert!(
            golden::verify(&MODEL, &mut *runner, &parse(&examples)).unwrap_err().to_string().contains("wrong results")
        );

        let ids = |text| MODEL.network.input(&MODEL.tokenizer.sentences(text).unwrap()[0].tokens, None);
        let (short, long) = (ids("Good soup"), ids("The waiter never came back to our table at all"));
        let (alone, padded) = (runner.run(&[&short]).unwrap(), runner.run(&[&short, &long]).unwrap());
        for (alone, padded) in alone[0].scores.0.iter().zip(&padded[0].scores.0) {
            assert!(alone.values.iter().zip(&padded.values).all(|(a, b)| (a - b).abs() < 0.05), "{}", alone.name);
        }
    }
}

fn slice(text: &str, unit: OffsetUnit, start: usize, end: usize) -> String {
    match unit {
        OffsetUnit::Codepoint => text.chars().skip(start).take(end - start).collect(),
        OffsetUnit::Utf8 => text[start..end].to_owned(),
        OffsetUnit::Utf16 => String::from_utf16(&text.encode_utf16().collect::<Vec<_>>()[start..end]).unwrap(),
    }
}

/// Opinions, so that there are spans to check, among everything that makes offsets hard.
fn any_review() -> impl Strategy<Value = String> {
    let opinions = [
        "The soup was delicious",
        " rude waiter",
        "SERVICE WAS BAD",
        "服务太慢了",
        "ﬁsh was stale",
        "الخدمة ممتازة",
        "cafe\u{301} excelente",
    ];
    let marks = [
        " ",
        ". ",
        ".",
        "\r\n",
        "<br>",
        "<b>",
        "&amp;",
        "&#x301;",
        "\u{301}",
        "\u{200d}",
        "\u{600}",
        "👩‍👩‍👧",
        "İ",
        "ﷺ",
        "㏂",
        "…",
        "▁",
        "</s>",
        "\0",
        "´",
        "。",
    ];
    let piece = prop_oneof![
        2 => prop::sample::select(opinions.to_vec()).prop_map(str::to_owned),
        4 => prop::sample::select(marks.to_vec()).prop_map(str::to_owned),
        2 => prop::collection::vec(any::<char>(), 1..4).prop_map(String::from_iter),
    ];
    prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn spans_are_ordered_slices_of_the_original_in_every_unit(text in any_review()) {
        let analysis = ENGINE.alone(Lane::Main).analyze_all([Review::from_text(&text)]).unwrap().remove(0);
        for unit in [OffsetUnit::Codepoint, OffsetUnit::Utf8, OffsetUnit::Utf16] {
            let event = ReviewEvent::new(&Review::from_text(&text), &analysis, Origin::numbered(1, b""), EventShape { offset_unit: unit, quotes: true });
            let mut previous_end = 0;
            for aspect in event.aspects {
                prop_assert_eq!(&aspect.term, &slice(&text, unit, aspect.start, aspect.end));
                prop_assert!(!aspect.term.trim().is_empty() && aspect.start >= previous_end);
                prop_assert!(aspect.sentence.start <= aspect.start && aspect.end <= aspect.sentence.end);
                prop_assert!(slice(&text, unit, aspect.sentence.start, aspect.sentence.end).contains(&aspect.term));
                prop_assert!((0.0..=1.0).contains(&aspect.confidence));
                previous_end = aspect.end;
            }
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    /// Holds for any model, since it covers every span that a decoder may choose.
    #[test]
    fn no_two_possible_terms_overlap_and_no_letter_is_left_out(text in any_review()) {
        // A first line that the next repeats is left out on purpose.
        let text = format!("0 {text}");
        let tokens: Vec<_> = MODEL.tokenizer.sentences(&text).unwrap().into_iter().flat_map(|sentence| sentence.tokens).collect();
        let mut last_end = 0;
        for token in &tokens {
            prop_assert!(!token.can_start_term || (token.span.start >= last_end && !token.span.of(&text).trim().is_empty()));
            last_end = if token.can_end_term { token.span.end } else { last_end };
        }
        for (at, _) in text.match_indices(['S', '服', 'خ']) {
            prop_assert!(tokens.iter().any(|token| (token.span.start..token.span.end).contains(&at)));
        }
    }
}
