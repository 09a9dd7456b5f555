"""The letter groups of a word. `src/core/meaning/guess.rs` must cut the same."""

import math
import unicodedata

BUCKET_BITS = 18
PLAIN = str.maketrans(
    {"ı": "i", "ł": "l", "ø": "o", "đ": "d", "ς": "σ", "ß": "ss", "œ": "oe", "æ": "ae"}
)
ACCENTS = ((0x300, 0x36F), (0x591, 0x5C7), (0x64B, 0x65F))
# Kana, Chinese characters and Hangul, where one character can be a word.
DENSE = ((0x3040, 0x9FFF), (0xAC00, 0xD7AF))


def within(letter: str, ranges: tuple[tuple[int, int], ...]) -> bool:
    return any(first <= ord(letter) <= last for first, last in ranges)


def words(phrase: str) -> list[str]:
    lower = unicodedata.normalize("NFKC", phrase.lower()).replace("\u0307", "")
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in lower).split()


def fold(word: str) -> str:
    bare = "".join(c for c in unicodedata.normalize("NFD", word) if not within(c, ACCENTS))
    return unicodedata.normalize("NFC", bare).translate(PLAIN)


def bucket(text: str) -> int:
    """FNV-1a over code points. The lowest bit of the answer is a sign."""
    state = 0x811C9DC5
    for letter in text:
        state = (state ^ ord(letter)) * 0x01000193 & 0xFFFFFFFF
    return (state * 0x9E3779B1 & 0xFFFFFFFF) >> (31 - BUCKET_BITS)


def of_word(word: str) -> list[tuple[int, float]]:
    marked = f"<{fold(word)}>"
    lengths = (1, 2, 3) if any(within(c, DENSE) for c in word) else (3, 4, 5)
    groups = [marked[at : at + n] for n in lengths for at in range(len(marked) - n + 1)]
    groups = [group for group in groups if group not in ("<", ">")]
    groups += [marked[:n] for n in range(6, min(len(marked), 10))]
    weight = 1 / math.sqrt(max(len(groups), 1))
    return [(bucket(f"={word}"), 0.6), *((bucket(group), weight) for group in groups)]
