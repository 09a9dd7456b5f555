//! Categories and terms, each with the reviews that praise it, blame it and are neutral.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use aspectd_core::review::{Polarity, Tally};

use super::census::Counts;
use super::figures::Tallied;
use crate::sql::Db;
use crate::tags::{self, Kind, Known};

/// `kinds` are in the order of the polarities.
pub fn ranked(
    db: Db,
    counts: &Counts,
    (kinds, candidates): ([Kind; 3], &[&Known]),
    rank: impl Fn(Tally) -> u64,
    most: usize,
) -> Result<Vec<Tallied>> {
    let mut candidates = candidates.to_vec();
    candidates.sort_by_key(|known| (Reverse(counts.of(known.id)), &known.tag));
    // A name has up to three tags.
    candidates.truncate(3 * most);
    let mut tallies =
        BTreeMap::from_iter(candidates.iter().map(|it| ((&it.tag.value, &it.tag.name), Tally::default())));
    let siblings = tags::by_value(db, candidates.iter().flat_map(|it| kinds.map(|kind| (kind, &*it.tag.value))))?;
    for Known { id, tag, .. } in &siblings {
        let polarity = Polarity::ALL.into_iter().zip(kinds).find(|(_, kind)| *kind == tag.kind);
        if let Some((tally, (polarity, _))) = tallies.get_mut(&(&tag.value, &tag.name)).zip(polarity) {
            tally.add(polarity, counts.of(*id).into());
        }
    }
    let tallied = |((name, category), counts): ((&String, &String), Tally)| Tallied {
        name: name.clone(),
        category: Some(category.clone()).filter(|category| !category.is_empty()),
        counts,
    };
    let mut rows: Vec<_> = tallies.into_iter().map(tallied).collect();
    rows.sort_by_key(|row| Reverse(rank(row.counts)));
    rows.truncate(most);
    Ok(rows)
}
