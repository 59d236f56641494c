"""Carrying the times of a cut's words over to a text that differs from them a little."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from preprocess.util.unspaced import UNSPACED

Word = dict[str, Any]  # as in ``word_times``
_ENDS_UNSPACED = rf"(?:{UNSPACED}|[\u3000-\u30ff\uff00-\uffef])\Z"  # or in a Chinese or Japanese mark
_LEAST_LIKENESS = 0.5  # of the letters; below it, the words say too little of where the text lies


def shifted(words: Iterable[Word] | None, seconds: float) -> list[Word]:
    return [x | {"start": round(x["start"] + seconds, 3), "end": round(x["end"] + seconds, 3)} for x in words or ()]


def spoken_in(start: float, end: float, clips: Iterable[tuple[float, list[Word] | None]]) -> list[Word]:
    """The words whose middle lies there, in seconds from ``start``. Each of the ``clips`` is its offset and words."""
    found = []
    for offset, words in clips:
        if words and offset + words[0]["start"] < end and offset + words[-1]["end"] > start:
            found += [x for x in shifted(words, offset) if start <= (x["start"] + x["end"]) / 2 < end]
    found.sort(key=lambda x: x["start"])
    return shifted((x | {"start": max(x["start"], start), "end": min(x["end"], end)} for x in found), -start)


def _written_words(text: str) -> list[str]:
    """As a cut divides it. Most runs have no correction, and need not wait for ``regex`` to load."""
    from preprocess.models.recognition.heard import written_words

    return written_words(text)


def timed(text: str, words: Sequence[Word]) -> list[Word] | None:
    """The words of ``text``. One that ``words`` lack gets a share of the time between those around it."""
    if words and "".join(text.split()) == "".join("".join(x["word"].split()) for x in words):
        return list(words)
    from rapidfuzz.distance import Levenshtein

    new = [word.strip() for word in _written_words(text)]
    spoken = " ".join(x["word"] for x in words)
    likeness = Levenshtein.normalized_similarity(spoken, " ".join(new), processor=str.lower)
    return _placed(new, words) if words and likeness >= _LEAST_LIKENESS else None


def _placed(new: Sequence[str], words: Sequence[Word]) -> list[Word]:
    from rapidfuzz.distance import Levenshtein

    old = [x["word"] for x in words]
    blocks = Levenshtein.opcodes(" ".join(old), " ".join(new))
    in_old = [0, *(x.src_end for x in blocks)]
    in_new = [0, *(x.dest_end for x in blocks)]
    positions = np.interp(_edges(new), in_new, in_old)
    times = np.interp(positions, _edges(old), [x[edge] for x in words for edge in ("start", "end")])
    spans = times.round(3).reshape(-1, 2).tolist()
    return [{"word": word, "start": start, "end": end} for word, (start, end) in zip(new, spans, strict=True)]


def _edges(words: Sequence[str]) -> list[int]:
    """Where each begins and ends, once they are joined by spaces."""
    edges: list[int] = []
    position = 0
    for word in words:
        edges += position, position + len(word)
        position += len(word) + 1
    return edges


def said_between(text: str, words: Sequence[Word], start: float, end: float) -> str:
    """The part of a clip's text that lies there, by the times of the clip's ``words``."""
    written = _written_words(text)
    placed = _placed([word.strip() for word in written], words)
    inside = (word for word, x in zip(written, placed, strict=True) if start <= (x["start"] + x["end"]) / 2 < end)
    return "".join(inside).strip()


def joined(first: str | None, second: str | None) -> str:
    import regex

    space = "" if regex.search(_ENDS_UNSPACED, first or "") else " "
    return space.join(filter(None, (first, second)))
