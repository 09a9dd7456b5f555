//! Every stage but the model, on one core, in sentences a second. `ASPECTD_BENCH_REVIEWS` may name a
//! JSON Lines file of reviews to use in place of the fixtures.

use std::cell::RefCell;
use std::hint::black_box;

use anyhow::Result;
use aspectd_core::review::{Analysis, EventShape, Findings, Origin, Review, ReviewEvent};
use aspectd_core::text::{Passage, language};
use aspectd_formats::Mapping;
use aspectd_formats::wire::Encoder;
use aspectd_inference::embeddings::Embeddings;
use aspectd_inference::model::{Input, Model, Output, Session};
use aspectd_inference::runtime::{Graphs, Place, Profile, Runtime};
use aspectd_inference::{Bundle, Device, bundle, kinds};
use criterion::{Criterion, Throughput};

/// A CPU's. A GPU looks its words up itself.
const BATCH_TOKENS: usize = 256;

/// A review as each stage leaves it.
struct Case {
    record: String,
    review: Review,
    passages: Vec<(Passage, Vec<Output>)>,
    analysis: Analysis,
}

fn inputs<'a>(model: &'a Model, passage: &'a Passage) -> impl Iterator<Item = Input> + 'a {
    passage.windows.iter().map(|window| model.network.input(&passage.tokens[window.reads.clone()], None))
}

fn cases(model: &Model, session: &mut dyn Session, mapping: &Mapping) -> Result<Vec<Case>> {
    let file = std::env::var("ASPECTD_BENCH_REVIEWS").unwrap_or("tests/fixtures/restaurant-reviews.jsonl".to_owned());
    let mut cases = Vec::new();
    for record in std::fs::read_to_string(file)?.lines() {
        let Ok(review) = mapping.json(record.as_bytes()) else { continue };
        let (mut passages, mut found) = (Vec::new(), Findings::default());
        for passage in model.passages(&review.text)? {
            let outputs = inputs(model, &passage)
                .map(|input| Ok(session.run(&[&input])?.remove(0)))
                .collect::<Result<Vec<_>>>()?;
            found.append(model.network.decode(&passage, &outputs));
            passages.push((passage, outputs));
        }
        let analysis = Analysis { found, lang: "en".to_owned(), model: model.manifest.version.clone() };
        cases.push(Case { record: record.to_owned(), review, passages, analysis });
    }
    Ok(cases)
}

type Stage<'a> = (&'a str, &'a dyn Fn(&Case));

fn main() -> Result<()> {
    let (settings, bundle) = (aspectd::settings::load(None)?, Bundle::builtin(aspectd_inference::Builtin::Default)?);
    let (model, graphs) =
        (kinds::load(&bundle, Default::default())?, Graphs::read(&bundle, Profile::of(Device::Cpu), &settings.model)?);
    let mut session = model.network.open(&Runtime::load(&settings.model)?, &graphs, &Place::cpu())?;
    let (mapping, encoder, width) = (Mapping(settings.input), Encoder::json(&settings.output), model.manifest.width);
    let embeddings = Embeddings::new(bundle.read(bundle::WORDS)?, width)?;
    let cases = cases(&model, &mut *session, &mapping)?;
    let batch = RefCell::new((vec![0.0; BATCH_TOKENS * width], 0));

    let stages: [Stage; 6] = [
        ("parse", &|case| drop(black_box(mapping.json(case.record.as_bytes())))),
        ("tokenise", &|case| drop(black_box(model.passages(&case.review.text)))),
        ("embed", &|case| {
            let (vectors, filled) = &mut *batch.borrow_mut();
            for id in case.passages.iter().flat_map(|(passage, _)| inputs(&model, passage)).flat_map(|input| input.ids)
            {
                if *filled == BATCH_TOKENS {
                    vectors.fill(0.0);
                    *filled = 0;
                }
                embeddings.look_up(id, black_box(&mut vectors[*filled * width..][..width]));
                *filled += 1;
            }
        }),
        ("decode", &|case| {
            case.passages.iter().for_each(|(passage, outputs)| drop(black_box(model.network.decode(passage, outputs))));
        }),
        ("language", &|case| _ = black_box(language::detect(&case.review.text))),
        ("event", &|case| {
            let origin = Origin::numbered(1, case.record.as_bytes());
            let event = ReviewEvent::new(&case.review, &case.analysis, origin, EventShape::default());
            encoder.encode(&event).for_each(|line| drop(black_box(line)));
        }),
    ];
    let all = |case: &Case| stages.iter().for_each(|(_, stage)| stage(case));
    let given = |case: &Case| stages.iter().filter(|(name, _)| *name != "language").for_each(|(_, stage)| stage(case));
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let mut group = criterion.benchmark_group("stages");
    group.throughput(Throughput::Elements(
        cases.iter().flat_map(|case| &case.passages).map(|(passage, _)| passage.sentences.len() as u64).sum(),
    ));
    for (name, stage) in stages.into_iter().chain([("all", &all as _), ("all, with lang given", &given as _)]) {
        group.bench_function(name, |bencher| bencher.iter(|| cases.iter().for_each(stage)));
    }
    group.finish();
    Ok(())
}
