"""Commit b0fd714 read some English texts otherwise. See pin.py for how its directories were made."""

import io
import json
from pathlib import Path

import numpy as np
import pytest

from preprocess.store.directory import Directory
from preprocess.text.rules import english
from tests.compatibility import pin
from tests.conftest import unpack_release
from tests.support import content, redone, rejects, rewritten, run, stamps


@pytest.fixture(autouse=True)
def _directories(tmp_path, monkeypatch):
    unpack_release("b0fd714_english", tmp_path / "released", monkeypatch)


def make(out, *overrides, like="arpabet"):
    return run("../corpus", out, *pin.SPOKEN[like], *overrides, recipe="vocoder")


def words(out, clip):
    data = Directory(out)
    number = [row["id"] for row in data.rows()].index(clip)
    return " ".join(word["word"] for word in json.loads(data.load(number, "words").item()))


def assert_as_clean(out):
    """The mels that are kept may come from another processor, whose last bit differs. All else is equal."""
    upgraded, clean = content(out), content("clean")
    for clip, (_, features) in clean[1].items():
        kept, new = (np.load(io.BytesIO(x.pop("mel"))) for x in (upgraded[1][clip][1], features))
        np.testing.assert_allclose(kept, new, atol=1e-5, rtol=0, strict=True)
    assert upgraded == clean


@pytest.mark.parametrize("name", pin.SPOKEN)
def test_a_rerun_gives_what_a_clean_run_gives(name):
    assert words(name, "range") == "it costs five dollars ten dollars"
    assert list(rejects(name)) == ["wordless"]
    make(name, like=name)
    assert words(name, "range") == "it costs five dollars to ten dollars"
    assert words(name, "wordless") == "one eighth"
    make("clean", like=name)
    assert_as_clean(name)
    assert make(name, like=name).done == 0


def test_plain_texts_and_what_does_not_follow_from_the_words_are_kept(caplog):
    before = stamps("arpabet")
    with caplog.at_level("INFO", "preprocess"):
        assert make("arpabet").reused == len(pin.PLAIN_TEXTS)
    files = [Path(x) for x in rewritten("arpabet", before) & before.keys() if "/" in x]
    assert {x.stem for x in files} == pin.OTHER_TEXTS.keys() - {"wordless"}
    assert {x.parts[0] for x in files} == {"words", "phone_ids"}
    assert "english_rules null -> 1" in caplog.text


def test_a_clip_that_was_away_at_the_upgrade_is_redone_when_it_returns():
    make("arpabet", "corpus.limit=1")
    make("arpabet")
    make("clean")
    assert_as_clean("arpabet")


def test_a_later_change_of_the_rules_redoes_every_text(monkeypatch):
    make("clean")
    monkeypatch.setattr(english, "VERSION", english.VERSION + 1)
    assert make("arpabet").reused == 0
    before = stamps("clean")
    assert make("clean").reused == 0
    assert redone("clean", before) == {"words", "phone_ids"}
