"""The word and character n-grams of texts, as hashes. No dictionary or language is assumed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Array, Indices
from steelyard._io.cells.spellings import fold

MAX_CHARACTERS = 5000  # Of a text; the rest is not read.
MAX_SPELLED = 500  # The characters whose n-grams count, besides the words.
_CHARACTER_SIZES = (2, 3, 4)
_BITS = 26
FIRST_OF_CHARACTERS = 2**_BITS  # Hashes from here on are of characters, those below of words.
_CHUNK_CHARACTERS = 500_000
_PRIME, _MIXER = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)
# Thai, kana and Chinese leave no spaces, so each character counts as a word.
_UNSPACED = ((0x0E00, 0x0E7F), (0x3040, 0x30FF), (0x3400, 0x9FFF), (0x20000, 0x2FA1F))


@dataclass(frozen=True)
class Ngrams:
    """The distinct n-grams of some texts, sorted by text and then by hash."""

    first: int  # The position of the first text.
    n_texts: int
    texts: Indices  # Counted from `first`.
    hashes: Indices


def ngrams_of(texts: Sequence[str]) -> Iterator[Ngrams]:
    """Yield the hashed n-grams of a few texts at a time, so that memory stays small."""
    padded = [f" {fold(text[:MAX_CHARACTERS])} " for text in texts]
    ends = np.cumsum([len(text) for text in padded])
    start = 0
    while start < len(padded):
        room = ends[start] + _CHUNK_CHARACTERS
        stop = int(np.searchsorted(ends, room, side="right"))
        yield _of_chunk(padded[start:stop], start)
        start = stop


def _of_chunk(texts: list[str], first: int) -> Ngrams:
    joined = "".join(texts).encode("utf-32-le", errors="surrogatepass")
    points, lengths = np.frombuffer(joined, np.uint32), np.array([len(text) for text in texts])
    text = np.repeat(np.arange(len(texts)), lengths)
    place = np.arange(len(points)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    words, word_text = _words(points, text)
    found = [_keyed(word_text, words)]
    neighbours = word_text[1:] == word_text[:-1]
    pairs = (words[:-1] * _MIXER + np.uint64(1)) * _PRIME + words[1:]
    found.append(_keyed(word_text[1:][neighbours], pairs[neighbours]))
    spelled = place < MAX_SPELLED
    points, text = points[spelled].astype(np.uint64), text[spelled]
    runs = points
    for size in range(2, _CHARACTER_SIZES[-1] + 1):
        runs = runs[:-1] * _PRIME + points[size - 1 :]
        within = text[: len(runs)] == text[size - 1 :]
        found.append(_keyed(text[size - 1 :][within], runs[within]) + FIRST_OF_CHARACTERS)
    keys = np.sort(np.concatenate(found))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return Ngrams(
        first, len(texts), keys >> (_BITS + 1), (keys % 2 ** (_BITS + 1)).astype(np.int32)
    )


def _words(points: Array, text: Indices) -> tuple[Array, Indices]:
    """Return a hash of each run of letters and digits, and the text that it is in."""
    present = np.flatnonzero(np.bincount(points))
    in_word = np.zeros(present[-1] + 1, dtype=bool)
    in_word[present] = [chr(point).isalnum() for point in present.tolist()]
    inside, alone = in_word[points], np.zeros(len(points), dtype=bool)
    for low, high in _UNSPACED:
        alone |= (points >= low) & (points <= high)
    begins = inside & (alone | np.roll(alone | ~inside, 1))
    letters, starts = points[inside].astype(np.uint64), np.flatnonzero(begins[inside])
    if not len(starts):
        return np.zeros(0, np.uint64), text[:0]
    offsets = np.arange(len(letters)) - np.repeat(starts, np.diff(starts, append=len(letters)))
    powers = np.cumprod(np.full(offsets.max() + 1, _PRIME))
    return np.add.reduceat(letters * powers[offsets], starts), text[begins]


def _keyed(texts: Indices, hashes: Array) -> Indices:
    mixed = (hashes ^ (hashes >> np.uint64(31))) * _MIXER
    return (texts << (_BITS + 1)) + (mixed >> np.uint64(64 - _BITS)).astype(np.int64)
