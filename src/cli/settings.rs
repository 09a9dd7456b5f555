//! Composes the members' settings from defaults, then a TOML file, then the environment.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use aspectd_core::taxonomy::{Taxonomy, TaxonomySettings};
use aspectd_formats::encoding::read_text;
use aspectd_formats::{InputSettings, OutputSettings, SchemaRegistrySettings};
use aspectd_inference::ModelSettings;
use aspectd_kafka::{KafkaSettings, StreamSettings};
use aspectd_server::{DaemonSettings, HttpSettings, MetricsSettings};
use aspectd_store::StoreSettings;
use aspectd_system::settings::check;
use aspectd_system::{CacheDir, UsageError};
use aspectd_training::train::Training;
use aspectd_training::{EvaluateSettings, RetrainSettings, TrainSettings, TranslateSettings};
use config::{Config, ConfigError, Environment, File, FileFormat};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::logging::LogSettings;

const SCHEMA: &str = "aspectd.settings/1";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(skip)]
    file: Option<PathBuf>,
    /// The version of this format, which is `aspectd.settings/1`
    schema: Option<String>,
    /// Holds ONNX Runtime, the trainer's environment, checkpoints, data and translations. Unset, it is `aspectd` in the user's cache folder
    #[schemars(with = "Option<PathBuf>")]
    cache_dir: Option<CacheDir>,
    pub kafka: KafkaSettings,
    pub input: InputSettings,
    pub output: OutputSettings,
    pub schema_registry: SchemaRegistrySettings,
    pub model: ModelSettings,
    pub http: HttpSettings,
    pub metrics: MetricsSettings,
    pub log: LogSettings,
    pub taxonomy: TaxonomySettings,
    pub store: StoreSettings,
    pub train: TrainSettings,
    pub retrain: RetrainSettings,
    pub evaluate: EvaluateSettings,
    pub translate: TranslateSettings,
}

impl Settings {
    pub fn stream(&self) -> StreamSettings {
        StreamSettings {
            kafka: self.kafka.clone(),
            input: self.input.clone(),
            output: self.output.clone(),
            schema_registry: self.schema_registry.clone(),
            topics_share_room: !self.model.routes.is_empty() && self.input.topics.len() > 1,
        }
    }

    pub fn training(&self) -> Training<'_> {
        Training { settings: &self.train, model: &self.model }
    }

    pub fn daemon(self) -> Result<DaemonSettings, UsageError> {
        let (stream, taxonomy) = (self.stream(), Arc::new(self.taxonomy()?));
        let Self { file, model, store, http, metrics, train, retrain, evaluate, .. } = self;
        Ok(DaemonSettings { file, stream, model, taxonomy, store, http, metrics, train, retrain, evaluate })
    }

    pub fn taxonomy(&self) -> Result<Taxonomy, UsageError> {
        let in_file = |file: &Path| {
            let toml = read_text(file).map_err(|error| format!("{error:#}"))?;
            let mut read = from_toml(&toml).map_err(|error| error.0)?.taxonomy;
            let is_empty = read.file.is_some() || (read.sources() == 0 && read.ignore.is_empty());
            check([(is_empty, "it has no [taxonomy.categories]")])?;
            read.ignore.extend(self.taxonomy.ignore.iter().cloned());
            Taxonomy::new(TaxonomySettings { by_meaning: read.by_meaning && self.taxonomy.by_meaning, ..read })
        };
        let built = match &self.taxonomy.file {
            Some(file) => in_file(file).map_err(|cause| format!("{}: {cause}", file.display())),
            None => Taxonomy::new(self.taxonomy.clone()),
        };
        built.map_err(|cause| UsageError(format!("wrong taxonomy: {cause}")))
    }

    fn validate(&self) -> Result<(), String> {
        if let Some(schema) = self.schema.as_ref().filter(|schema| *schema != SCHEMA) {
            return Err(format!("the schema is {schema}, and this release reads {SCHEMA}"));
        }
        self.kafka.validate()?;
        self.input.validate(&self.schema_registry)?;
        self.output.validate(&self.input, &self.schema_registry)?;
        self.http.validate()?;
        self.retrain.validate(self.model.registry.is_some())?;
        self.model.validate(&self.input.topics)?;
        check([(self.taxonomy.sources() > 1, "set one of taxonomy.preset, taxonomy.file and taxonomy.categories")])
    }
}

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
fn from_toml(toml: &str) -> Result<Settings, UsageError> {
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
    let mut settings: Settings = merged
        .and_then(Config::try_deserialize)
        .map_err(|error: ConfigError| UsageError(format!("wrong settings: {}", without_value(&error.to_string()))))?;
    settings.validate().map_err(|problem| UsageError(format!("wrong settings: {problem}")))?;
    let cache_dir = settings.cache_dir.clone().unwrap_or_default();
    (settings.model.cache_dir, settings.train.cache_dir) = (cache_dir.clone(), cache_dir);
    Ok(settings)
}

/// A value of the wrong type is quoted in the message, and may be a password under the wrong key.
fn without_value(message: &str) -> String {
    match (message.split_once("string \""), message.rsplit_once("\", expected")) {
        (Some((before, _)), Some((_, after))) => format!("{before}a string, expected{after}"),
        _ => message.to_owned(),
    }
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
