//! `aspectd check`: tries each thing that `run` needs, and changes nothing in Kafka.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

use super::flags::{KafkaFlags, ModelFlags};
use crate::config::Settings;
use crate::engine::Engine;
use crate::model::{Bundle, Device, Runtime};
use crate::registry::chosen_bundle;
use crate::retrain::Plan;
use crate::stream::Connection;
use crate::stream::preflight::Probe;
use crate::taxonomy::Taxonomy;

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    kafka: KafkaFlags,
    #[command(flatten)]
    model: ModelFlags,
}

struct Report {
    is_clean: bool,
}

impl Report {
    fn line(&self, verdict: &str, subject: &str, detail: &str) {
        let _ = writeln!(io::stdout(), "{verdict:<5} {subject:<16} {detail}");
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

impl Check {
    pub fn run(self, mut settings: Settings) -> Result<ExitCode> {
        self.kafka.apply(&mut settings);
        self.model.apply(&mut settings);
        let connection = Connection::new(&settings)?;
        connection.try_clients()?;
        Taxonomy::new(&settings.taxonomy)?;
        crate::http::token(&settings.http)?;
        let mut report = Report { is_clean: true };
        report.line("ok", "settings", "valid");

        let runtime =
            report.check("runtime", Runtime::load(&settings), |runtime| runtime.library.display().to_string());
        let bundle = chosen_bundle(&settings.model).and_then(|bundle| bundle.verify().map(|()| bundle));
        let bundle = report.check("model", bundle, |bundle| format!("{}, checksums match", bundle.manifest.version));
        match runtime.and(bundle) {
            Some(bundle) => check_device(&mut report, &bundle, &settings),
            None => report.line("skip", "device", "needs the runtime and the model"),
        }

        for (key, _, settings) in settings.routes() {
            let bundle = chosen_bundle(&settings.model).and_then(|bundle| bundle.verify().map(|()| bundle));
            report.check(
                "route",
                bundle.and_then(|bundle| Engine::start(&bundle, &settings)).context(key.to_owned()),
                |engine| format!("{key}: {} on {}", engine.model_version(), engine.device().name()),
            );
        }

        if settings.retrain.schedule.is_some() || settings.evaluate.schedule.is_some() {
            let plan = Plan::new(&settings)?;
            let sets =
                plan.recipe.dev.iter().map(|name| crate::train::read_held_out(&plan.recipe, name, &plan.data_dir));
            report.check("held-out sets", sets.collect::<Result<Vec<_>>>(), |_| plan.recipe.dev.join(", "));
        }

        match report.check("broker", Probe::connect(&connection, &settings), |_| settings.kafka.brokers.join(",")) {
            Some(probe) => check_topics(&mut report, &probe, &settings),
            None => report.line("skip", "topics", "need the broker"),
        }
        if let Some(registry) = &connection.registry {
            report.check("schema registry", registry.ping().map_err(Into::into), |()| "answers".to_owned());
        }
        Ok(super::status(report.is_clean))
    }
}

fn check_device(report: &mut Report, bundle: &Bundle, settings: &Settings) {
    let describe = |engine: &Engine| format!("{}, golden examples match", engine.describe_device());
    let engine = report.check("device", Engine::start(bundle, settings), describe);
    if let Some(engine) = engine.filter(|engine| engine.device() != Device::Cpu || engine.fused().is_some()) {
        report.check("agreement", super::agreement::check(&engine, bundle, settings), String::clone);
    }
}

fn check_topics(report: &mut Report, probe: &Probe, settings: &Settings) {
    let describe = |topic: &str, partitions: &[i32]| format!("{topic}, {} partitions", partitions.len());
    for topic in &settings.input.topics {
        report.check("input topic", probe.partitions(topic, "input.topics"), |partitions| describe(topic, partitions));
    }
    if let Some(topic) = &settings.retrain.corrections_topic {
        let partitions = probe.partitions(topic, "retrain.corrections_topic");
        report.check("corrections", partitions, |partitions| describe(topic, partitions));
    }
    let output = &settings.output;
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
