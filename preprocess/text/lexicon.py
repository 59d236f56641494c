"""A user's own pronunciations: on each line a word, and then its phones with spaces between them."""

import re
import unicodedata
from pathlib import Path

from preprocess.corpus.files.text import read_lines
from preprocess.corpus.tables.delimited import split_line
from preprocess.text.spoken import spelling
from preprocess.text.symbols import ARPABET, NOISE, SILENCE
from preprocess.text.word import Pronunciation

Lexicon = dict[str, list[Pronunciation]]
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")  # as in the CMU dictionary's read(2)
_FIGURE = re.compile(r"\d*[.,]?\d+(e-?\d+)?")  # MFA's probabilities, and the counts in unknown_words.tsv
_HEADINGS = {"phones", "phonemes", "pronunciation", "pronunciations", "arpabet", "ipa"}
_MOST_TITLE_LINES = 4
_SEPARATOR = re.compile(r'("[^"]*"|[^\s,;|]+) *([\t,;|])')


def read_lexicon(path: Path, *, is_arpabet: bool) -> Lexicon:
    """A word may have several lines. Raises ``ValueError``."""
    lexicon: Lexicon = {}
    for number, word, phones in _entries(path):
        if is_arpabet:
            phones = tuple(x.lower() if x.lower() in (NOISE, SILENCE) else x.upper() for x in phones)
        if not phones:
            raise ValueError(
                f"line {number} of {path} has no phones after {word!r}. Add them, or start a title with '# '"
            )
        if is_arpabet and (wrong := [x for x in phones if x not in ARPABET and x not in (NOISE, SILENCE)]):
            raise ValueError(
                f"line {number} of {path} has the phone {wrong[0]!r}, which is not ARPAbet. Write phones as in "
                "HH AH0 L OW1 and start any title with '# ', or for a lexicon in IPA set phonemizer=espeak"
            )
        if phones not in (known := lexicon.setdefault(spelling(_VARIANT.sub("", word)), [])):
            known.append(phones)
    if not lexicon:
        raise ValueError(f"{path} holds no pronunciation. Give each line a word, a tab and its phones")
    return lexicon


def _entries(path: Path) -> list[tuple[int, str, Pronunciation]]:
    """With their line numbers, and without a header and the title above it."""
    entries = [
        (number, *_entry(unicodedata.normalize("NFC", line.partition(" #")[0].strip())))
        for number, line in read_lines(path, None)
        if line.strip(' \t,;|"') and not line.startswith((";;;", "# ", "sep="))
    ]
    top = entries[: _MOST_TITLE_LINES + 1]
    headers = [place for place, (*_, phones) in enumerate(top) if phones and phones[-1].lower() in _HEADINGS]
    return entries[headers[-1] + 1 :] if headers else entries


def _entry(line: str) -> tuple[str, Pronunciation]:
    separator = _SEPARATOR.match(line)
    word, *cells = split_line(line, separator[2]) if separator else line.split() or [""]
    phones = " ".join(cells).split()
    while phones and _FIGURE.fullmatch(phones[0]):
        phones.pop(0)
    return word, tuple(phones)
