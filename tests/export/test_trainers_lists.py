"""What a trainer is handed has only training clips, one sample rate, and the text that is spoken."""

import json

import pytest
import soundfile

from preprocess.export.cells import as_cell
from preprocess.export.spelling import spelled_out
from tests.support import run, tone, write


def make(folder, listed, *more):
    for n, row in enumerate(listed):
        rate = row.pop("rate", 22050)
        row.setdefault("split", "train")
        row["path"] = write(folder / f"in/{n}.wav", tone(100 + 10 * n, rate=rate), rate).name
    (folder / "in/list.jsonl").write_text("\n".join(map(json.dumps, listed)))
    run(folder / "in/list.jsonl", folder / "out", "stages.audio.write=false", *more, recipe="vocoder")


def export(folder, form="ljspeech"):
    return run(None, folder / "out", "action=export", f"export.format={form}", f"export.path={folder}/x", recipe=None)


def cells(folder, name="metadata.csv"):
    return [line.split("|") for line in (folder / "x" / name).read_text().splitlines()]


@pytest.mark.parametrize("form", ["ljspeech", "f5"])
def test_held_out_clips_are_in_lists_of_their_own(tmp_path, form):
    make(tmp_path, [{"text": split, "split": split} for split in ("train", "valid", "test")])
    export(tmp_path, form)
    for name, split in ("metadata.csv", "train"), ("splits/valid.csv", "valid"), ("splits/test.csv", "test"):
        assert [row[-1] for row in cells(tmp_path, name)[form == "f5" :]] == [split]
    make(tmp_path, [{"text": "test", "split": "test"}])
    assert "no training clip" in export(tmp_path, form).details[-1]
    assert not (tmp_path / "x/metadata.csv").exists()


@pytest.mark.parametrize("form", ["ljspeech", "f5", "kaldi", "nemo"])
def test_sources_of_several_rates_get_the_commonest(tmp_path, form):
    make(tmp_path, [{"text": "Hello.", "rate": rate} for rate in (48000, 16000, 44100, 16000)])
    export(tmp_path, form)
    sounds = list(map(soundfile.info, tmp_path.glob("x/wavs/*")))
    assert [(x.samplerate, x.duration) for x in sounds] == [(16000, 0.5)] * 4


def test_the_written_text_comes_second_and_the_spoken_text_third(tmp_path):
    listed = [
        {"text": "In 1455, Dr. Day paid $3.50."},
        {"text": "of about fourteen fifty-five,", "raw_text": "of about 1455,"},
        {"text": "- Yes, he said"},
        {"text": "-5 is cold"},
        {"text": "Ich habe 3 Bücher, Dr. Day.", "language": "de"},
    ]
    make(tmp_path, listed)
    assert not export(tmp_path).cautions
    assert [row[1:] for row in cells(tmp_path)] == [
        ["In 1455, Dr. Day paid $3.50.", "In fourteen fifty five, Doctor Day paid three dollars fifty cents."],
        ["of about 1455,", "of about fourteen fifty-five,"],
        ["Yes, he said", "Yes, he said"],
        ["minus 5 is cold", "minus five is cold"],
        ["Ich habe 3 Bücher, Dr. Day.", "Ich habe drei Bücher, Doktor Day."],
    ]


def test_a_language_that_is_not_stated_is_not_taken_for_english(tmp_path):
    make(tmp_path, [{"text": "Gestern habe ich 3 Bücher gekauft."}])
    assert "language=de" in export(tmp_path).cautions[0]
    assert cells(tmp_path)[0][2] == "Gestern habe ich 3 Bücher gekauft."
    run(tmp_path / "in/list.jsonl", tmp_path / "out", "stages.audio.write=false", "language=de", recipe="vocoder")
    assert not export(tmp_path).cautions
    assert cells(tmp_path)[0][2] == "Gestern habe ich drei Bücher gekauft."


def test_without_the_text_extra_the_text_stays_and_the_extra_is_named(tmp_path, monkeypatch):
    make(tmp_path, [{"text": "I have 3 books.", "language": "en"}])
    monkeypatch.setattr("preprocess.text.extra._LIBRARIES", ["not_installed"])
    assert "[text]" in export(tmp_path).cautions[0]
    assert cells(tmp_path)[0][2] == "I have 3 books."


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("en", '12 of them, "well-known" in the U.S.A.', 'Twelve of them, "well-known" in the U.S.A.'),
        ("en", "Pens etc. Then Mr. Day left.", "Pens et cetera. Then Mister Day left."),
        ("en", "THE 3 BEARS", "THE THREE BEARS"),
        ("en", "It is 5-10 km [laughter]", "It is five to ten kilometers [laughter]"),
        ("de", "Am 3. Mai um 8:15 Uhr, in den 80ern", "Am dritten Mai um acht Uhr fünfzehn, in den 80ern"),
        ("fr", "Le 1er prix, dit-on, est de 21 €.", "Le premier prix, dit-on, est de vingt-et-un euros."),
        ("zh", "有25个人", "有二十五个人"),
        ("lo", "ມີ 25 ຄົນ", "ມີ ຊາວຫ້າ ຄົນ"),
        ("tr", "İyi 3 gün", "İyi üç gün"),
    ],
)
def test_spelling_out_keeps_case_and_punctuation(language, written, spoken):
    assert spelled_out(written, language) == spoken


@pytest.mark.parametrize("text", ["-", "--", "- - =x", "-\t+1", "- -5", " @a", '-"=a"', "|=a", "=+a"])
@pytest.mark.parametrize("is_english", [False, True])
def test_no_text_starts_a_formula_or_gains_an_apostrophe(text, is_english):
    cell = as_cell(text, is_english=is_english)
    assert cell[0] not in "=+-@'\" "
    assert is_english or len(cell) <= len(text)
