"""The language of a run, with no settings."""

import json

import pytest

from preprocess import Extractor, PreprocessError
from preprocess.text.language import base_language, language_code
from tests.support import SAMPLE, load, rejects, rows, run

pytestmark = pytest.mark.quick
GERMAN, ENGLISH = "Ich habe 3 Bücher über die Stadt gelesen.", "I have read 3 books."
PHONES = "stages.phones.from_text=true", "split.valid=0", "split.test=0"


def listing(folder, *clips, column="language"):
    """Each clip is a text, and its language or None."""
    lines = [
        {"id": str(n), "path": str(SAMPLE / f"cards/00{n + 1}.flac"), "text": text} | ({column: code} if code else {})
        for n, (text, code) in enumerate(clips)
    ]
    (folder / "all.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return folder / "all.jsonl"


def phones(corpus, out, *settings):
    return run(corpus, out, *PHONES, *settings, recipe="amphion_vits")


@pytest.mark.parametrize(
    ("written", "code", "base"),
    [
        *((written, "de", "de") for written in ("de", "DE", "German", "Deutsch", "deu", "ger")),
        ("pt_BR", "pt-br", "pt"),
        ("nb", "nb", "no"),
        ("Norwegian", "no", "no"),
        ("Mandarin", "cmn", "zh"),
        ("cmn_hans_cn", "cmn-hans-cn", "zh"),
        ("zh-HK", "zh-hk", "yue"),
        ("JP", "ja", "ja"),
        ("Thai", "th", "th"),
        ("swh", "sw", "sw"),
        *((written, None, "") for written in ("", "und", "unknown", "3", "en,de", "English/German", "auto")),
    ],
)
def test_languages_are_read_as_corpora_write_them(written, code, base):
    assert (language_code(written), base_language(written)) == (code, base)


@pytest.mark.parametrize(("column", "written"), [("language", "German"), ("locale", "de"), ("lang", "deu")])
def test_the_corpus_gives_the_language_and_an_extractor_keeps_it(tmp_path, out, column, written):
    corpus = listing(tmp_path, (GERMAN, written), (GERMAN, None), column=column)
    phones(corpus, out)
    assert all("d ɾ ˈaɪ" in (out / f"phones/{n}.phone").read_text() for n in (0, 1))  # noqa: RUF001
    assert rows(out)[0][column] == written
    assert Extractor.from_directory(out).phone_ids(GERMAN).tolist() == load(out, "phone_ids", "0").tolist()
    assert phones(corpus, out, "language=de").done == 0


def test_mixed_languages_stop_until_one_is_chosen(tmp_path, out):
    corpus = listing(tmp_path, (GERMAN, "de"), (ENGLISH, "en"), (GERMAN, "de-AT"))
    with pytest.raises(PreprocessError, match=r"de \(2 clips\).*en \(1 clip\).*language=de"):
        phones(corpus, out)
    phones(corpus, out, "language=de")
    assert {clip: x["reason"] for clip, x in rejects(out).items()} == {"1": "other_language"}
    assert "OW" not in (out / "phones.json").read_text()


def test_a_setting_that_contradicts_the_corpus_stops(tmp_path, out):
    with pytest.raises(PreprocessError, match="language=en contradicts the corpus, whose column language says de"):
        phones(listing(tmp_path, (GERMAN, "German")), out, "language=en")


@pytest.mark.parametrize("text", [GERMAN, "El perro corre por la calle con mucha prisa.", "Съешь же ещё"])
def test_english_is_not_assumed_of_other_text(tmp_path, out, text):
    with pytest.raises(PreprocessError, match=r"does not look English.*language=de"):
        phones(listing(tmp_path, (text, None)), out)
    assert not out.exists()


def test_an_english_corpus_redoes_nothing_that_was_made_as_english(tmp_path, out):
    corpus = listing(tmp_path, (ENGLISH, "en-US"), (ENGLISH, "en-US"))
    rate = "stages.rate._target_=preprocess.stages.SpeakingRate"
    phones(corpus, out, rate, "language=en")
    assert phones(corpus, out, rate).done == 0


def test_each_clip_has_the_rate_of_its_own_language(tmp_path, out):
    rate = "stages.rate._target_=preprocess.stages.SpeakingRate"
    run(listing(tmp_path, ("7", "German"), ("7", "fra")), out, rate, recipe="vocoder")
    assert [round(x["speaking_rate"] * x["duration"]) for x in rows(out)] == [len("sieben"), len("sept")]
    run(listing(tmp_path, ("7", "German")), out, rate, recipe="vocoder")
    extracted = Extractor.from_directory(out, features=["speaking_rate"])(rows(out)[0]["source"], fields={"text": "7"})
    assert extracted["speaking_rate"] == rows(out)[0]["speaking_rate"]
