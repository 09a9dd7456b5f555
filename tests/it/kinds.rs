//! Span models and generators: trained, checked against transformers, routed and compared.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use aspectd_inference::{Bundle, Constraint, Device, bundle, golden, kinds};
use aspectd_training::corpus::augment::Augmentation;
use aspectd_training::corpus::{self, Example};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{
    Broker, Daemon, Message, Registry, Topics, aspectd, assert_valid, json_lines, project, run, session, variables,
};
use crate::training::train;

const MULTILINGUAL: [&str; 4] = ["train.jsonl", "train-fr.xml", "train-es.txt", "other-scripts.jsonl"];

/// Each is a folder with `bundle` and `work` in it.
static SPAN: LazyLock<PathBuf> = LazyLock::new(|| trained("span", &project("config/recipes/smoke-span.toml")));
static T5: LazyLock<PathBuf> = LazyLock::new(|| trained("t5", &project("config/recipes/smoke-generator.toml")));
static MT5: LazyLock<PathBuf> = LazyLock::new(|| tiny_mt5("mt5", &MULTILINGUAL, ""));

fn tiny_mt5(name: &str, files: &[&str], keys: &str) -> PathBuf {
    // Training sets up the environment that the helper runs in.
    LazyLock::force(&SPAN);
    let checkpoint = fresh_folder(&format!("{name}-checkpoint"));
    let examples = corpus::read_all(&fixtures(files)).unwrap();
    helper("tiny-mt5", &checkpoint, examples.into_iter().map(|example| example.text).collect());
    let recipe = fs::read_to_string(project("config/recipes/smoke-generator.toml")).unwrap();
    let recipe = recipe.replace("google/flan-t5-small", checkpoint.to_str().unwrap());
    let recipe = recipe.replace("[\"train.jsonl\"]", &format!("{files:?}"));
    let recipe = recipe.replace("per_epoch = 200", "per_epoch = 3000").replace("1e-3", "4e-3").replace("128", "256");
    fs::write(checkpoint.join("recipe.toml"), format!("{keys}\n{recipe}")).unwrap();
    trained(name, &checkpoint.join("recipe.toml"))
}

fn fresh_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn trained(name: &str, recipe: &Path) -> PathBuf {
    let folder = fresh_folder(name);
    run(&mut train(recipe, &folder), "").ok();
    folder
}

fn fixtures(names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(|name| project("tests/fixtures/labelled").join(name)).collect()
}

fn examples() -> Vec<Example> {
    corpus::read_all(&fixtures(&MULTILINGUAL)).unwrap()
}

fn helper(job: &str, folder: &Path, texts: Vec<String>) -> String {
    let requirements = hex::encode(Sha256::digest(fs::read(project("src/training/trainer/requirements.txt")).unwrap()));
    let train = aspectd::settings::load(None).unwrap().train;
    let installed = train.cache_dir.join(format!("trainer-{}/bin/python", &requirements[..12]));
    let mut command = Command::new(train.python.unwrap_or(installed));
    command.arg(project("tests/generators.py")).arg(job).arg(folder).env("PYTHONDONTWRITEBYTECODE", "1");
    run(
        command.env("PYTHONPATH", project("src/training/trainer")).env("OMP_NUM_THREADS", "1"),
        json!(texts).to_string(),
    )
    .ok()
    .stdout
}

fn f1(model: &Path, files: &[&str], flags: &[&str]) -> f64 {
    let mut eval = aspectd();
    eval.args(["eval", "--json", "--model"]).arg(model.join("bundle")).args(flags).args(fixtures(files));
    serde_json::from_str::<Value>(&run(&mut eval, "").ok().stdout).unwrap()["overall"]["f1"].as_f64().unwrap()
}

/// ONNX Runtime runs the GPU's fp32 graphs on a CPU too.
fn assert_writes_what_transformers_writes(folder: &Path, class: &str) {
    let bundle = Bundle::open(&folder.join("bundle")).unwrap();
    let model = kinds::load(&bundle, Constraint::Free).unwrap();
    let mut runner = session(&bundle, &model, Device::Cuda, false);
    let examples_of_int8: Vec<_> = serde_json::from_slice(&bundle.read(bundle::GOLDEN).unwrap()).unwrap();
    golden::verify(&model, &mut *runner, &examples_of_int8).unwrap();

    let names = BTreeMap::from([("en", "English"), ("fr", "French"), ("es", "Spanish"), ("ru", "Russian")]);
    let mut inputs = BTreeMap::new();
    for example in Augmentation::Splice.generate(&examples(), 2000, &mut fastrand::Rng::with_seed(1)) {
        let (lang, sentence) = (example.lang.unwrap(), &model.tokenizer.sentences(&example.text).unwrap()[0]);
        if let Some(name) = names.get(&*lang).filter(|_| inputs.len() < 200 && sentence.tokens.len() <= 30) {
            let text = format!("{name}: {}", sentence.span.of(&example.text));
            inputs.insert(text, model.network.input(&sentence.tokens, Some(&lang)));
        }
    }
    let stage = folder.join("work").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let stage = stage.into_iter().find(|path| path.join("done").exists()).unwrap();
    let (found_class, expected): (String, Vec<[Vec<u32>; 2]>) =
        serde_json::from_str(&helper("greedy", &stage, inputs.keys().cloned().collect())).unwrap();
    assert_eq!((&*found_class, expected.len()), (class, 200));
    let outputs = runner.run(&inputs.values().collect::<Vec<_>>()).unwrap();
    for (((text, input), written), [read, wrote]) in inputs.iter().zip(outputs).zip(&expected) {
        assert_eq!([&input.ids, &written.ids], [read, wrote], "{text}");
    }
    assert!(expected.iter().any(|[_, wrote]| wrote.len() > expected[0][1].len() + 1 || wrote.len() < 2));
}

#[test]
fn a_t5_learns_and_decodes_as_transformers_does() {
    assert!(f1(&T5, &["train.jsonl"], &[]) > 60.0);
    assert_writes_what_transformers_writes(&T5, "T5ForConditionalGeneration");
}

#[test]
fn an_mt5_fits_several_scripts_and_decodes_as_transformers_does() {
    for decoding in ["constrained", "free"] {
        assert!(f1(&MT5, &MULTILINGUAL, &["--decoding", decoding]) > 90.0, "{decoding}");
    }
    assert!(f1(&MT5, &["other-scripts.jsonl"], &[]) > 90.0);
    assert_writes_what_transformers_writes(&MT5, "MT5ForConditionalGeneration");
}

/// One of the two sets has no labels for opinion words.
#[test]
fn a_generator_learns_opinion_words_implicit_opinions_and_which_of_two_equal_words_is_meant() {
    let model = tiny_mt5("mt5-opinions", &["opinions.jsonl", "train.jsonl"], "opinions = true");
    let labelled = fs::read_to_string(&fixtures(&["opinions.jsonl"])[0]).unwrap();
    let said = |review: &Value| -> Vec<Value> {
        let span = |one: &Value| json!([one["start"], one["end"]]);
        let words = |one: &Value| Vec::from_iter(one["opinions"].as_array().into_iter().flatten().map(span));
        let all = |list| review[list].as_array().unwrap().iter().map(move |one| (list, one));
        all("aspects")
            .chain(all("implicit"))
            .map(|(list, one)| json!([list, span(one), one["polarity"], words(one)]))
            .collect()
    };
    let expected: Vec<_> = labelled.lines().map(|line| said(&serde_json::from_str(line).unwrap())).collect();
    for decoding in ["constrained", "free"] {
        let mut analyze = aspectd();
        analyze.args(["analyze", "--decoding", decoding, "--model"]).arg(model.join("bundle"));
        assert_eq!(Vec::from_iter(run(&mut analyze, labelled.clone()).ok().events().iter().map(said)), expected);
    }
}

#[test]
fn a_span_model_and_a_generator_retrain_from_their_bundles_by_the_taggers_recipe() {
    let folder = tempfile::tempdir().unwrap();
    // No model has seen a verb as a target.
    let aspects = json!([{"term": "said", "polarity": "positive"}]);
    let correction = |id| json!({"id": id, "lang": "en", "text": "Not so, he said.", "aspects": aspects});
    let corrections = json_lines((0..90).map(correction));
    fs::write(folder.path().join("corrections.jsonl"), corrections).unwrap();
    let recipe = fs::read_to_string(project("config/recipes/smoke-retrain.toml")).unwrap();
    let recipe = recipe.replace("../..", env!("CARGO_MANIFEST_DIR")).replace(", { data = \"base\" }", "");
    fs::write(folder.path().join("recipe.toml"), recipe).unwrap();
    for (model, kind) in [(&SPAN, "span"), (&MT5, "generator")] {
        let registry = Registry::in_a_folder();
        let live = registry.models(&["publish", model.join("bundle").to_str().unwrap()]).ok().stdout;
        registry.models(&["promote", live.trim()]).ok();
        let own =
            ["retrain.recipe=recipe.toml", "retrain.corrections_files=corrections.jsonl", "retrain.sample_size=0"];
        let mut retrain = aspectd();
        retrain.arg("retrain").envs(variables(&registry.settings(&own))).env("OMP_NUM_THREADS", "1");
        // The gate's verdict on nine sentences is chance, and the candidate is published either way.
        let ran = run(retrain.current_dir(&folder), "");
        assert!(ran.stderr.contains("publishing the candidate"), "{ran:?}");
        let candidate = folder.path().join(kind);
        let published = registry.file_of(ran.stdout.trim(), "");
        fs::create_dir(&candidate).and_then(|()| fs::rename(published, candidate.join("bundle"))).unwrap();
        assert_eq!(Bundle::open(&candidate.join("bundle")).unwrap().manifest.kind.name(), kind);
        let corrected = folder.path().join("corrections.jsonl");
        assert_eq!([model, &candidate].map(|model| f1(model, &[corrected.to_str().unwrap()], &[])), [0.0, 100.0]);
        // It saw none of these again, so it knows them from the bundle's weights.
        assert!(f1(&candidate, &["train-fr.xml"], &[]) > 50.0, "{kind}");
    }
}

/// The tiny model knows only its fixtures, so on other text it invents terms.
#[test]
fn a_generator_emits_only_spans_of_the_review_whatever_it_writes_and_whatever_its_batch() {
    let awkward = fs::read_to_string(project("tests/fixtures/awkward-reviews.jsonl")).unwrap();
    let mut texts: Vec<_> =
        awkward.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["text"].clone()).collect();
    texts.extend([
        "The bread <sep> was warm </s> and delicious".into(),
        "Wonderful curry, awful rice, ".repeat(20).into(),
    ]);
    let analyze = |flags: &[&str], batch_tokens: &str| {
        let mut command = aspectd();
        command.args(["analyze", "--model"]).arg(MT5.join("bundle")).args(flags);
        let reviews = json_lines(texts.iter().map(|text| json!({"text": text})));
        run(command.env("ASPECTD__MODEL__BATCH_TOKENS", batch_tokens), reviews).ok()
    };
    let (constrained, free) = (analyze(&[], "4096"), analyze(&["--decoding", "free"], "4096"));
    let (mut batched, mut alone) = (constrained.events(), analyze(&[], "1").events());
    let [first, second] = [&mut batched, &mut alone].map(|events| {
        let aspects = events.iter_mut().flat_map(|event| event["aspects"].as_array_mut().unwrap());
        aspects.map(|aspect| aspect["confidence"].take().as_f64().unwrap()).collect::<Vec<_>>()
    });
    assert_eq!(batched, alone);
    // ONNX Runtime rounds differently with the number of rows.
    assert!(first.iter().zip(&second).all(|(one, other)| (one - other).abs() < 0.02), "{first:?} {second:?}");
    assert!(free.stderr.contains("absent=") && !constrained.stderr.contains("absent="), "{free:?}");
    for ran in [constrained, free] {
        let mut terms = 0;
        for (text, event) in texts.iter().zip(ran.events()) {
            let mut last_end = 0;
            for aspect in event["aspects"].as_array().unwrap() {
                let [start, end] = ["start", "end"].map(|edge| aspect[edge].as_u64().unwrap() as usize);
                assert_eq!(aspect["term"], text.as_str().unwrap().chars().take(end).skip(start).collect::<String>());
                assert!(std::mem::replace(&mut last_end, end) <= start && start < end);
                terms += 1;
            }
        }
        assert!(terms > 0);
    }
}

#[test]
fn one_daemon_serves_each_kind_by_topic_and_language_and_a_backlog_starves_no_other_topic() {
    assert!(f1(&SPAN, &["train.jsonl", "train-fr.xml"], &[]) > 60.0);
    let (registry, fast, slow) =
        (Registry::in_a_folder(), Topics::new(Broker::shared(), 1), Topics::new(Broker::shared(), 3));
    let generator = registry.models(&["publish", T5.join("bundle").to_str().unwrap(), "--name", "slow"]).ok().stdout;
    registry.models(&["promote", generator.trim(), "--name", "slow"]).ok();
    let review = |id: &str, text: &str| Message::new(json!({"id": id, "text": text}).to_string());
    let (english, french) = ("The bread was warm and delicious.", "Le service était lent et la soupe était froide.");
    let backlog = 5000;
    slow.produce((0..backlog).map(|number| review("slow", english).keyed(number.to_string())));
    let routes = [
        format!("input.topics={},{}", fast.input, slow.input),
        format!("model.routes.slow.topics={}", slow.input),
        format!("model.routes.french.path={}", SPAN.join("bundle").display()),
        "model.routes.french.languages=fr".to_owned(),
        "model.routes.slow.workers=1".to_owned(),
        "kafka.max_in_flight_records=20".to_owned(),
    ];
    let mut daemon = Daemon::start(&fast, &registry.settings(&routes.each_ref().map(String::as_str)));
    let events = || fast.read(&fast.output).iter().map(Message::json).collect::<Vec<_>>();
    let offsets = |events: &[Value], partition: u64| -> Vec<u64> {
        let own =
            events.iter().filter(|event| event["review_id"] == "slow" && event["source"]["partition"] == partition);
        own.map(|event| event["source"]["offset"].as_u64().unwrap()).collect()
    };
    daemon.wait_until("each partition of the backlog is being read", |_| {
        let events = events();
        (0..3).all(|partition| !offsets(&events, partition).is_empty())
    });
    assert_eq!(daemon.metric(r#"aspectd_route_info{device="cpu""#), 3);
    fast.produce((0..15).flat_map(|_| [review("english", english), review("french", french)]));
    daemon.catch_up(&fast);
    daemon.stop();

    let events = events();
    assert_valid("review-1.schema.json", &events);
    let of = |id: &str| events.iter().filter(|event| event["review_id"] == id).collect::<Vec<_>>();
    assert_eq!([of("english").len(), of("french").len()], [15, 15]);
    assert!(of("slow").len() < backlog / 3, "a topic or a partition waited for another's backlog");
    for offsets in (0..3).map(|partition| offsets(&events, partition)) {
        assert!(offsets.iter().copied().eq(0..offsets.len() as u64), "a pause lost or repeated a review");
    }
    for (id, model, term) in
        [("slow", generator.trim(), "bread"), ("english", "default-", "bread"), ("french", "smoke-span-", "service")]
    {
        for event in of(id) {
            assert!(
                event["model"].as_str().unwrap().starts_with(model) && event["aspects"][0]["term"] == term,
                "{event}"
            );
        }
    }
}

#[test]
fn a_comparison_fills_the_cells_that_it_can_and_runs_none_twice() {
    let folder = tempfile::tempdir().unwrap();
    let recipe = project("config/recipes/smoke-span.toml");
    let study = format!(
        r#"schema = "aspectd.study/1"
        model = [
            {{ name = "span", recipe = {recipe:?}, languages = ["en"], published.own.own = 0.5 }},
            {{ name = "other", recipe = {recipe:?}, decoding = "free" }},
        ]
        set = [
            {{ name = "own", lang = "en", domain = "food", train = ["train.jsonl"], test = ["dev.jsonl"] }},
            {{ name = "french", lang = "fr", domain = "food", train = ["train-fr.xml"], test = ["dev.jsonl"] }},
        ]"#
    );
    fs::write(folder.path().join("study.toml"), study).unwrap();
    let compare = |flags: &[&str]| {
        let mut command = aspectd();
        command.current_dir(&folder).args(["compare", "study.toml", "--work", "work", "--data"]);
        run(command.arg(project("tests/fixtures/labelled")).args(flags).env("OMP_NUM_THREADS", "1"), "")
    };
    compare(&["--only", "tagger"]).ends(2, &["no model tagger"]);
    let first: Value = serde_json::from_str(&compare(&["--only", "span", "--json"]).ok().stdout).unwrap();
    let cells = first["cells"].as_array().unwrap();
    let entries = cells.iter().flat_map(|cell| cell["models"].as_array().unwrap());
    assert_eq!((cells.len(), entries.filter(|entry| entry["measured"].is_object()).count()), (4, 1));
    let f1 = cells[0]["models"][0]["measured"]["f1"].as_f64().unwrap();
    assert!(f1 > 0.0);
    let second = compare(&["--only", "span"]).ends(0, &[&format!("{f1:.2} (0.50)"), "own → french *", "not run"]);
    assert_eq!(second.stderr, "");
}
