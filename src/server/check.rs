//! Tries each thing that the daemon needs, and changes nothing in Kafka.

use std::io::{self, Write};

use anyhow::{Context, Result};
use aspectd_inference::engine::Engine;
use aspectd_inference::manifest::{Manifest, Terms};
use aspectd_inference::runtime::Runtime;
use aspectd_inference::{Bundle, Device, ModelSettings, agreement};
use aspectd_kafka::{Connection, Probe, check_compaction};
use aspectd_registry::chosen_bundle;
use aspectd_store::Store;

use crate::settings::DaemonSettings;
use crate::{http, input_sample, samples};

struct Report {
    is_clean: bool,
}

impl Report {
    fn line(&self, verdict: &str, subject: &str, detail: &str) {
        let _ = writeln!(io::stdout(), "{verdict:<5} {subject:<16} {detail}");
    }

    fn terms(&self, manifest: &Manifest, settings: &ModelSettings) {
        if let Some(warning) = settings.unmet_terms(manifest) {
            return self.line("warn", "terms", &warning);
        }
        let (verdict, terms) = match manifest.terms {
            Some(Terms::Open | Terms::Own) => ("ok", "may be used commercially"),
            Some(Terms::Research) => ("warn", "is for non-commercial use; a company should start from --builtin open"),
            None => ("skip", "does not record those of its sources"),
        };
        self.line(verdict, "terms", &format!("{} {terms}", manifest.version));
    }

    fn check<T>(&mut self, subject: &str, result: Result<T>, describe: impl FnOnce(&T) -> String) -> Option<T> {
        match &result {
            Ok(value) => self.line("ok", subject, &describe(value)),
            Err(error) => self.line("FAIL", subject, &format!("{error:#}")),
        }
        self.is_clean &= result.is_ok();
        result.ok()
    }
}

/// Prints a line for each, and says whether all is well.
pub fn run(settings: &DaemonSettings) -> Result<bool> {
    let connection = Connection::new(&settings.stream)?;
    connection.try_clients()?;
    http::check(&settings.http)?;
    let mut report = Report { is_clean: true };
    report.line("ok", "settings", "valid");
    let live = check_models(&mut report, &settings.model);
    if let Some((plans, live)) = settings.plans()?.zip(live) {
        report.check("held-out sets", plans.for_model(&live.manifest).check(&live.manifest), |names| names.join(", "));
    }
    if settings.store.url.is_some() {
        let describe = |store: &Option<Store>| if store.is_some() { "can be read" } else { "will be made" }.to_owned();
        report.check("store", Store::existing(settings.store.url()), describe);
    }
    match report.check("broker", Probe::connect(&connection), |_| settings.stream.kafka.brokers.join(",")) {
        Some(probe) => {
            check_topics(&mut report, &probe, settings);
            if let Err(error) = check_compaction(&connection) {
                report.check::<()>("output topic", Err(error), |()| String::new());
            }
        }
        None => report.line("skip", "topics", "need the broker"),
    }
    if let Some(registry) = &connection.registry {
        report.check("schema registry", registry.ping().map_err(Into::into), |()| "answers".to_owned());
    }
    Ok(report.is_clean)
}

/// Gives the model that serves where no route does.
fn check_models(report: &mut Report, settings: &ModelSettings) -> Option<Bundle> {
    let verified =
        |settings: &ModelSettings| chosen_bundle(settings).and_then(|bundle| bundle.verify().map(|()| bundle));
    let runtime = report.check("runtime", Runtime::load(settings), |runtime| runtime.library.display().to_string());
    let bundle =
        report.check("model", verified(settings), |bundle| format!("{}, checksums match", bundle.manifest.version));
    bundle.iter().for_each(|bundle| report.terms(&bundle.manifest, settings));
    match runtime.and(bundle.as_ref()) {
        Some(bundle) => check_device(report, bundle, settings),
        None => report.line("skip", "device", "needs the runtime and the model"),
    }
    for (key, _, settings) in settings.routes() {
        let engine = verified(&settings).and_then(|bundle| Engine::start(&bundle, &settings)).context(key.to_owned());
        let describe = |engine: &Engine| format!("{key}: {} on {}", engine.model_version(), engine.describe_device());
        report.check("route", engine, describe).iter().for_each(|engine| report.terms(engine.manifest(), &settings));
    }
    bundle
}

fn check_device(report: &mut Report, bundle: &Bundle, settings: &ModelSettings) {
    let describe = |engine: &Engine| format!("{}, golden examples match", engine.describe_device());
    let engine = report.check("device", Engine::start(bundle, settings), describe);
    if let Some(engine) = engine.filter(|engine| engine.device() != Device::Cpu || engine.fused().is_some()) {
        let texts: Vec<_> = samples::entries().flatten().map(|entry| entry.review.text).collect();
        report.check("agreement", agreement::check(&engine, bundle, settings, &texts), String::clone);
    }
}

fn check_topics(report: &mut Report, probe: &Probe, settings: &DaemonSettings) {
    let describe = |topic: &str, partitions: &[i32]| format!("{topic}, {} partitions", partitions.len());
    for topic in &settings.stream.input.topics {
        let partitions = probe.partitions(topic, "input.topics");
        if report.check("input topic", partitions, |partitions| describe(topic, partitions)).is_some() {
            report.check("reviews", input_sample::describe(&settings.stream, topic), String::clone);
        }
    }
    if let Some(topic) = &settings.retrain.corrections_topic {
        let partitions = probe.partitions(topic, "retrain.corrections_topic");
        report.check("corrections", partitions, |partitions| describe(topic, partitions));
    }
    let output = &settings.stream.output;
    for (subject, topic, setting) in [
        ("output topic", &output.topic, "output.topic"),
        ("dead letters", &output.dead_letter_topic, "output.dead_letter_topic"),
    ] {
        match probe.partitions(topic, setting) {
            Ok(partitions) => report.line("ok", subject, &describe(topic, &partitions)),
            Err(error) => report.line(
                "warn",
                subject,
                &format!("{error:#} (a broker that creates topics on first use will create it)"),
            ),
        }
    }
}
