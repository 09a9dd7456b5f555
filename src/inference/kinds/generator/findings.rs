//! Joins what a generator wrote about each window of a passage.

use std::ops::Range;

use aspectd_core::review::{Aspect, ByteSpan, Findings, Link};
use aspectd_core::text::Passage;

use crate::decoding::Decoding;
use crate::model::{Output, Term};

pub fn findings(passage: &Passage, outputs: &[Output], decoding: Decoding) -> Findings {
    let (mut named, mut implicit) = (Vec::new(), Vec::new());
    for (window, output) in passage.windows.iter().zip(outputs) {
        let shifted = |tokens: &Range<usize>| window.reads.start + tokens.start..window.reads.start + tokens.end;
        for said in output.statements.iter().filter(|said| window.decides.contains(&shifted(&said.subject()).start)) {
            let aspect = |tokens| {
                let term = Term { tokens: shifted(tokens), polarity: said.polarity, probability: said.probability };
                term.aspect(passage, decoding)
            };
            let words = said.words.iter().map(aspect);
            match &said.target {
                Some(target) => named.push((aspect(target), words.map(|words| words.span).collect::<Vec<_>>())),
                None => implicit.extend(words),
            }
        }
    }
    // A span that starts in one window may run into one that the next window wrote.
    named.sort_by_key(|(aspect, _)| aspect.span);
    named.dedup_by(|next, kept| next.0.span.start < kept.0.span.end);
    let (aspects, words): (Vec<Aspect>, Vec<_>) = named.into_iter().unzip();
    let is_no_target = |span: ByteSpan| {
        let next = aspects.get(aspects.partition_point(|aspect| aspect.span.end <= span.start));
        next.is_none_or(|aspect| span.end <= aspect.span.start)
    };
    let mut links = Vec::new();
    for (aspect, mut words) in aspects.iter().zip(words) {
        words.sort();
        let own = words.into_iter().filter(|&words| is_no_target(words));
        links.extend(own.map(|words| Link { target: aspect.span, words }));
    }
    implicit.retain(|opinion| is_no_target(opinion.span));
    implicit.sort_by_key(|opinion| opinion.span);
    implicit.dedup_by(|next, kept| next.span.start < kept.span.end);
    Findings { aspects, links, implicit }
}
