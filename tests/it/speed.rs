//! What makes aspectd fast must also be right. Nothing here is timed.

use std::sync::Arc;

use aspectd::model::{Bundle, Device, Graphs, Model, Output, Place, Runner, Runtime};
use serde_json::Value;

use crate::support::{Broker, Topics, aspectd, project, run};

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "the fused kernels are for x86")]
fn the_fused_layers_give_the_scores_of_onnx_runtimes_own_operators_at_every_length() {
    let (bundle, runtime) =
        (Bundle::open(None).unwrap(), Runtime::load(&aspectd::config::load(None).unwrap()).unwrap());
    let model = Arc::new(Model::load(&bundle).unwrap());
    let [mut plain, mut fused] = [false, true].map(|may_fuse| {
        let graphs = Graphs::read(&bundle, Device::Cpu, may_fuse).unwrap();
        assert_eq!(graphs.fused.is_some(), may_fuse);
        Runner::new(model.clone(), &runtime, &graphs, &Place::Cpu, Default::default()).unwrap()
    });
    let text = "The soup was cold but the waiter was kind, et la terrasse est très belle, а десерт ужасен ".repeat(5);
    let tokens = &model.tokenizer.sentences(&text).unwrap()[0].tokens;
    let inputs: Vec<_> =
        (1..=model.manifest.window_tokens - 2).map(|count| model.input(&tokens[..count], None)).collect();
    let scores = |output| if let Output::Scores(scores) = output { scores.concat() } else { panic!() };
    for (input, output) in inputs.iter().zip(fused.run(&inputs.iter().collect::<Vec<_>>()).unwrap()) {
        let (found, expected) = (scores(output), scores(plain.run(&[input]).unwrap().remove(0)));
        // A value that falls on the edge between two levels may be rounded either way.
        let error = found.iter().zip(&expected).map(|(a, b)| (a - b).abs()).sum::<f32>() / found.len() as f32;
        assert!(found.len() == expected.len() && error < 0.1, "{} tokens: {error}", input.ids.len());
    }
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "the fused kernels are for x86")]
fn check_holds_the_device_to_the_plain_graph() {
    let topics = Topics::new(Broker::shared(), 1);
    run(&mut topics.command("check", &[]), "")
        .ok()
        .stdout
        .lines()
        .find(|line| line.starts_with("ok    agreement"))
        .unwrap();
    assert!(!run(&mut topics.command("check", &["model.fused=false"]), "").ok().stdout.contains("fused"));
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
    for (index, load) in [0.1, 0.7].into_iter().enumerate() {
        let [at, p50, p99] = ["load", "p50_ms", "p99_ms"].map(|key| found["latencies"][index][key].as_f64().unwrap());
        assert!(at == load && 0.0 < p50 && p50 <= p99);
    }
    assert!(bench(&[]).ok().stdout.contains("Suggested: model.workers = "));
    bench(&["-"]).ends(1, &["no review"]);
}
