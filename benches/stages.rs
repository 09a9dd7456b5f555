//! Every stage but the model, on one core, in sentences a second. `ASPECTD_BENCH_REVIEWS` may name a
//! JSON Lines file of reviews to use in place of the fixtures.

use std::cell::RefCell;
use std::hint::black_box;
use std::sync::Arc;

use anyhow::Result;
use aspectd::config::{self, EventKind};
use aspectd::format::{Mapping, wire::Encoder};
use aspectd::model::embeddings::Embeddings;
use aspectd::model::{Bundle, Device, Graphs, Model, Output, Place, Runner, Runtime, Scores, bundle};
use aspectd::review::{Analysis, OffsetUnit, Origin, Review, ReviewEvent};
use aspectd::text::{Sentence, language};
use criterion::{Criterion, Throughput};

const GPU_BATCH_TOKENS: usize = 16384;

/// A review as each stage leaves it.
struct Case {
    record: String,
    review: Review,
    sentences: Vec<(Sentence, Vec<Scores>)>,
    analysis: Analysis,
}

fn cases(model: &Model, runner: &mut Runner, mapping: &Mapping) -> Result<Vec<Case>> {
    let file = std::env::var("ASPECTD_BENCH_REVIEWS").unwrap_or("tests/fixtures/restaurant-reviews.jsonl".to_owned());
    let mut cases = Vec::new();
    for record in std::fs::read_to_string(file)?.lines() {
        let Ok(review) = mapping.json(record.as_bytes()) else { continue };
        let mut sentences = Vec::new();
        for mut sentence in model.tokenizer.sentences(&review.text)? {
            sentence.tokens.truncate(model.manifest.window_tokens - 2);
            if let Some(Output::Scores(scores)) = runner.run(&[&model.input(&sentence.tokens, None)])?.pop() {
                sentences.push((sentence, scores));
            }
        }
        let aspects = sentences.iter().flat_map(|(sentence, scores)| model.decode(sentence, scores)).collect();
        let analysis = Analysis { aspects, lang: "en".to_owned(), model: model.manifest.version.clone() };
        cases.push(Case { record: record.to_owned(), review, sentences, analysis });
    }
    Ok(cases)
}

type Stage<'a> = (&'a str, &'a dyn Fn(&Case));

fn main() -> Result<()> {
    let (settings, bundle) = (config::load(None)?, Bundle::open(None)?);
    let (model, graphs) = (Arc::new(Model::load(&bundle)?), Graphs::read(&bundle, Device::Cpu, true)?);
    let mut runner = Runner::new(model.clone(), &Runtime::load(&settings)?, &graphs, &Place::Cpu, Default::default())?;
    let (mapping, encoder, width) = (Mapping(settings.input), Encoder::json(EventKind::Review), model.manifest.width);
    let embeddings = Embeddings::new(bundle.read(bundle::WORDS)?, model.tokenizer.vocabulary_size(), width)?;
    let cases = cases(&model, &mut runner, &mapping)?;
    let batch = RefCell::new((vec![0.0; GPU_BATCH_TOKENS * width], 0));

    let stages: [Stage; 6] = [
        ("parse", &|case| drop(black_box(mapping.json(case.record.as_bytes())))),
        ("tokenise", &|case| drop(black_box(model.tokenizer.sentences(&case.review.text)))),
        ("embed", &|case| {
            let (vectors, filled) = &mut *batch.borrow_mut();
            for id in case.sentences.iter().flat_map(|(sentence, _)| model.input(&sentence.tokens, None).ids) {
                if *filled == GPU_BATCH_TOKENS {
                    vectors.fill(0.0);
                    *filled = 0;
                }
                embeddings.look_up(id, black_box(&mut vectors[*filled * width..][..width]));
                *filled += 1;
            }
        }),
        ("decode", &|case| {
            case.sentences.iter().for_each(|(sentence, scores)| drop(black_box(model.decode(sentence, scores))));
        }),
        ("language", &|case| _ = black_box(language::detect(&case.review.text))),
        ("event", &|case| {
            let origin = Origin::numbered(1, case.record.as_bytes());
            let event = ReviewEvent::new(case.review.clone(), case.analysis.clone(), origin, OffsetUnit::Codepoint);
            encoder.encode(&event).for_each(|line| drop(black_box(line)));
        }),
    ];
    let all = |case: &Case| stages.iter().for_each(|(_, stage)| stage(case));
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let mut group = criterion.benchmark_group("stages");
    group.throughput(Throughput::Elements(cases.iter().map(|case| case.sentences.len() as u64).sum()));
    for (name, stage) in stages.into_iter().chain([("all", &all as _)]) {
        group.bench_function(name, |bencher| bencher.iter(|| cases.iter().for_each(stage)));
    }
    group.finish();
    Ok(())
}
