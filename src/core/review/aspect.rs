//! What a review praises or blames, and where it says so.

use super::{ByteSpan, Overall, Polarity};

/// As a model finds it, and as a label gives it. `EventAspect` is its written form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aspect {
    pub span: ByteSpan,
    pub sentence: ByteSpan,
    pub polarity: Polarity,
    pub confidence: f32,
}

impl Aspect {
    /// A label is certain, and names no sentence around its span.
    pub fn label(span: ByteSpan, polarity: Polarity) -> Self {
        Self { span, sentence: span, polarity, confidence: 1.0 }
    }
}

/// Words that say what is good or bad about a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub target: ByteSpan,
    pub words: ByteSpan,
}

/// All that a model has found in a text. Each list is sorted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// These never overlap.
    pub aspects: Vec<Aspect>,
    pub links: Vec<Link>,
    /// Opinions that name no target. The span of each is the words that carry it.
    pub implicit: Vec<Aspect>,
}

impl Findings {
    pub fn of_aspects(aspects: Vec<Aspect>) -> Self {
        Self { aspects, ..Self::default() }
    }

    /// Adds those of a later part of the text.
    pub fn append(&mut self, later: Self) {
        self.aspects.extend(later.aspects);
        self.links.extend(later.links);
        self.implicit.extend(later.implicit);
    }

    pub fn opinions_of(&self, target: ByteSpan) -> impl Iterator<Item = ByteSpan> {
        let first = self.links.partition_point(|link| link.target < target);
        self.links[first..].iter().take_while(move |link| link.target == target).map(|link| link.words)
    }

    pub fn overall(&self) -> Option<Overall> {
        Overall::of(self.aspects.iter().chain(&self.implicit).map(|aspect| aspect.polarity))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    pub found: Findings,
    /// The given language, else the detected one, else `und`.
    pub lang: String,
    /// The version of the bundle.
    pub model: String,
}
