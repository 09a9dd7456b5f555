//! Translates lines in batches through a model, a command or a service, and remembers the answers.

use std::collections::{HashMap, HashSet};
use std::fs::{self, OpenOptions};
use std::io::{Seek, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use aspectd_core::checksum;
use aspectd_system::{Secret, web};
use serde_json::{Value, json};

use crate::settings::TrainSettings;
use crate::train::Trainer;

#[derive(Debug)]
pub enum Backend {
    /// A Hugging Face sequence-to-sequence model, and what to put before each line.
    Model {
        name: String,
        prompt: String,
    },
    /// A shell command that writes a line for each line that it reads.
    Command(String),
    LibreTranslate(String),
    Google(String),
}

pub struct Translator<'a> {
    pub backend: Backend,
    pub api_key: Option<&'a Secret>,
    pub settings: &'a TrainSettings,
}

impl Translator<'_> {
    /// Each batch reaches the cache as it arrives, so nothing is paid for twice.
    pub fn translate(&self, lines: &[&str], from: &str, to: &str) -> Result<HashMap<String, String>> {
        let folder = self.settings.cache_dir.join("translations");
        fs::create_dir_all(&folder).with_context(|| format!("cannot write to {}", folder.display()))?;
        let file = folder.join(format!("{}.jsonl", &checksum(format!("{:?} {from} {to}", self.backend))[..16]));
        let mut cache = OpenOptions::new().create(true).append(true).open(&file)?;
        // A line that an interruption cut short is translated again.
        let mut known: HashMap<String, String> = String::from_utf8_lossy(&fs::read(&file)?)
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();

        let cached = lines.iter().filter(|&&line| known.contains_key(line)).count();
        if cached > 0 {
            tracing::info!("{to}: {cached} lines are cached; to translate them again, delete {}", file.display());
        }

        let mut seen = HashSet::new();
        let wanted: Vec<&str> =
            lines.iter().copied().filter(|line| !known.contains_key(*line) && seen.insert(*line)).collect();
        let mut done = 0;
        while done < wanted.len() {
            let batch = self.next_batch(&wanted[done..]);
            let translations = self.translate_batch(batch, from, to)?;
            ensure!(
                translations.len() == batch.len(),
                "the translator was given {} lines and gave back {}",
                batch.len(),
                translations.len()
            );
            let pairs: Vec<_> = batch.iter().map(|&line| line.to_owned()).zip(translations).collect();
            cache.write_all(pairs.iter().map(|pair| format!("\n{}", json!(pair))).collect::<String>().as_bytes())?;
            known.extend(pairs);
            done += batch.len();
            tracing::info!("{to}: translated {done} of {} new lines", wanted.len());
        }
        Ok(known)
    }

    fn next_batch<'l>(&self, lines: &'l [&'l str]) -> &'l [&'l str] {
        // A process is slow to start, and services limit a request's size.
        let (most_lines, most_bytes) = if matches!(self.backend, Backend::Model { .. } | Backend::Command(_)) {
            (1000, 1 << 20)
        } else {
            (50, 5000)
        };
        let sizes = lines.iter().take(most_lines).scan(0, |total, line| {
            *total += line.len();
            Some(*total)
        });
        &lines[..sizes.take_while(|&total| total <= most_bytes).count().max(1)]
    }

    fn translate_batch(&self, lines: &[&str], from: &str, to: &str) -> Result<Vec<String>> {
        let mut request = json!({"q": lines, "source": from, "target": to, "format": "text"});
        let key = self.api_key.map(Secret::expose);
        let translations = match &self.backend {
            Backend::Command(command) => return self.run_command(command, lines, from, to),
            Backend::Model { name, prompt } => {
                let work = tempfile::tempdir()?;
                let (out, prompt) = (
                    work.path().join("out.json"),
                    prompt.replace("{from}", language_name(from)).replace("{to}", language_name(to)),
                );
                let job = json!({"job": "translate", "model": name.replace("{from}", from).replace("{to}", to), "prompt": prompt, "lines": lines, "out": out});
                Trainer::set_up(self.settings, work.path())?.run(&job, "translate")?;
                serde_json::from_slice(&fs::read(out)?)?
            }
            Backend::LibreTranslate(url) => {
                if let Some(key) = key {
                    request["api_key"] = key.into();
                }
                post(
                    &format!("{}/translate", url.trim_end_matches('/').trim_end_matches("/translate")),
                    &request,
                    None,
                )?
                .get("translatedText")
                .cloned()
                .unwrap_or_default()
            }
            Backend::Google(url) => {
                let answer = post(url, &request, key)?;
                answer["data"]["translations"]
                    .as_array()
                    .map(|all| all.iter().map(|one| one["translatedText"].clone()).collect())
                    .unwrap_or_default()
            }
        };
        serde_json::from_value(translations).ok().context("the translator's answer is not a list of translations")
    }

    /// The text goes to standard input, never onto the command line.
    fn run_command(&self, command: &str, lines: &[&str], from: &str, to: &str) -> Result<Vec<String>> {
        let mut input = tempfile::tempfile()?;
        writeln!(input, "{}", lines.join("\n"))?;
        input.rewind()?;
        let mut shell = Command::new("sh");
        let output = shell
            .args(["-c", command])
            .env("FROM", from)
            .env("TO", to)
            .stdin(input)
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(output.status.success(), "the translating command ended with {}", output.status);
        Ok(str::from_utf8(&output.stdout)
            .context("the translating command did not write UTF-8")?
            .lines()
            .map(str::to_owned)
            .collect())
    }
}

fn language_name(code: &str) -> &str {
    isolang::Language::from_639_1(code).map_or(code, |language| language.to_name())
}

fn post(url: &str, body: &Value, google_key: Option<&str>) -> Result<Value> {
    let agent = web::agent(Duration::from_secs(120));
    let send = || {
        google_key.iter().fold(agent.post(url), |request, &key| request.header("x-goog-api-key", key)).send_json(body)
    };
    let mut response = web::with_retries(send).context("cannot reach the translation service")?;
    match response.status().as_u16() {
        200..300 => response.body_mut().read_json().context("the translation service did not answer in JSON"),
        401 | 403 => bail!("the translation service answered {}; check translate.api_key", response.status()),
        _ => bail!(
            "the translation service answered {}; check its address, the key and the language codes",
            response.status()
        ),
    }
}
