"""Which English texts the releases before 0.2.0 spoke out as the first numbered rules do."""

import re

from preprocess.corpus.item import Item
from preprocess.store.journal.journal import Entry

_MAY_DIFFER = re.compile(
    r"""
    [^A-Za-zÀ-ÖØ-öø-ÿ \t\r\n.,;:!?'"()\u2018\u2019\u201c\u201d\u2013\u2014\u2026-]  # a digit, sign or rare letter
    | \w\u2018\w  # for an apostrophe
    | \.\w | ,\ [A-Z]{2}\b  # an address on the net, or a state
    | \.\s*[,a-zß-ÿ] | \b(?i:[b-df-hj-np-tv-xz]{1,4})\.\s*\S  # an abbreviation, of which espeak-ng's reading is a guess
    """,
    re.VERBOSE,
)


def may_be_read_otherwise(item: Item, entry: Entry | None = None) -> bool:
    """By its listed text, or by one that a stage has written into its entry."""
    written = entry.outputs.get("text") if entry else None
    return any(_MAY_DIFFER.search(str(text or "")) for text in (item.text, written and written.value))
