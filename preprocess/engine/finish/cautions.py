"""What every run says about clips that are stored, but perhaps not as their owner expects."""

from preprocess.dsp.measures import NOTABLE_OFFSET, NOTABLE_SHORTFALL_LU
from preprocess.store.journal.journal import Facts
from preprocess.util.wording import counted

_SENTENCES = {
    "tracks": "from a file with several audio tracks. The default track is used; for another, save it as its own file.",
    "gaps": "with silence where the file has no sound for a time: it starts after the picture, or has a dropout.",
    "unrepaired": "with samples over full scale or a constant offset, which this recipe keeps. Set repair=true.",
    "uncut_text": "with a transcript of the whole recording, which the segments do not get.",
    "off_rate": "whose {} has more or fewer steps than its Output's rate gives, so crops will be out of step.",
    "loudness": (
        f"over {NOTABLE_SHORTFALL_LU:g} LU below the loudness asked for, since a peak or click would pass "
        "stages.audio.peak. Lower stages.audio.lufs, or see action=report."
    ),
}


def cautions_of(facts: Facts) -> list[str]:
    """The names of the cautions that hold for a decoded clip."""
    measures = facts.measures or {}
    is_over = measures.get("over_full_scale", 0) > 0
    has_offset = abs(measures.get("offset", 0)) >= NOTABLE_OFFSET
    holds = {
        "tracks": facts.tracks > 1,
        "gaps": facts.gap_seconds > 0,
        "unrepaired": facts.repair is None and (is_over or has_offset),
        "loudness": measures.get("loudness_shortfall", 0) > NOTABLE_SHORTFALL_LU,
    }
    return [name for name in holds if holds[name]]


def sentence(name: str, clips: int, first: str) -> str:
    """``name`` may be followed by the feature that it is about."""
    kind, _, feature = name.partition(" ")
    return f"{counted(clips, 'clip')} ({first}{', ...' if clips > 1 else ''}) {_SENTENCES[kind].format(feature)}"


def about_missing_text(clips: int, *, in_all: bool) -> str:
    if not in_all:
        return f"{counted(clips, 'clip')} without text, which this recipe is meant for. Add their transcripts."
    return (
        "NO CLIP HAS TEXT, and this recipe is meant for text. Put a .txt file beside each recording, or point "
        "corpus.path at a listing (docs/corpora.md has the forms). If you need no text, set corpus.needs_text=false."
    )
