//! Merges the sources of settings, and checks what they add up to.

use std::path::Path;

use config::{Config, ConfigError, Environment, File, FileFormat, Value, ValueKind};
use serde::{Deserialize, Deserializer};

use super::{InputFormat, OutputFormat, SCHEMA, Settings, UsageError};
use crate::format::encoding::read_text;

pub fn load(file: Option<&Path>) -> Result<Settings, UsageError> {
    let read = |file: &Path| {
        read_text(file)
            .map_err(|error| UsageError(format!("cannot read the settings in {}: {error:#}", file.display())))
    };
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let settings = merge(&file.map(read).transpose()?.unwrap_or_default(), variables.collect())?;
    Ok(Settings { file: file.map(Path::to_owned), ..settings })
}

/// One file's settings, whatever the environment says.
pub fn from_toml(toml: &str) -> Result<Settings, UsageError> {
    merge(toml, config::Map::new())
}

fn merge(toml: &str, variables: config::Map<String, String>) -> Result<Settings, UsageError> {
    // The parser's own message quotes the line, which may hold a password.
    if let Err(error) = toml.parse::<toml::Table>() {
        let line =
            1 + toml.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&byte| byte == b'\n').count();
        return Err(UsageError(format!("line {line} of the settings file is not valid TOML: {}", error.message())));
    }
    // Values stay strings until their key's type is known, so the password `007` stays `007`.
    let environment = Environment::with_prefix("ASPECTD").separator("__").ignore_empty(true).source(Some(variables));
    let merged = Config::builder().add_source(File::from_str(toml, FileFormat::Toml)).add_source(environment).build();
    let settings: Settings = merged
        .and_then(Config::try_deserialize)
        .map_err(|error: ConfigError| UsageError(format!("wrong settings: {}", without_value(&error.to_string()))))?;
    match problem(&settings) {
        Some(problem) => Err(UsageError(format!("wrong settings: {problem}"))),
        None => Ok(settings),
    }
}

/// A value of the wrong type is quoted in the message, and may be a password under the wrong key.
fn without_value(message: &str) -> String {
    match (message.split_once("string \""), message.rsplit_once("\", expected")) {
        (Some((before, _)), Some((_, after))) => format!("{before}a string, expected{after}"),
        _ => message.to_owned(),
    }
}

fn problem(settings: &Settings) -> Option<String> {
    let Settings { kafka, input, output, model, http, retrain, taxonomy, .. } = settings;
    let is_topic = |name: &String| {
        (1..=249).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let topics = input.topics.iter().chain([&output.topic, &output.dead_letter_topic]);
    if let Some(name) = topics.chain(&retrain.corrections_topic).find(|name| !is_topic(name)) {
        return Some(format!("{name:?} is not a topic name, which is made of letters, digits, '.', '_' and '-'"));
    }
    if let Some(schema) = settings.schema.as_ref().filter(|schema| *schema != SCHEMA) {
        return Some(format!("the schema is {schema}, and this release reads {SCHEMA}"));
    }
    let needs_registry =
        matches!(input.format, InputFormat::Avro | InputFormat::JsonSchema) || output.format != OutputFormat::Json;
    let has_port = settings.http.listen.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let workers = model.routes.values().map(|route| route.workers).chain([model.workers]);
    let problems = [
        (kafka.brokers.is_empty(), "kafka.brokers is empty"),
        (kafka.group.is_empty(), "kafka.group is empty"),
        (input.topics.is_empty(), "input.topics is empty"),
        (input.text_fields.is_empty(), "input.text_fields is empty"),
        (
            input.topics.contains(&output.topic),
            "output.topic is among input.topics, so events would be read as reviews",
        ),
        (
            input.topics.contains(&output.dead_letter_topic),
            "output.dead_letter_topic is among input.topics; use `aspectd replay`",
        ),
        (output.topic == output.dead_letter_topic, "output.topic and output.dead_letter_topic must differ"),
        (!(1..=100).contains(&input.max_depth), "input.max_depth must be from 1 to 100"),
        (!(1..=10_000_000).contains(&input.max_chars), "input.max_chars must be from 1 to 10000000"),
        (!(0.0..=1.0).contains(&input.max_failure_share), "input.max_failure_share must be from 0 to 1"),
        (kafka.transaction_interval_ms > 5000, "kafka.transaction_interval_ms must be at most 5000"),
        (
            needs_registry && settings.schema_registry.url.is_none(),
            "the formats avro and json-schema need schema_registry.url",
        ),
        (!has_port, "http.listen must be a host and a port, such as 0.0.0.0:9464"),
        (http.token.is_some() && http.token_file.is_some(), "set http.token or http.token_file, not both"),
        (http.max_concurrent_requests == 0, "http.max_concurrent_requests must be at least 1"),
        (workers.flatten().any(|workers| workers.get() > 1024), "workers must be at most 1024"),
        (model.gpus.get() > 64, "model.gpus must be at most 64"),
        (
            model.batch_tokens.is_some_and(|tokens| tokens.get() > 1_000_000),
            "model.batch_tokens must be at most 1000000",
        ),
        (model.poll_interval_ms < 50, "model.poll_interval_ms must be at least 50"),
        (retrain.schedule.is_some() && model.registry.is_none(), "retrain.schedule needs model.registry"),
        (!(0.0..=100.0).contains(&retrain.tolerance), "retrain.tolerance must be from 0 to 100"),
        (retrain.max_slowdown.is_nan() || retrain.max_slowdown <= 0.0, "retrain.max_slowdown must be above 0"),
        (retrain.sample_size > 1_000_000, "retrain.sample_size must be at most 1000000"),
        (
            taxonomy.file.is_some() && !taxonomy.categories.is_empty(),
            "set taxonomy.file or taxonomy.categories, not both",
        ),
    ];
    let problem = problems.into_iter().find(|(is_wrong, _)| *is_wrong).map(|(_, problem)| problem.to_owned());
    problem.or_else(|| super::routes::problem(settings))
}

/// A list, or one string with commas, as the environment gives it.
pub(super) fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let items = match value.kind {
        ValueKind::Array(items) => items.into_iter().map(Value::into_string).collect(),
        _ => value
            .into_string()
            .map(|text| text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()),
    };
    items.map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(toml: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
        merge(toml, variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect())
            .map_err(|error| error.0)
    }

    #[test]
    fn the_environment_overrides_the_file_which_overrides_the_defaults() {
        let variables = [
            ("ASPECTD__KAFKA__GROUP", "env"),
            ("ASPECTD__INPUT__TOPICS", "a, b"),
            ("ASPECTD__MODEL__WORKERS", "3"),
            ("ASPECTD_PORT", "x"),
        ];
        let settings = settings("[kafka]\ngroup = 'file'\nbrokers = 'k:1'", &variables).unwrap();
        assert_eq!(
            (&*settings.kafka.group, &*settings.kafka.brokers[0], &*settings.output.topic),
            ("env", "k:1", "review-aspects")
        );
        assert_eq!(settings.input.topics, ["a", "b"]);
        assert_eq!(settings.model.workers.unwrap().get(), 3);
    }

    #[test]
    fn properties_keep_their_dots_and_zeros_and_stay_out_of_debug_output() {
        let toml = "[kafka.properties]\nlinger.ms = 5\n'sasl.username' = 'Bond'\n'sasl.password' = 'old'\n'ssl.key.password' = 'k'";
        let settings = settings(toml, &[("ASPECTD__KAFKA__PROPERTIES__SASL_PASSWORD", "007")]).unwrap();
        let properties: Vec<_> =
            settings.kafka.properties.0.iter().map(|(name, value)| (&**name, value.expose())).collect();
        assert_eq!(
            properties,
            [("linger.ms", "5"), ("sasl.password", "007"), ("sasl.username", "Bond"), ("ssl.key.password", "k")]
        );
        assert!(!format!("{settings:?}").contains("007"));
    }

    #[test]
    fn a_mistake_is_named() {
        assert!(settings("[kafka]\nbroker = 'x'", &[]).unwrap_err().contains("`broker`"));
        assert!(settings("", &[("ASPECTD__OUTPUT__TOPIK", "x")]).unwrap_err().contains("`topik`"));
        assert!(settings("[kafka]\ndelivery = 'twice'", &[]).unwrap_err().contains("kafka.delivery"));
        assert!(settings("[output]\ntopic = 'reviews'", &[]).unwrap_err().contains("output.topic"));
        assert!(settings("schema = 'aspectd.settings/2'", &[]).unwrap_err().contains("aspectd.settings/2"));
    }

    #[test]
    fn an_error_gives_its_place_but_not_the_value() {
        let message = settings("", &[("ASPECTD__SCHEMA_REGISTRY", "https://app:hunter2@registry")]).unwrap_err();
        assert!(message.contains("schema_registry") && !message.contains("hunter2"), "{message}");
        let message = settings("[kafka.properties]\n'sasl.password' = hunter2", &[]).unwrap_err();
        assert!(message.contains("line 2") && !message.contains("hunter2"), "{message}");
    }
}
