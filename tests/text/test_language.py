"""The language of a run, with no settings."""
# ruff: noqa: RUF001

import importlib.util
import json

import pytest

from preprocess import Extractor, PreprocessError
from preprocess.text import espeak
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
        *((written, "pt-br", "pt") for written in ("pt_BR", "Brazilian Portuguese", "Portuguese (Brazil)")),
        ("Chinese (Traditional)", "zh", "zh"),
        ("zh-yue", "zh-yue", "yue"),
        ("UA", "uk", "uk"),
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
    assert all("d ɾ ˈaɪ" in (out / f"phones/{n}.phone").read_text() for n in (0, 1))
    assert rows(out)[0][column] == written
    assert Extractor.from_directory(out).phone_ids(GERMAN).tolist() == load(out, "phone_ids", "0").tolist()
    assert phones(corpus, out, "language=de").done == 0


def test_each_clip_of_a_mixed_corpus_is_read_in_its_own_language(tmp_path, out, caplog):
    texts = [
        ("I am a cat.", "English"),
        ("私は猫です。", "jpn"),
        ("16", "pt_BR"),
        ("16", "pt-PT"),
        ("Who knows?", None),
    ]
    corpus = listing(tmp_path, *texts)
    phones(corpus, out)
    said = [(out / f"phones/{n}.phone").read_text().replace(" ", "").strip() for n in range(4)]
    assert said[:2] == ["ˈaɪæmɐkˈæt.", "wataɕiwanekodesɯ."]
    assert said[2:] == ["".join(espeak.phones_of(*x)) for x in (("dezesseis", "pt-br"), ("dezasseis", "pt"))]
    assert "each clip is read in its own language" in caplog.text
    assert {clip: x["reason"] for clip, x in rejects(out).items()} == {"4": "other_language"}
    assert phones(corpus, out).done == 0
    extractor = Extractor.from_directory(out)
    for number, (text, language) in enumerate(texts[:4]):
        assert extractor.phone_ids(text, language).tolist() == load(out, "phone_ids", str(number)).tolist()
    with pytest.raises(PreprocessError, match="several languages"):
        extractor.phone_ids("Who knows?")


def test_japanese_names_its_extra_before_any_work(tmp_path, out, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "pyopenjtalk" else find_spec(name))
    with pytest.raises(PreprocessError, match=r"Japanese text needs the japanese extra"):
        phones(listing(tmp_path, (ENGLISH, "en"), ("猫", "ja")), out)
    assert not out.exists()


def test_real_japanese_is_aligned_with_no_noise(data, out):
    run(data / "japanese", out, "language=ja", "split.valid=0", "split.test=0", recipe="fastspeech2")
    assert len(rows(out)) == 8
    assert not any("spn" in path.read_text() for path in (out / "phones").iterdir())


def test_a_clip_of_much_that_cannot_be_read_is_left_out_and_fails_the_run(tmp_path, out):
    corpus = listing(tmp_path, (GERMAN + " ☃", "de"), ("Er sagte привет и пока", "de"))
    with pytest.raises(PreprocessError, match=r"3 words of 1 cannot be pronounced.*привет"):
        phones(corpus, out)
    phones(corpus, out, "max_failed=1")
    assert [x["reason"] for x in rejects(out).values()] == ["no_phones"]
    assert (out / "unknown_words.tsv").read_text().splitlines()[1:] == ["☃\t1\tspn"]


def test_a_corpus_with_some_that_cannot_be_read_in_each_clip_fails_until_it_has_a_lexicon(tmp_path, out):
    corpus = listing(tmp_path, *[(f"{GERMAN} привет " * 5, "de")] * 4)
    with pytest.raises(PreprocessError, match=r"11% of the words cannot be pronounced.*привет.*lexicon"):
        phones(corpus, out)
    (tmp_path / "own.tsv").write_text((out / "unknown_words.tsv").read_text().replace("spn", "p r i v j e t"))
    phones(corpus, out, f"stages.phones.lexicon={tmp_path / 'own.tsv'}")
    assert "p r i v j e t" in (out / "phones/0.phone").read_text()


def test_choosing_one_language_leaves_out_the_others(tmp_path, out):
    corpus = listing(tmp_path, (GERMAN, "de"), (ENGLISH, "en"), (GERMAN, "de-AT"))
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
