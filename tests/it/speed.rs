//! What makes aspectd fast must also be right. Nothing here is timed.

use aspectd_inference::scores::softmax;
use aspectd_inference::{Bundle, Device, kinds};
use serde_json::{Value, json};

use crate::support::{Broker, Daemon, Message, Topics, aspectd, json_lines, project, run, session, variables};

/// A value on the edge between two int8 levels may be rounded either way, so the two paths differ a
/// little. A wrong row, column or window would change some token's probabilities wholly.
#[test]
fn the_fused_layers_give_the_scores_of_onnx_runtimes_own_operators_at_every_length() {
    let bundle = Bundle::builtin(aspectd_inference::Builtin::Default).unwrap();
    let model = kinds::load(&bundle, Default::default()).unwrap();
    let [mut plain, mut fused] = [false, true].map(|is_fused| session(&bundle, &model, Device::Cpu, is_fused));
    let text = "The soup was cold but the waiter was kind, et la terrasse est très belle, а десерт ужасен ".repeat(5);
    let tokens = &model.tokenizer.sentences(&text).unwrap()[0].tokens;
    let inputs: Vec<_> =
        (1..=model.manifest.windowing().room()).map(|count| model.network.input(&tokens[..count], None)).collect();
    let mut errors = Vec::new();
    for (input, found) in inputs.iter().zip(fused.run(&inputs.iter().collect::<Vec<_>>()).unwrap()) {
        let expected = plain.run(&[input]).unwrap().remove(0);
        for (name, _) in model.manifest.all_outputs() {
            let (found, expected) = (found.scores.rows(name), expected.scores.rows(name));
            assert_eq!([found.len(), expected.len()], [input.ids.len() - 2; 2]);
            for (found, expected) in found.into_iter().zip(expected) {
                errors
                    .push(softmax(found).iter().zip(softmax(expected)).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max));
            }
        }
    }
    errors.sort_by(f32::total_cmp);
    let (nearly_all, worst) = (errors[errors.len() * 99 / 100], errors[errors.len() - 1]);
    assert!(nearly_all < 0.1 && worst < 0.3, "99% of tokens are within {nearly_all}, and all within {worst}");
}

#[test]
fn check_names_the_path_that_serves_and_holds_it_to_the_plain_graph() {
    let topics = Topics::new(Broker::shared(), 1);
    let fused = run(&mut topics.command("check", &[]), "").ends(0, &["cpu, with fused "]).stdout;
    let agreement = fused.lines().find_map(|line| line.strip_prefix("ok    agreement")).unwrap();
    let counts: Vec<usize> = agreement.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    assert!(matches!(counts[..], [equal, all] if all > 100 && 100 * equal >= 90 * all), "{agreement}");
    let plain = run(&mut topics.command("check", &["model.fused=false"]), "");
    assert!(!plain.ends(0, &["own operators (model.fused is false)"]).stdout.contains("agreement"));
}

#[test]
fn bench_tries_settings_and_suggests_one_of_them() {
    let bench = |flags: &[&str]| {
        let mut command = aspectd();
        command
            .args(["bench", "--device", "cpu", "--seconds", "0.1"])
            .args(flags)
            .current_dir(project("tests/fixtures"));
        run(command.env("ASPECTD__MODEL__WORKERS", "1").env("ASPECTD__MODEL__BATCH_TOKENS", "40"), "")
    };
    let found: Value = serde_json::from_str(&bench(&["--json", "restaurant-reviews.jsonl"]).ok().stdout).unwrap();
    let trials = found["trials"].as_array().unwrap();
    let sizes: Vec<_> = trials.iter().take(3).map(|trial| trial["batch_tokens"].as_u64().unwrap()).collect();
    assert_eq!(sizes, [40, 20, 80]);
    assert!(trials.contains(&found["suggested"]) && trials.iter().all(|trial| trial["padding_share"] == 0.0));
    // The percentiles have a unit test. Arrivals follow a seed and the measured rate, so their number is no timing.
    let latencies = found["latencies"].as_array().unwrap();
    assert_eq!(latencies.iter().map(|latency| latency["load"].as_f64().unwrap()).collect::<Vec<_>>(), [0.1, 0.7]);
    let rate = found["suggested"]["reviews_per_second"].as_f64().unwrap();
    for latency in latencies {
        let (due, came) = (0.1 * latency["load"].as_f64().unwrap() * rate, latency["reviews"].as_f64().unwrap());
        assert!((came - 1.0 - due).abs() <= 1.0 + 4.0 * due.sqrt(), "{latency} at {rate} a second");
    }
    assert!(bench(&[]).ok().stdout.contains("Suggested: model.workers = "));
    bench(&["-"]).ends(1, &["no review"]);
}

#[test]
fn a_repeated_text_gets_the_event_that_the_model_would_give_it() {
    let text = "The soup was cold, mais la vue est belle.";
    let kinds = [json!({"text": text}), json!({"text": text, "lang": "nl"}), json!({"pros": "Soup", "cons": "View"})];
    let reviews = json_lines((0..300).map(|number| kinds[number % 2].clone()));
    let swapped = json_lines(
        (0..300).map(|number| [kinds[2].clone(), json!({"pros": "View", "cons": "Soup"})][number % 2].clone()),
    );
    for input in [reviews, swapped] {
        let [reused, fresh] = ["model.reuse_repeats=true", "model.reuse_repeats=false"]
            .map(|setting| run(aspectd().arg("analyze").envs(variables(&[setting])), &input).ok().events());
        assert!(reused == fresh && reused.len() == 300 && reused[299]["aspects"] != json!([]));
    }
}

#[test]
fn repeats_are_counted_and_live_work_makes_the_workers_busy() {
    let topics = Topics::new(Broker::shared(), 1);
    let mut daemon = Daemon::start(&topics, &["model.reuse_repeats=true"]);
    daemon.wait_until("it is ready", |daemon| daemon.get("/readyz").is_some());
    assert_eq!(daemon.samples("aspectd_busy_seconds_total"), [0.0]);
    for number in 0..3 {
        topics.produce([Message::new(json!({"id": number, "text": "The soup was cold."}).to_string())]);
        daemon.catch_up(&topics);
    }
    assert_eq!([daemon.metric("aspectd_repeated_texts_total"), daemon.metric("aspectd_batch_windows_count")], [2, 1]);
    assert!(daemon.samples("aspectd_busy_seconds_total")[0] > 0.0);
    daemon.stop();
}
