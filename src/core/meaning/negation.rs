//! Words that turn a quality into its opposite. They are asked for only where its polarity already disagrees.

const WORDS: &str = "not no never t nt hardly barely less without far nothing isnt wasnt arent werent dont doesnt didnt \
    pas peu jamais sans aucun aucune rien guère moins poco poca pocos nada nunca sin ni non mai senza não nao nem pouco sem \
    nicht kein keine keinen keiner nie kaum wenig weniger ohne niet geen nooit weinig minder zonder \
    ikke inte ej ingen inga aldrig aldri ei eivät nincs nu fără bez není nije nisu \
    не нет без ни немає δεν όχι μη değil değildi yok tidak tak kurang bukan gak ga nggak không chưa \
    لا ليس ليست غير لم مش مو ما نیست نبود לא אין नहीं 안 못";
/// These are written within a word, or in a script without spaces.
const PARTS: [&str; 12] = ["不", "没", "沒", "无", "無", "ない", "なかっ", "ません", "なく", "않", "없", "ไม่"];

/// For a piece of a word.
pub fn is_negation(piece: &str) -> bool {
    PARTS.iter().filter_map(|part| piece.strip_prefix(part)).any(|rest| ["", "た", "です", "でした"].contains(&rest))
}

pub fn negates(word: &str) -> bool {
    WORDS.split(' ').any(|known| known == word) || PARTS.iter().any(|part| word.contains(part))
}
