//! The nouns: reviews, spans, aspects and events.

mod aspect;
mod event;
mod input;
mod lease;
mod offsets;
mod origin;
mod polarity;

pub use aspect::{Analysis, Aspect, Findings, Link};
pub use event::{AspectEvent, EventAspect, EventShape, ReviewEvent, SHORT_TEXT_CHARS};
pub use input::Review;
pub use lease::{Holder, Lease};
pub use offsets::{ByteSpan, OffsetCounter, OffsetUnit};
pub use origin::{Origin, Source};
pub use polarity::{Overall, Polarity, Tally};
