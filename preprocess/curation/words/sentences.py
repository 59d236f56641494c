"""What it costs to cut between two words, by their punctuation."""

from collections.abc import Sequence
from itertools import pairwise

import regex

from preprocess.curation.words.word import Word
from preprocess.text.language import base_language
from preprocess.text.letters import spoken_words

# On the scale of ``cutting``, in which a cut with no pause costs 2 more, and a second that is lost 20.
SENTENCE, _CLAUSE, _WITHIN_A_CLAUSE = 0.0, 6.0, 30.0
_CHANGE_OF_ORIGIN = 3.0  # is gained by parting the corpus's words from the model's, which a rule may leave out
_TRAILING = regex.compile(r"[^\p{L}\p{N}\p{M}]*$")
_ENDS_SENTENCE = regex.compile(r"\p{Sentence_Terminal}")
_ENDS_CLAUSE = regex.compile(r"[\p{Terminal_Punctuation}\u2013\u2014\u2026)]|--|\s-")
_INITIAL = regex.compile(r"(?:^|[^\p{L}'\u2019])(?!I\.)\p{Lu}\.$")
_UNPUNCTUATED = ("th", "lo")  # languages that mark clauses and sentences by a space


def cut_costs(words: Sequence[Word]) -> list[float]:
    """For each place between two of them. In a text with no punctuation, only the pauses can decide."""
    costs = [_cost(before, after) for before, after in pairwise(words)]
    has_marks = any(cost != _WITHIN_A_CLAUSE for cost in costs) or _ENDS_CLAUSE.search(words[-1].text)
    if not has_marks:
        costs = [0.0] * len(costs)
    changes = (before.is_given != after.is_given for before, after in pairwise(words))
    return [cost - _CHANGE_OF_ORIGIN if change else cost for cost, change in zip(costs, changes, strict=True)]


def _cost(before: Word, after: Word) -> float:
    marks = _TRAILING.search(before.text)[0]
    if marks == "." and _is_abbreviation(before):
        return _WITHIN_A_CLAUSE
    goes_on = next(filter(str.isalnum, after.text), "").islower() or "..." in marks
    if _ENDS_SENTENCE.search(marks) and not goes_on:
        return SENTENCE
    is_spaced = base_language(before.language) in _UNPUNCTUATED and after.text.startswith(" ")
    if _ENDS_CLAUSE.search(marks) or is_spaced or after.text.lstrip().startswith("("):
        return _CLAUSE
    return _WITHIN_A_CLAUSE


def _is_abbreviation(word: Word) -> bool:
    """The rules that speak one out take its full stop with it."""
    spoken = spoken_words(f"{word.text} Smith", base_language(word.language) or "en")
    return bool(_INITIAL.search(word.text)) or (len(spoken) > 1 and not spoken[-2].punctuation)
