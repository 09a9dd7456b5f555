//! Decides between two events of one review, and between an event and a tombstone.

use std::cmp::Ordering;

use aspectd_core::review::Source;

use crate::event::{Event, place_of, quote_from};
use crate::review::{Mention, Review};

/// Only Kafka orders records, and only within a partition.
fn in_kafka(first: Option<&Source>, second: Option<&Source>) -> Option<Ordering> {
    let (first, second) = first.zip(second)?;
    (first.topic == second.topic && first.partition == second.partition).then(|| first.offset.cmp(&second.offset))
}

/// For two different events. Where nothing orders them, the one that came last wins.
pub fn is_newer(event: &Event, stored: &Review) -> bool {
    let by_time = event.review.time.zip(stored.time).map(|(new, old)| new.cmp(&old));
    match in_kafka(event.review.source.as_ref(), stored.source.as_ref()) {
        // The offsets of a topic that was made anew start again. A replay has the time of the replay.
        Some(order) => order.is_gt() || (!event.review.is_replay && by_time == Some(Ordering::Greater)),
        None => (!event.review.is_replay || stored.is_replay) && by_time != Some(Ordering::Less),
    }
}

/// A replay comes late, and must not bring a deleted review back.
pub fn is_deleted_already(event: &Event, tombstone: Option<&Source>) -> bool {
    event.review.is_replay && in_kafka(event.review.source.as_ref(), tombstone) != Some(Ordering::Greater)
}

/// A tombstone that comes again must not delete what was written after it.
pub fn outlives(review: &Review, tombstone: Option<&Source>, earlier: Option<&Source>) -> bool {
    let is_repeat = in_kafka(tombstone, earlier).is_some_and(Ordering::is_le);
    is_repeat && in_kafka(review.source.as_ref(), tombstone) == Some(Ordering::Greater)
}

fn place(mention: &Mention) -> (usize, bool) {
    (mention.at[0], mention.implicit)
}

/// Takes in another copy of the stored review's event, which may be a part or have quotes. Says whether that changed it.
pub fn merge(stored: &mut Review, Event { mut review, is_part }: Event) -> bool {
    if is_part {
        return review.mentions.pop().is_some_and(|mention| add(stored, mention, review.sentences.first()));
    }
    quote_from(&mut review, stored);
    for mention in &mut review.mentions {
        let found = stored.mentions.binary_search_by_key(&place(mention), place).ok();
        if let Some(twin) = found.map(|index| &stored.mentions[index]).filter(|twin| twin.term == mention.term) {
            (mention.correction, mention.counted) = (twin.correction.clone(), twin.counted.clone());
        }
    }
    let review = Review { stored: stored.stored, key: if review.key == 0 { stored.key } else { review.key }, ..review };
    std::mem::replace(stored, review) != *stored
}

fn add(stored: &mut Review, mention: Mention, sentence: Option<&String>) -> bool {
    let (found, at) = (stored.mentions.binary_search_by_key(&place(&mention), place), mention.quote.map(|(_, at)| at));
    let index = found.unwrap_or_else(|index| {
        stored.mentions.insert(index, Mention { quote: None, ..mention });
        index
    });
    let quote = sentence.zip(at).filter(|_| stored.mentions[index].quote.is_none());
    if let Some((sentence, at)) = quote {
        stored.mentions[index].quote = Some((place_of(sentence, &mut stored.sentences), at));
    }
    found.is_err() || quote.is_some()
}

/// An edit keeps the corrections of the sentences that it leaves as they were.
pub fn edited(stored: &Review, mut review: Review) -> Review {
    let wording = |review: &Review, mention: &Mention| (mention.term.clone(), review.around(mention));
    for corrected in stored.mentions.iter().filter(|mention| mention.correction.is_some()) {
        let earlier = wording(stored, corrected);
        if let Some(index) = review.mentions.iter().position(|mention| wording(&review, mention) == earlier) {
            review.mentions[index].correction = corrected.correction.clone();
        }
    }
    review
}
