//! Tells the language of a few words by their spelling: naive Bayes over letter groups, counted in
//! reviews. `scripts/generate` makes the table from `models/corpus`.

/// Those of the corpus that share their script with another language.
pub const LANGUAGES: [&str; 26] = [
    "ar", "cs", "da", "de", "en", "es", "fa", "fi", "fr", "hi", "hr", "hu", "id", "it", "nb", "nl", "pl", "pt", "ro",
    "ru", "sk", "sv", "sw", "tr", "uk", "vi",
];
const BUCKETS: usize = 1 << 16;
/// How much of a language's chance for a group is that of all languages. Chosen on M-ABSA dev.
const SHARED: f64 = 0.1;
const STEPS_PER_NAT: f64 = 8.0;
/// These two were chosen there too: how many groups a whole word counts for, and the lead in nats that is sure.
const WORD_WEIGHT: u32 = 3;
const SURE_LEAD: f64 = 6.0;

/// A row of scores for each bucket, and a last one for how common each language is.
static TABLE: &[u8] = include_bytes!("spelling.bin");

fn for_each_bucket(text: &str, mut visit: impl FnMut(usize, u32)) {
    let step = |hash: u32, letter: &char| (hash ^ u32::from(*letter)).wrapping_mul(0x0100_0193);
    let bucket =
        |group: &[char]| (group.iter().fold(0x811c_9dc5, step).wrapping_mul(0x9e37_79b1) >> 16) as usize % BUCKETS;
    for word in text.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()) {
        let letters: Vec<_> = [' '].into_iter().chain(word.chars().flat_map(char::to_lowercase)).chain([' ']).collect();
        (1..=4).flat_map(|length| letters.windows(length)).for_each(|group| visit(bucket(group), 1));
        visit(bucket(&letters), WORD_WEIGHT);
    }
}

/// And whether it is well ahead of the next.
pub fn likeliest(text: &str) -> (&'static str, bool) {
    let mut scores = LANGUAGES.map(|language| (0, language));
    let mut add = |row: usize, weight: u32| {
        let row = TABLE.iter().skip(row * LANGUAGES.len());
        scores.iter_mut().zip(row).for_each(|((score, _), &step)| *score += weight * u32::from(step));
    };
    add(BUCKETS, 1);
    for_each_bucket(text, add);
    scores.sort_unstable();
    let [.., (next, _), (best, language)] = scores;
    (language, f64::from(best - next) >= SURE_LEAD * STEPS_PER_NAT)
}

/// Takes each text with its language.
pub fn table<'a>(texts: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    let (mut counts, mut totals) = (vec![[0.0; LANGUAGES.len()]; BUCKETS], [0.0; LANGUAGES.len()]);
    for (text, language) in texts {
        let Some(column) = LANGUAGES.iter().position(|&known| known == language) else { continue };
        for_each_bucket(text, |bucket, _| {
            (counts[bucket][column], totals[column]) = (counts[bucket][column] + 1.0, totals[column] + 1.0)
        });
    }
    let steps = |ratio: f64| (ratio.ln() * STEPS_PER_NAT).round() as u8;
    let row = |counts: &[f64; LANGUAGES.len()]| {
        let chances: [f64; LANGUAGES.len()] = std::array::from_fn(|column| counts[column] / totals[column]);
        let mean = chances.iter().sum::<f64>() / LANGUAGES.len() as f64 + 1e-8;
        chances.map(|chance| steps(1.0 + (1.0 - SHARED) / SHARED * chance / mean))
    };
    // The groups of a word overlap and so overstate their case, which the square makes up for.
    let least = totals.into_iter().fold(f64::INFINITY, f64::min);
    counts.iter().flat_map(row).chain(totals.map(|total| steps((total / least).powi(2)))).collect()
}
