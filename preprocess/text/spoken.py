"""The spoken form of a text, which phones, comparisons and exports all start from."""

from collections.abc import Container, Sequence

from preprocess.text.language import base_language
from preprocess.text.rules import english
from preprocess.text.rules.rule import Rule
from preprocess.text.tokens import Splitter
from preprocess.text.word import Word

# Raised when other languages are read differently. A stage's ``version`` would redo English directories too.
RULES_VERSION = 3


def spoken_form(
    text: str, language: str, lexicon: Container[str] = (), *, keeps_digits: bool = False, first: Sequence[Rule] = ()
) -> list[Word]:
    """Its words, with numbers and abbreviations spoken out. The ``first`` rules come before the language's own.

    ``keeps_digits`` changes no word: it leaves plain numbers in the words' cues, for a phonemiser that reads them.
    """
    base = base_language(language)
    if base == "en":
        return Splitter(english.rules(), lexicon, base).words(text)
    from preprocess.text.rules import quantities  # it loads CLDR

    return Splitter([*first, *quantities.rules(language, keeps_digits=keeps_digits)], lexicon, base).words(text)
