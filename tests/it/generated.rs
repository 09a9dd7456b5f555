//! The files that are made from the types, or from the corpus. `scripts/generate` rewrites them.

use std::fs;

use aspectd::settings::Settings;
use aspectd_core::text::{hashtags, spelling};
use aspectd_formats::encoding::read_text;
use aspectd_formats::{EventKind, schemas};
use aspectd_training::corpus;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use crate::support::project;

const MARK: &str = "<!-- scripts/generate writes the rest from the settings' types. -->\n";

#[track_caller]
fn assert_current(file: &str, content: &(impl AsRef<[u8]> + ?Sized)) {
    if std::env::var_os("REWRITE_GENERATED").is_some() {
        fs::write(project(file), content).unwrap();
    }
    assert!(fs::read(project(file)).unwrap() == content.as_ref(), "{file} is out of date; run scripts/generate");
}

#[test]
fn the_schemas_are_those_of_the_types() {
    for (name, kind) in [("review", EventKind::Review), ("aspect", EventKind::Aspect)] {
        assert_current(&format!("schemas/{name}-1.schema.json"), &format!("{:#}\n", schemas::json_schema(kind)));
        assert_current(&format!("schemas/{name}-1.avsc"), &format!("{:#}\n", schemas::avro_schema(kind)));
    }
    assert_current("schemas/events-1.proto", aspectd_formats::PROTOBUF_EVENTS);
    assert_current("schemas/openapi.json", &format!("{:#}\n", aspectd_server::openapi()));
}

#[test]
fn the_spellings_and_the_words_are_those_of_the_corpus() {
    let names = ["dev-*.jsonl.gz", "everyday.jsonl.gz", "train-*.jsonl.gz"].map(str::to_owned);
    let files = corpus::find(&project("models/corpus"), &names).unwrap();
    let examples: Vec<_> = files.iter().flat_map(|file| corpus::read(file).unwrap()).collect();
    // The Norwegian of the corpus is Bokmål, which has a code of its own.
    let texts = examples.iter().map(|it| (&*it.text, if it.language() == "no" { "nb" } else { it.language() }));
    let vocabulary = read_text(&project("models/corpus/vocabulary.tsv.gz")).unwrap();
    let lists =
        vocabulary.lines().map(|line| line.split_once('\t').map(|(language, words)| (words, language)).unwrap());
    assert_current("src/core/text/spelling.bin", &spelling::table(texts.chain(lists.clone()).chain(lists)));
    assert_current("src/core/text/words.txt", &hashtags::word_list(examples.iter().map(|it| &*it.text)));
}

#[test]
fn the_dictionary_is_that_of_the_lexicon() {
    let lexicon = read_text(&project("models/meaning/lexicon.tsv.gz")).unwrap();
    assert_current("src/core/meaning/dictionary.bin", &aspectd_core::meaning::dictionary::table(&lexicon).unwrap());
}

/// Each top-level key's schema. Those of tables have `properties`.
fn settings() -> Map<String, Value> {
    let generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    generator.into_root_schema_for::<Settings>().get("properties").unwrap().as_object().unwrap().clone()
}

fn choices(schema: &Value) -> Vec<Value> {
    let variants = schema["oneOf"].as_array().into_iter().flatten().map(|variant| &variant["const"]);
    schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(variants)
        .filter(|choice| !choice.is_null())
        .cloned()
        .collect()
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null | Value::Object(_) => String::new(),
        Value::Array(items) => items.iter().map(shown).collect::<Vec<_>>().join(", "),
        Value::String(text) => format!("`{text}`"),
        other => format!("`{other}`"),
    }
}

fn row(key: &str, schema: &Value) -> String {
    let meaning = schema["description"].as_str().unwrap_or_else(|| panic!("{key} needs a doc comment"));
    let choices = Some(shown(&choices(schema).into())).filter(|choices| !choices.is_empty());
    format!(
        "| `{key}` | {} | {meaning}{} |\n",
        shown(&schema["default"]),
        choices.map(|all| format!(": {all}")).unwrap_or_default()
    )
}

#[test]
fn the_settings_page_is_that_of_the_types() {
    let page = fs::read_to_string(project("docs/settings.md")).unwrap();
    let mut page = format!("{}{MARK}\n| Key | Default | Meaning |\n|---|---|---|\n", page.split_once(MARK).unwrap().0);
    for (name, schema) in settings() {
        match schema["properties"].as_object() {
            Some(keys) => page.extend(keys.iter().map(|(key, schema)| row(&format!("{name}.{key}"), schema))),
            None => page += &row(&name, &schema),
        }
    }
    assert_current("docs/settings.md", &page);
}

/// The chart adds rules of its own, so only the names and the choices are filled in.
#[test]
fn the_chart_allows_the_settings_of_the_types() {
    let file = "helm/aspectd/values.schema.json";
    let mut chart: Value = serde_json::from_slice(&fs::read(project(file)).unwrap()).unwrap();
    for (name, schema) in settings() {
        let table = &mut chart["properties"]["config"]["properties"][&name];
        let Some(keys) = schema["properties"].as_object() else {
            table["type"] = schema["type"].clone();
            continue;
        };
        table["propertyNames"]["enum"] = keys.keys().cloned().collect();
        for (key, choices) in keys.iter().map(|(key, schema)| (key, choices(schema))).filter(|(_, all)| !all.is_empty())
        {
            table["properties"][key]["enum"] = choices.into_iter().chain([Value::Null]).collect();
        }
    }
    assert_current(file, &format!("{chart:#}\n"));
}
