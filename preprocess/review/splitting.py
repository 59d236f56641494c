"""Where a clip is split, from the cursor in its sound and the caret in its text."""

from itertools import accumulate
from typing import Any

from preprocess.corrections.preview import Clip
from preprocess.corrections.words import Word
from preprocess.errors import CorpusError


def split_fields(
    clip: Clip, words: list[Word], time: float | None, before: str, after: str, *, is_by_caret: bool
) -> dict[str, Any]:
    """``before`` and ``after`` are the text on each side of the caret. With word times, one place is enough."""
    is_within_text = bool(before.strip() and after.strip())
    if is_by_caret and is_within_text and len(words) > 1:
        return {"split_at": round(clip["offset"] + _pause_after(before, words), 3)}
    if clip["text"] and not words:
        if time is None or not is_within_text:
            raise CorpusError(
                "To split this clip, pause or click where it divides, and put the text's caret there too."
            )
        return {"split_at": round(time, 3), "text": before, "text_after": after}
    if time is None:
        raise CorpusError("To split this clip, first pause or click where it divides, or put the text's caret there.")
    return {"split_at": round(time, 3)}


def _pause_after(text: str, words: list[Word]) -> float:
    """The middle of the gap between two words that is nearest to the end of that text."""
    ends = list(accumulate(_letters(word["word"]) for word in words[:-1]))
    last = min(range(len(ends)), key=lambda number: abs(ends[number] - _letters(text)))
    return float(words[last]["end"] + words[last + 1]["start"]) / 2


def _letters(text: str) -> int:
    return len("".join(text.split()))
