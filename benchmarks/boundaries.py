"""How far an aligner's boundaries lie from those that TIMIT's phoneticians marked."""

from collections import defaultdict

import numpy as np
from praatio import textgrid
from rapidfuzz.distance import Levenshtein

RATE = 16000
PAUSES = {"", "h#", "pau", "epi", "q", "sil", "sp", "spn"}
# TIMIT's allophones, by the phoneme that a dictionary has for them.
ALLOPHONES = {"ah": "ax ax-h", "ih": "ix", "er": "axr", "uw": "ux", "hh": "hv", "t": "dx"}
ALLOPHONES |= {"l": "el", "m": "em", "n": "en nx", "ng": "eng"}
PHONEMES = {allophone: phoneme for phoneme, names in ALLOPHONES.items() for allophone in names.split()}
RELEASES = {"bcl": ["b"], "dcl": ["d", "jh"], "gcl": ["g"], "pcl": ["p"], "tcl": ["t", "ch"], "kcl": ["k"]}


def distances(true, found):
    """In ms, for the start and the end of each label that both have. Labels are paired by their order, not by time."""
    labels = [[label for label, _, _ in spans] for spans in (true, found)]
    blocks = Levenshtein.editops(*labels).as_matching_blocks()
    pairs = [(true[block.a + n], found[block.b + n]) for block in blocks for n in range(block.size)]
    return [1000 * abs(a[side] - b[side]) for a, b in pairs for side in (1, 2)]


def timit_errors(textgrids, timit):
    """For words and for phones, the mean distance and the share of TIMIT's boundaries that is scored."""
    found, counts = defaultdict(list), defaultdict(int)
    for path in sorted(timit.glob("*/*.phn")):
        file = textgrids / path.relative_to(timit).with_suffix(".TextGrid")
        truth = {"words": _marked(path.with_suffix(".wrd")), "phones": _as_phonemes(_marked(path))}
        for name, true in truth.items():
            counts[name] += 2 * len(true)
            found[name] += distances(true, tier(file, name)) if file.exists() else []
    return {name: (np.mean(x), len(x) / counts[name]) for name, x in found.items() if x}


def tier(path, name):
    """Each span as its label, in lower case and without stress, and its start and end."""
    entries = textgrid.openTextgrid(str(path), includeEmptyIntervals=False).getTier(name).entries
    return [(label.lower().rstrip("012"), start, end) for start, end, label in entries if label not in PAUSES]


def _marked(path):
    rows = map(str.split, path.read_text().splitlines())
    return [(label, int(start) / RATE, int(end) / RATE) for start, end, label in rows]


def _as_phonemes(phones):
    """A stop is its closure together with its release, if it has one."""
    spans, closure = [], None
    for label, start, end in phones:
        if label in RELEASES.get(closure, ()):
            spans[-1] = label, spans[-1][1], end
        elif label not in PAUSES:
            spans.append((RELEASES[label][0] if label in RELEASES else PHONEMES.get(label, label), start, end))
        closure = label
    return spans
