"""Text for the lists with "|" that trainers read, which a spreadsheet must not take for a formula."""

import re

_DIALOGUE_DASH = re.compile(r"^(?:-+ |-{2,}|-(?!\.?\d))+(?=.)")  # one dash right before a number is its sign
_AFTER_SEPARATOR = re.compile(r"(?<=[,;])(?=\"?[=+@-])")  # where a spreadsheet would begin another cell
_IN_ENGLISH = {"-": "minus ", "+": "plus ", "=": "equals ", "@": "at "}
_OTHER_FORMS = {"-": "\N{MINUS SIGN}", "+": "\N{SMALL PLUS SIGN}", "=": "\N{SMALL EQUALS SIGN}"}
_OTHER_FORMS["@"] = "\N{SMALL COMMERCIAL AT}"


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def as_cell(text: str | None, *, is_english: bool = False) -> str:
    """Some trainers split lines at "|" and others use a CSV reader, so nothing may need quotes.

    A leading sign is spelled out in English, and otherwise takes a form that starts no formula.
    """
    text = _AFTER_SEPARATOR.sub(" ", one_line((text or "").replace("|", " ").replace("\0", " ")))
    text = _DIALOGUE_DASH.sub("", text)
    if text.startswith('"'):
        text = re.sub(r'"([^"]*)"', "“\\1”", text).replace('"', "“")
    signs = _IN_ENGLISH if is_english else _OTHER_FORMS
    return one_line(signs.get(text[:1], text[:1]) + text[1:])
