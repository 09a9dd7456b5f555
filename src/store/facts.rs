//! What a question needs of each review, packed in blocks, so that millions are read in a moment.
//!
//! A fact is little-endian words of 32 bits. The first holds the review's place in its block, two
//! flags and its number of tags; the second its day and its stars; the next two its fingerprint;
//! and each of the rest a tag.

use crate::review::Review;
use crate::tags::TagId;

const PLACE_BITS: u32 = 9;
const IS_DATED: u32 = 1 << PLACE_BITS;
const HAS_OPINION: u32 = IS_DATED << 1;
const COUNT_SHIFT: u32 = 11;
const DAY_BITS: u32 = 22;
const HEAD_WORDS: usize = 4;

type Word = [u8; 4];

#[derive(Clone, Copy)]
pub struct Fact<'a> {
    /// The review's.
    pub id: i64,
    head: &'a [Word; HEAD_WORDS],
    tags: &'a [Word],
}

pub fn block_of(id: i64) -> i64 {
    id >> PLACE_BITS
}

pub fn ids_of(block: i64) -> std::ops::Range<i64> {
    block << PLACE_BITS..(block + 1) << PLACE_BITS
}

pub fn write(id: i64, review: &Review, tags: &[TagId], block: &mut Vec<u8>) {
    let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
    let tags = &tags[..tags.len().min((u32::MAX >> COUNT_SHIFT) as usize)];
    let flags = flag(review.time.is_some(), IS_DATED)
        | flag(review.mentions.iter().any(|it| it.counted.is_some()), HAS_OPINION);
    let stars = review.stars().map_or(0, |stars| (stars * 10.0).round() as u32 + 1);
    let fingerprint = review.fingerprint();
    let head = [
        id as u32 & (IS_DATED - 1) | flags | (tags.len() as u32) << COUNT_SHIFT,
        review.day().unwrap_or(review.stored) | stars << DAY_BITS,
        fingerprint as u32,
        (fingerprint >> 32) as u32,
    ];
    block.extend(head.into_iter().chain(tags.iter().map(|tag| tag.0)).flat_map(u32::to_le_bytes));
}

#[inline]
pub fn read(block: i64, bytes: &[u8]) -> impl Iterator<Item = Fact<'_>> {
    let mut words = bytes.as_chunks::<4>().0;
    std::iter::from_fn(move || {
        let (head, rest) = words.split_first_chunk()?;
        let first = u32::from_le_bytes(head[0]);
        let tags;
        (tags, words) = rest.split_at_checked((first >> COUNT_SHIFT) as usize)?;
        Some(Fact { id: block << PLACE_BITS | i64::from(first & (IS_DATED - 1)), head, tags })
    })
}

impl<'a> Fact<'a> {
    #[inline]
    fn word(self, index: usize) -> u32 {
        u32::from_le_bytes(self.head[index])
    }

    #[inline]
    pub fn day(self) -> Option<u32> {
        (self.word(0) & IS_DATED != 0).then(|| self.kept_from())
    }

    /// Its day, else the one on which it was stored.
    #[inline]
    pub fn kept_from(self) -> u32 {
        self.word(1) & ((1 << DAY_BITS) - 1)
    }

    #[inline]
    pub fn has_opinion(self) -> bool {
        self.word(0) & HAS_OPINION != 0
    }

    #[inline]
    pub fn tenths_of_stars(self) -> Option<u32> {
        (self.word(1) >> DAY_BITS).checked_sub(1)
    }

    pub fn fingerprint(self) -> u64 {
        u64::from(self.word(2)) | u64::from(self.word(3)) << 32
    }

    /// In the order of their kinds.
    #[inline]
    pub fn tags(self) -> impl Iterator<Item = TagId> + 'a {
        self.tags.iter().map(|word| TagId(u32::from_le_bytes(*word)))
    }

    pub fn copy_to(self, block: &mut Vec<u8>) {
        block.extend(self.head.as_flattened().iter().chain(self.tags.as_flattened()));
    }
}
