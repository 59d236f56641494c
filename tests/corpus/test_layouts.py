import os
import shutil

import pytest

from preprocess import PreprocessError
from preprocess.corpus.corpus import Corpus
from preprocess.corpus.settings import CorpusSettings, SplitSettings
from tests.corpus.support import items
from tests.support import NO_SSL, load, rejects, rows, run, stamps, tone, tones, write

pytestmark = pytest.mark.quick
REAL = {
    "ljspeech": (24, 1, "LJ001-0002", "LJSpeech", "in being comparatively modern."),
    "librispeech": (144, 24, "1688-142285-0002", "1688", "YOU DON'T MEAN THAT YOU THOUGHT ME SO SILLY"),
    "libritts": (2, 2, "260_123440_000010_000004", "260", "I almost think I can remember feeling a little different."),
    "vctk": (12, 3, "p225_001", "p225", "Please call Stella."),
    "an4_kaldi": (7, 5, "fash-an253-b", "fash", "GO"),
    "commonvoice": (
        3,
        1,
        "common_voice_en_42699872",
        "5ab2c81243fc",
        'Boocock is in the critically acclaimed avant-garde theatre company "Elevator Repair Service".',
    ),
    "captions": (30, 1, "001 - Dog bark/1-100032-A", "default", None),
    "fsdd": (40, 1, "recordings/0_theo_0", "default", None),
    "pitch": (3, 3, "ptdb_tug/mic_F01_sa1", "ptdb_tug", None),
    "music": (9, 2, "Fantasma_-_Los_Rombos", "default", None),
    "formats": (19, 5, "lhotse/stereo.sph", "lhotse", None),
}


@pytest.mark.parametrize("name", REAL)
def test_every_real_corpus_runs_with_only_its_path(data, tmp_path, name):
    clips, speakers, clip, speaker, text = REAL[name]
    summary = run(data / name, tmp_path, NO_SSL, "~stages.pitch", "~stages.audio", "corpus.needs_text=false")
    found = {row["id"]: row for row in rows(tmp_path)}
    assert (len(found), len({row["speaker"] for row in found.values()})) == (clips, speakers)
    assert (found[clip]["speaker"][:12], found[clip]["text"]) == (speaker, text)
    assert summary.reasons == ({"too_short": 4} if name == "formats" else {})


def test_real_corpora_keep_their_own_splits_and_fields(data):
    assert {(x.fields["subset"], x.split) for x in items(data / "librispeech").values()} == {
        ("train-clean-5", "train"),
        ("test-other", "test"),
    }
    assert sorted(x.split for x in items(data / "an4_kaldi").values()) == ["test"] * 2 + ["train"] * 4 + ["valid"]
    assert items(data / "ljspeech")["LJ001-0007"].text.endswith('"forty-two line Bible" of about fourteen fifty-five,')
    digits = items(data / "fsdd", pattern=r"(?P<text>\d)_(?P<speaker>[a-z]+)_(?P<take>\d+)$")["recordings/3_theo_0"]
    assert (digits.text, digits.speaker, digits.fields) == ("3", "theo", {"take": "0"})


@pytest.mark.parametrize(
    ("name", "below"),
    [
        ("ljspeech", "wavs"),
        ("commonvoice", "clips"),
        ("vctk", "wav48"),
        ("an4_kaldi", "wavs"),
        ("libritts", "test-clean"),
    ],
)
def test_a_path_one_folder_too_high_or_low_is_found(data, tmp_path, name, below):
    def facts(path):
        return {name: (x.speaker, x.text, x.split) for name, x in items(path).items()}

    shutil.copytree(data / name, tmp_path / "download" / name, copy_function=os.symlink)
    assert facts(tmp_path / "download") == facts(data / name / below) == facts(data / name)


def test_a_path_that_holds_no_corpus_or_several_says_what_it_saw(tmp_path):
    (tmp_path / "notes.md").touch()
    with pytest.raises(
        PreprocessError, match=r"Looked in and under .* for audio files or a listing, and saw notes\.md"
    ):
        items(tmp_path)
    for name in "ab":
        (write(tmp_path / name / "wavs/1.wav").parents[1] / "metadata.csv").write_text("1|one\n")
    assert [(x.id, x.speaker, x.text) for x in items(tmp_path).values()] == [
        ("a/wavs/1", "a", "one"),
        ("b/wavs/1", "b", "one"),
    ]
    kaldi = write(tmp_path / "c/1.wav").parent
    (kaldi / "wav.scp").write_text("1 1.wav\n")
    with pytest.raises(PreprocessError, match="more than one corpus"):
        items(tmp_path)
    assert list(items(tmp_path, format="folder")) == ["a/wavs/1", "b/wavs/1", "c/1"]
    both = items(None, sources=[str(tmp_path / "a"), str(tmp_path / "b")])
    assert [(x.id, x.speaker, x.text) for x in both.values()] == [
        ("a/1", "a/default", "one"),
        ("b/1", "b/default", "one"),
    ]


def test_singer_song_clip_folders_and_side_files(tmp_path):
    write(tmp_path / "007/song/1.wav").with_suffix(".lab").write_text("la la\r\nla\r\n", "utf-16")
    write(tmp_path / "Zoë/song/1.flac").with_suffix(".txt").write_bytes("déjà vu".encode("cp1252"))
    assert [(x.id, x.speaker, x.text) for x in items(tmp_path).values()] == [
        ("007/song/1", "007", "la la la"),
        ("Zoë/song/1", "Zoë", "déjà vu"),
    ]


def test_vctk_092_gives_each_utterance_once(tmp_path):
    for n in range(2):
        for microphone in (1, 2):
            write(tmp_path / f"wav48_silence_trimmed/p225/p225_{n:03}_mic{microphone}.flac", tone(seconds=0.1))
    (tmp_path / "txt/p225").mkdir(parents=True)
    (tmp_path / "txt/p225/p225_001.txt").write_text("Please call Stella.\n")
    write(tmp_path / "wav48_silence_trimmed/p225/p225_002_mic2.flac", tone(seconds=0.1))
    found = {name: item.text for name, item in items(tmp_path).items()}
    assert found == {"p225_000_mic1": None, "p225_001_mic1": "Please call Stella.", "p225_002_mic2": None}
    assert list(items(tmp_path, columns={"audio": "mic2"})) == [f"p225_00{n}_mic2" for n in range(3)]


def test_the_folders_that_an_audiofolder_leaves_out_are_failures(tree, out):
    listing = "file_name,text\na.wav,One.\n../audio/b.wav,Two.\n"
    corpus = tree("train/a.wav audio/b.wav test/c.wav extra/d.wav", {"train/metadata.csv": listing})
    with pytest.raises(PreprocessError, match="max_failed"):
        run(corpus, out, recipe="vocoder")
    assert {name: x["reason"] for name, x in rejects(out).items()} == {"extra/d": "unlisted", "test/c": "unlisted"}


def test_an_audiofolder_with_a_folder_for_each_split(tmp_path):
    for split in ("train", "validation"):
        (write(tmp_path / split / "1.wav").parent / "metadata.csv").write_text(
            f"file_name,transcription\n1.wav,{split}\n"
        )
    assert [(x.id, x.split, x.text) for x in items(tmp_path).values()] == [
        ("train/1", "train", "train"),
        ("validation/1", "valid", "validation"),
    ]


@pytest.mark.parametrize("layout", ["native", "packed"])
def test_names_that_nearly_collide_get_their_own_ids_and_files(tmp_path, layout):
    from preprocess.datasets import OfflineDataset

    names = ["a/1.wav", "b/1.wav", "a/1.flac", "a_b/c.wav", "a/b_c.wav", "A/1.wav", "a/1.wav.flac"]
    for n, name in enumerate(names):
        write(tmp_path / "in" / name, tone(100 + 40 * n))
    run(tmp_path / "in", out := tmp_path / "out", NO_SSL, f"layout={layout}")
    pitches = {x["source"]: x["pitch"].median() for x in OfflineDataset(out, "all")}
    assert [pitches[str(tmp_path / "in" / name)] for name in names] == pytest.approx(
        [100 + 40 * n for n in range(7)], rel=0.01
    )
    assert {"b/1", "a_b/c", "a/b_c", "A/1", "a/1.flac"} < {row["id"] for row in rows(out)}
    assert len({row.get("file_stem", row["id"]).lower() for row in rows(out)}) == 7


def test_junk_loops_and_our_own_outputs_are_ignored(tmp_path):
    write(tmp_path / "a.wav")
    write(tmp_path / "B.WAV", format="WAV")
    write(tmp_path / "__MACOSX/a.wav")
    for name in (".DS_Store", "._a.wav", "notes.txt"):
        (tmp_path / name).write_text("junk")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to("self")
    for _ in range(2):
        run(tmp_path, tmp_path / "out", NO_SSL)
        assert ([row["id"] for row in rows(tmp_path / "out")], rejects(tmp_path / "out")) == (["B", "a"], {})


def test_a_name_that_is_not_utf8_costs_one_clip(tmp_path):
    os.rename(tones(tmp_path / "in") / "ann/0.wav", os.fsencode(tmp_path) + b"/in/ann/caf\xe9.wav")
    assert run(tmp_path / "in", tmp_path / "out", NO_SSL, "max_failed=0.5").reasons == {"bad_name": 1}


def test_filters_leave_a_reason_and_do_not_count_as_failures(tmp_path):
    tones(corpus := tmp_path / "in", 12, ("007", "7", "x"))
    (tmp_path / "skip.txt").write_text('007/3\n\n{"id": "7/4", "check": "clipping"}\n')
    filters = (
        "corpus.speakers=[007,7]",
        f"corpus.exclude={tmp_path}/skip.txt",
        "corpus.min_duration=0.305",
        "corpus.max_duration=0.395",
    )
    before = stamps(corpus)
    summary = run(corpus, out := tmp_path / "out", NO_SSL, *filters, "max_failed=0")
    assert [row["id"] for row in rows(out)] == ["007/6", "007/9", "7/1", "7/7"]
    assert summary.reasons == {"excluded": 6, "too_short": 1, "too_long": 1}
    assert load(out, "mel", "007/6").shape == (80, 32)
    assert stamps(corpus) == before
    assert len(items(corpus, limit=5)) == 5


def test_splits_by_clip_and_by_speaker(tmp_path):
    write(tmp_path / "0.wav")
    (tmp_path / "all.csv").write_text(
        "path,speaker,start\n" + "".join(f"{n // 2}.wav,s{n // 20},{n % 2}\n" for n in range(4000))
    )
    by_clip = list(items(tmp_path / "all.csv", SplitSettings(valid=0.1, test=0.2)).values())
    assert [sum(x.split == name for x in by_clip) / 4000 for name in ("valid", "test")] == pytest.approx(
        [0.1, 0.2], abs=0.025
    )
    assert len({(x.source, x.split) for x in by_clip}) == 2000
    by_speaker = items(tmp_path / "all.csv", SplitSettings(valid=0.1, test=0.2, by="speaker")).values()
    assert len({(x.speaker, x.split) for x in by_speaker}) == 200
    assert len({x.split for x in by_speaker}) == 3


def test_timed_labels_give_their_words_and_a_limit_counts_wanted_speakers(tmp_path):
    write(tmp_path / "ann/a.wav").with_suffix(".txt").write_text("10 20 people came")
    write(tmp_path / "bob/b.wav").with_suffix(".lab").write_text("0 2500000 sil\n2500000 4000000 a\n")
    assert [x.text for x in items(tmp_path).values()] == ["10 20 people came", "sil a"]
    assert [x.id for x in items(tmp_path, limit=1, speakers=["bob"]).values() if not x.problem] == ["bob/b"]


@pytest.mark.parametrize(("audio", "text"), [("nin\u0303o", "ni\xf1o"), ("ni\xf1o", "nin\u0303o")])
def test_a_transcript_is_found_however_its_accents_are_composed_and_gaps_are_counted(tmp_path, audio, text):
    write(tmp_path / f"{audio}.wav")
    write(tmp_path / "other.wav")
    (tmp_path / f"{text}.txt").write_text("hola")
    corpus = Corpus(CorpusSettings(path=str(tmp_path)), SplitSettings())
    assert [item.text for item in corpus] == ["hola", None]
    assert corpus.description.endswith("2 clips, no speakers named, 1 with text")
