import json
import os
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from preprocess import Extractor, PreprocessError
from preprocess.datasets import OfflineDataset
from preprocess.engine.work import worker
from preprocess.io.errors import truncated
from tests import tiny_models
from tests.own_stages import Loudest, add
from tests.support import NO_SSL, content, load, redone, rewritten, rows, run, stamps, tone, tones, write

pytestmark = pytest.mark.quick
FRAMED = {"mel", "energy", "pitch", "voiced"}
MODEL = {"content", "speaker_embedding"}


@pytest.fixture
def corpus(tmp_path):
    return tones(tmp_path / "in")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (["hop_length=200"], FRAMED | {"content_durations"}),
        (["sample_rate=24000"], FRAMED | {"audio", "content_durations"}),
        (["stages.pitch.fmax=800"], {"pitch", "voiced"}),
        (["stages.mel.n_mels=64"], {"mel"}),
        (["stages.mel.n_fft=2048"], {"mel", "energy"}),
        (["stages.audio.encoding=float32"], {"audio"}),
        (["stages.audio.normalize=peak"], FRAMED | MODEL | {"audio", "content_durations"}),
        (["stages.ssl.speaker_model=null", "stages.ssl.speaker_layer=2"], {"speaker_embedding"}),
        (["stages.ssl.layer=1"], {"content", "content_durations"}),
        (["stages.pitch.log=true"], {"log_pitch"}),
        (add("loudest", "Loudest"), {"loudest"}),
        (["workers=2", "device=auto", "stages.ssl.batch_seconds=1", "split.valid=0.5"], set()),
        (["~stages.audio", "~stages.mel", "corpus.min_duration=0.33"], set()),
    ],
    ids=lambda x: x[0] if isinstance(x, list) else "",
)
@pytest.mark.slow
def test_a_change_redoes_exactly_what_depends_on_it(corpus, out, tiny, tmp_path, change, expected):
    run(corpus, out, tiny)
    before = stamps(out)
    run(corpus, out, tiny, *change)
    assert redone(out, before) == expected
    run(corpus, clean := tmp_path / "clean", tiny, *change)
    assert (rows(out), (out / "stats.json").read_text()) == (rows(clean), (clean / "stats.json").read_text())
    for ours, theirs in zip(data := OfflineDataset(out, "all"), OfflineDataset(clean, "all"), strict=True):
        for name in data.features:
            np.testing.assert_allclose(ours[name], theirs[name], atol=1e-4 * (name in MODEL), rtol=0)


def test_a_new_hop_keeps_merged_tokens_and_a_lost_one_takes_its_durations_along(corpus, out, tiny):
    run(corpus, out, tiny, "stages.ssl.merge_tokens=true")
    before = stamps(out)
    run(corpus, out, tiny, "stages.ssl.merge_tokens=true", "hop_length=128")
    assert redone(out, before) == FRAMED | {"content_durations"}
    (out / "content/ann/0.npy").unlink()
    before = stamps(out)
    run(corpus, out, tiny, "stages.ssl.merge_tokens=true", "hop_length=128")
    assert redone(out, before) == {"content", "content_runs", "content_durations"}


def test_a_second_run_writes_nothing_and_loads_no_model(corpus, out, tmp_path):
    stage = add("spread", "Spread", log=tmp_path / "log")
    run(corpus, out, NO_SSL, *stage)
    (tmp_path / "log").unlink()
    before = stamps(out)
    summary = run(corpus, out, NO_SSL, *stage)
    assert (summary.done, summary.reused, stamps(out)) == (0, 6, before)
    assert not (tmp_path / "log").exists()


def test_a_file_recorded_again_is_redone_even_with_its_old_size_and_time(corpus, out):
    run(corpus, out, NO_SSL)
    before, status = stamps(out), (corpus / "ann/0.wav").stat()
    write(corpus / "ann/0.wav", tone(400, 0.3))
    os.utime(corpus / "ann/0.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (corpus / "ann/0.wav").stat().st_size == status.st_size
    assert run(corpus, out, NO_SSL).done == 1
    assert rewritten(out, before) == {f"{x}/ann/0.npy" for x in FRAMED} | {
        "audio/ann/0.wav",
        "stats.json",
        "dataset.json",
    }
    assert np.median(load(out, "pitch", "ann/0")) == pytest.approx(400, rel=0.01)


def test_touching_moving_and_new_transcripts_redo_only_what_reads_the_text(corpus, out, tmp_path):
    run(corpus, out, NO_SSL, *add("letters", "Letters"))
    (corpus / "ann/0.wav").touch()
    (corpus / "bob/1.txt").write_text("new words")
    moved = shutil.move(corpus, tmp_path / "moved")
    copied = shutil.copytree(out, tmp_path / "copied", copy_function=shutil.copyfile)
    before = stamps(copied)
    run(moved, copied, NO_SSL, *add("letters", "Letters"))
    assert rewritten(copied, before) == {"letters/bob/1.npy", "manifest.jsonl", "dataset.json"}
    assert {(x["source"], x["text"]) for x in rows(copied) if x["id"] == "bob/1"} == {
        (f"{moved}/bob/1.wav", "new words")
    }


def test_other_weights_are_redone_and_a_moved_model_is_not(corpus, out, tmp_path):
    run(corpus, out, f"stages.ssl.model={tiny_models.speech_encoder(tmp_path / 'model')}")
    moved = shutil.move(tmp_path / "model", tmp_path / "elsewhere")
    assert run(corpus, out, f"stages.ssl.model={moved}").done == 0
    before = stamps(out)
    run(corpus, out, f"stages.ssl.model={tiny_models.speech_encoder(moved, seed=1)}")
    assert redone(out, before) == MODEL | {"content_durations"}


def test_growing_and_shrinking_a_corpus_moves_no_id_number_or_split(tmp_path, out):
    corpus = tones(tmp_path / "in", 12, ("2", "10"))

    def places():
        run(corpus, out, NO_SSL, "split.valid=0.3", "split.test=0.3", "corpus.speaker_folder=1")
        return {row["id"]: (row["speaker_id"], row["split"]) for row in rows(out)}

    first = places()
    for n in range(3):
        write(corpus / f"1/{n}.wav", tone(300 + n)).with_suffix(".txt").write_text("added")
    second = places()
    assert (len(second), {name: second[name] for name in first}) == (15, first)
    shutil.rmtree(corpus / "10")
    assert places() == {name: x for name, x in second.items() if not name.startswith("10/")}
    assert json.loads((out / "speakers.json").read_text()) == {"10": 0, "2": 1, "1": 2}


@pytest.mark.parametrize("name", ["mel/bob/1.npy", "audio/ann/2.wav", "stats.json", "manifest.jsonl", "dataset.json"])
@pytest.mark.parametrize(
    "harm",
    [os.unlink, lambda x: x.write_bytes(b""), lambda x: x.write_bytes(x.read_bytes()[::-1])],
    ids=["deleted", "emptied", "overwritten"],
)
def test_a_lost_output_is_rebuilt(corpus, out, name, harm):
    run(corpus, out, NO_SSL)
    whole, before = content(out), stamps(out)
    harm(out / name)
    run(corpus, out, NO_SSL)
    assert content(out) == whole
    assert rewritten(out, before) == {name, "dataset.json"}


def test_plan_says_what_is_stale_and_why_and_writes_nothing(corpus, out):
    fresh = run(corpus, out, NO_SSL, "action=plan").details
    assert "mel: not made yet, 6 clips" in fresh
    assert "0.1 MB to write in 30 files. No time estimate" in fresh[-1]
    assert not out.exists()
    run(corpus, out, NO_SSL)
    write(corpus / "ann/0.wav", tone(300, 1))
    (out / "mel/bob/1.npy").unlink()
    before = {x: x.stat().st_mtime_ns for x in out.rglob("*")}
    lines = run(corpus, out, NO_SSL, "action=plan", "stages.pitch.fmax=800").details
    assert {
        "pitch: fmax 1100 -> 800, 6 clips",
        "mel: missing or damaged, 1 clip",
        "audio: the audio or its span changed, 1 clip",
    } <= set(lines)
    assert "going by earlier runs" in lines[-1]
    assert {x: x.stat().st_mtime_ns for x in out.rglob("*")} == before


def test_removed_clips_and_stages_keep_their_files_until_pruned(corpus, out, tmp_path):
    run(corpus, out, NO_SSL)
    shutil.move(corpus / "bob", tmp_path / "bob")
    write(tmp_path / "theirs/kept.wav")
    (out / "audio/link").symlink_to(tmp_path / "theirs")
    for mine in ("notes.txt", "mel/notes.txt", "mine.npy"):
        (out / mine).write_text("mine")
    before = set(stamps(out))
    fewer = NO_SSL, "~stages.pitch", "~stages.stats"
    run(corpus, out, *fewer)
    assert set(stamps(out)) == before
    assert OfflineDataset(out, "all").features == ["audio", "mel", "energy"]
    whole = content(out)
    assert "Deleted 22 files" in run(None, out, "action=prune", recipe=None).details[0]
    assert set(stamps(out)) == {x for x in before if not any(part in x for part in ("bob", "pitch", "voiced", "stats"))}
    assert (tmp_path / "theirs/kept.wav").exists()
    assert content(out) == whole
    assert run(corpus, out, *fewer).done == 0
    assert run(corpus, out, NO_SSL).done == 3


def test_the_journal_stays_small_over_many_runs(corpus, out):
    for n in range(36):
        assert run(corpus, out, NO_SSL, "~stages.pitch", f"stages.mel.n_mels={40 + n // 2}").done == 6 * (n % 2 == 0)
    assert len(os.listdir(out / ".preprocess/journal")) < 10


def test_our_own_audio_cannot_be_the_corpus_of_its_own_directory(corpus, out):
    run(corpus, out, NO_SSL)
    with pytest.raises(PreprocessError, match="could be overwritten"):
        run(out / "audio", out, NO_SSL, "sample_rate=16000")


def test_an_own_audio_stage_is_part_of_every_fingerprint_and_must_be_current(corpus, out, tmp_path, monkeypatch):
    source = (
        "from dataclasses import dataclass\nfrom preprocess.stages import AudioStage, Waveform\n"
        "@dataclass(frozen=True)\nclass Quiet(AudioStage):\n"
        "    def transform(self, clip): return Waveform(%s * clip.audio(), clip.grid.sample_rate)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "quiet.py").write_text(source % 0.5)
    settings = NO_SSL, "stages.quiet._target_=quiet.Quiet"
    run(corpus, out, *settings)
    before = load(out, "energy", "ann/0")
    (tmp_path / "quiet.py").write_text(source % 0.25)
    with pytest.raises(PreprocessError, match="Reload the module"):
        run(corpus, out, *settings)
    del sys.modules["quiet"]
    run(corpus, out, *settings)
    assert np.array_equal(load(out, "energy", "ann/0"), before / 2)


@pytest.mark.parametrize("layout", ["layout=native", "layout=packed"])
def test_pruning_spares_clips_that_are_only_out_of_reach(corpus, out, tmp_path, layout):
    (corpus / "all.csv").write_text("path\n" + "".join(f"{x}\n" for x in sorted(corpus.glob("*/*.wav"))))
    run(corpus, out, NO_SSL, layout)
    shutil.move(corpus / "bob", tmp_path / "away")
    assert run(corpus, out, NO_SSL, layout, "max_failed=1").reasons == {"missing_file": 3}
    assert "Deleted 0 files" in run(None, out, "action=prune", recipe=None).details[0]
    shutil.move(tmp_path / "away", corpus / "bob")
    assert run(corpus, out, NO_SSL, layout).reused == 6


def test_plan_also_reports_what_needs_no_clip_redone(corpus, out):
    run(corpus, out, NO_SSL)
    (corpus / "ann/0.wav").unlink()
    (out / "stats.json").unlink()
    said = "\n".join(run(corpus, out, NO_SSL, "action=plan", "~stages.audio", "stages.stats.features=[pitch]").details)
    assert all(x in said for x in ("audio: no longer made", "left out: 1", "stats: new or", "stats.json: missing"))


@pytest.mark.parametrize("field", ["duration", "num_frames", "num_samples", "source"])
def test_a_summary_follows_any_manifest_field_that_it_names(corpus, out, tmp_path, field):
    settings = NO_SSL, "~stages.pitch", *add("total", "Total", field=field)
    run(corpus, out, *settings)
    write(corpus / "ann/0.wav", tone(seconds=1))
    run(shutil.move(corpus, tmp_path / "moved"), out, *settings)
    assert json.loads((out / "total.json").read_text()) == [row[field] for row in rows(out)]


def test_a_clip_stage_is_told_that_it_cannot_read_a_derived_field(corpus, out, caplog):
    run(corpus, out, NO_SSL, "action=plan", *add("length", "Length"))
    assert "reads the field duration, which only summary stages can" in caplog.text


def test_a_corpus_column_named_like_a_derived_field_draws_no_warning(corpus, out, caplog):
    (corpus / "all.jsonl").write_text(json.dumps({"audio": "ann/0.wav", "duration": 7}))
    run(corpus / "all.jsonl", out, NO_SSL, "corpus.columns.duration=null", *add("length", "Length"))
    Extractor.from_directory(out, trust_code=True)
    assert "only summary stages" not in caplog.text


def test_a_stages_slow_first_call_is_left_out_of_time_estimates(corpus, out, monkeypatch):
    clock, compute = [0.0], Loudest.compute

    def slow_at_first(self, clip):
        clock[0] += 2.0 * clip.num_samples / 22050 if clock[0] else 100.0
        return compute(self, clip)

    monkeypatch.setattr(worker, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(Loudest, "compute", slow_at_first)
    assert run(corpus, out, NO_SSL, *add("loudest", "Loudest")).stage_seconds["loudest"] > 100
    spent, audio = json.loads((out / ".preprocess/timings.json").read_text())["loudest"]
    assert spent / audio == pytest.approx(2.0)


TWINS = """
from dataclasses import dataclass
import numpy as np
from preprocess import ClipError
from preprocess.stages import AudioStage, ClipStage, Output, Waveform

@dataclass(frozen=True)
class One(ClipStage):
    outputs = (Output("x"),)
    def compute(self, clip): return {"x": np.full(clip.num_frames, 1.0)}

@dataclass(frozen=True)
class Two(ClipStage):
    outputs = (Output("x"),)
    def compute(self, clip): return {"x": np.full(clip.num_frames, 2.0)}

@dataclass(frozen=True)
class KeepAll(ClipStage):
    def compute(self, clip): return {}

@dataclass(frozen=True)
class DropAnn(ClipStage):
    def compute(self, clip):
        if clip.id.startswith("ann"): raise ClipError("ann", "It is Ann's.")

@dataclass(frozen=True)
class Half(AudioStage):
    def transform(self, clip): return Waveform(0.5 * clip.audio(), clip.grid.sample_rate)

@dataclass(frozen=True)
class Quarter(AudioStage):
    def transform(self, clip): return Waveform(0.25 * clip.audio(), clip.grid.sample_rate)
"""


@pytest.fixture
def twins(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "twins.py").write_text(TWINS)
    yield lambda stage, cls: (NO_SSL, "~stages.pitch", f"stages.{stage}._target_=twins.{cls}")
    del sys.modules["twins"]


@pytest.mark.parametrize(
    ("stage", "first", "second"),
    [("own", "One", "Two"), ("own", "KeepAll", "DropAnn"), ("own", "DropAnn", "KeepAll"), ("own", "Half", "Quarter")],
)
def test_another_class_of_the_same_module_is_another_stage(corpus, out, tmp_path, twins, stage, first, second):
    run(corpus, out, *twins(stage, first))
    before = content(out)
    run(corpus, out, *twins(stage, second))
    run(corpus, tmp_path / "clean", *twins(stage, second))
    assert content(out) == content(tmp_path / "clean") != before
    assert run(corpus, out, *twins(stage, second)).done == 0


def test_a_run_says_why_it_redoes_finished_work(corpus, out, caplog):
    def said(*settings):
        caplog.clear()
        with caplog.at_level("INFO", "preprocess"):
            run(corpus, out, *settings, recipe="vocoder")
        return [message for message in caplog.messages if message.startswith("Redoing")]

    assert said() == said() == []
    clips = len(rows(out))
    assert said("stages.mel.n_mels=40") == [f"Redoing mel for {clips} clips: n_mels 100 -> 40."]
    assert said("stages.mel.n_mels=40", "layout=packed") == [
        f"Redoing audio, mel for {clips} clips: it is stored in another form or layout."
    ]


def test_a_file_that_another_release_could_not_decode_is_tried_once_more(tmp_path, out, monkeypatch):
    def refuse(*_, **__):
        raise truncated("the file", "as that release thought")

    corpus = tones(tmp_path / "whole", 2)
    with monkeypatch.context() as earlier, pytest.raises(PreprocessError, match="No clip is usable"):
        earlier.setattr("preprocess.engine.job.__version__", "0.0.1")
        earlier.setattr("preprocess.audio.file.AudioFile.__init__", refuse)
        run(corpus, out, recipe="vocoder")
    (corpus / "ann/cut.wav").write_bytes((corpus / "ann/0.wav").read_bytes()[:5000])
    summary = run(corpus, out, "max_failed=1", recipe="vocoder")
    assert (summary.done, summary.reasons) == (2, {"truncated": 1})
    assert "0 clips to do" in run(corpus, out, "action=plan", recipe="vocoder").details[-1]
