"""A run that is given a format and a path exports when it ends, and suits that trainer."""

import re

import numpy as np
import pytest
import soundfile

from preprocess import PreprocessError
from preprocess.api import configure
from preprocess.config.overrides import parse
from tests.support import cli, exported_files, rows, run, stamps, tone, write

pytestmark = pytest.mark.quick


def add(corpus, n, text="Hello there."):
    write(corpus / f"{n}.wav", tone(100 + 10 * n, 0.6, 44100), 44100).with_suffix(".txt").write_text(text)


@pytest.fixture
def corpus(tmp_path):
    for n in range(4):
        add(tmp_path / "in", n)
    return tmp_path / "in"


def make(corpus, out, *more, form="piper", recipe="vocoder"):
    settings = f"export.format={form}", f"export.path={corpus.parent}/x", "split.valid=0", "split.test=0"
    return run(corpus, out, *settings, *more, recipe=recipe)


def test_the_same_command_brings_the_export_up_to_date(corpus, out, tmp_path):
    def cache_of(summary):
        return re.search(r"cache_dir (\S+)", summary.details[-1])[1]

    first = make(corpus, out)
    assert first.splits == {"train": 4}
    assert exported_files(tmp_path / "x")["wavs/0.wav"] == (out / "audio/0.wav").read_bytes()  # resampled once
    before = stamps(tmp_path / "x/wavs")
    assert cache_of(make(corpus, out)) == cache_of(first)
    mine = write(tmp_path / "x/training/sample.wav")
    add(corpus, 4)
    (corpus / "0.txt").write_text("Hello again.")
    for name in "1.wav", "1.txt":
        (corpus / name).unlink()
    assert cache_of(make(corpus, out)) != cache_of(first)
    listed = (tmp_path / "x/metadata.csv").read_text().splitlines()
    assert listed == ["0.wav|Hello again.", *(f"{n}.wav|Hello there." for n in (2, 3, 4))]
    after = stamps(tmp_path / "x/wavs")
    assert (after["0.wav"], "1.wav" in after, mine.exists()) == (before["0.wav"], False, True)
    for action in "verify", "export", "plan":
        make(corpus, out, f"action={action}")
    with pytest.raises(PreprocessError, match=r"export\.format has no effect on action=verify"):
        make(corpus, out, "action=verify", form="coqui")


def test_corrections_reach_the_export(corpus, out, tmp_path):
    make(corpus, out)
    corrections = '{"id": "0", "text": "Take 2."}\n{"id": "1", "drop": true}\n'
    (out / "corrections.jsonl").write_text(corrections)
    make(corpus, out)
    assert (tmp_path / "x/metadata.csv").read_text().splitlines()[:2] == ["0.wav|Take two.", "2.wav|Hello there."]
    assert (out / "corrections.jsonl").read_text() == corrections


@pytest.mark.slow
def test_the_command_line_ends_with_the_trainers_command(corpus, out, tmp_path):
    settings = f"corpus.path={corpus}", f"output_dir={out}", "export.format=piper", f"export.path={tmp_path}/x"
    result = cli("+recipe=vocoder", "workers=0", *settings)
    assert result.stdout.splitlines()[-1].startswith("  python3 -m piper.train fit ")
    assert "To suit piper, the run has sample_rate=22050." in result.stderr


def test_the_last_shard_exports(corpus, out, tmp_path):
    for n in range(4, 10):
        add(corpus, n)
    assert not make(corpus, out, "shard.index=0", "shard.count=2").finished
    assert not (tmp_path / "x").exists()
    make(corpus, out, "shard.index=1", "shard.count=2")
    assert len((tmp_path / "x/metadata.csv").read_text().splitlines()) == 10


def test_a_run_that_fails_exports_nothing(corpus, out, tmp_path):
    (corpus / "0.wav").write_bytes(b"no audio")
    with pytest.raises(PreprocessError, match="Nothing was exported"):
        make(corpus, out)
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (["export.format=pyper"], "must be one of"),
        (["export.path=null"], "needs export.path"),
        (["export.format=null"], "no effect without export.format"),
        (["export.audio=flac"], "must be wav"),
        (["export.channels=source"], "takes only mono"),
        (["export.format=rttm"], "Use \\+recipe=curate"),
        (["export.format=parquet", "export.features=[pitch]"], "does not make"),
        (["export.format=parquet", "export.fields=[mood]"], "no clip has"),
        (["export.format=parquet", "export.fields=[offset]"], "no clip has in an export.*source_offset"),
        (["export.path=in/x"], "taken for more of them"),
        (["export.path=new/out/x"], "lies in the output directory"),
        (["export.path=new"], "Give export.path a folder beside it"),
        (["export.path=silent"], "holds files that no export wrote"),
        (["export.path=silent/0.wav"], "is a file"),
        (["corpus.path=silent"], "needs text"),
    ],
)
def test_a_wrong_export_is_refused_before_any_work(corpus, tmp_path, monkeypatch, settings, said):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "silent/0.wav")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(PreprocessError, match=said):
        make(corpus, tmp_path / "new/out", *settings)
    assert set(tmp_path.rglob("*")) == before


def test_the_export_of_other_recordings_is_refused_before_any_work(corpus, out, tmp_path):
    make(corpus, out)
    add(tmp_path / "other", 0)
    with pytest.raises(PreprocessError, match="export of another directory"):
        make(tmp_path / "other", tmp_path / "second")
    assert not (tmp_path / "second").exists()
    assert make(corpus, tmp_path / "second").finished


@pytest.mark.parametrize(
    ("settings", "rate", "seconds"),
    [
        ("export.format=piper", 22050, 15),
        ("export.format=coqui", 22050, 10),
        ("export.format=unsloth", 24000, 9.5),
        ("export.format=unsloth export.max_seconds=14", 24000, 13.5),
        ("export.format=wavs export.sample_rate=48000", 48000, 15),
        ("export.format=coqui sample_rate=44100 stages.cut.max_seconds=20", 44100, 20),
        ("export.format=coqui stages.audio.write=false", 24000, 10),
        ("export.format=parquet export.sample_rate=8000", 24000, 15),
        ("export.format=coqui +recipe=mine.yaml", 22050, 12),
    ],
)
def test_a_run_takes_its_trainers_limits_unless_the_user_has_set_them(tmp_path, monkeypatch, settings, rate, seconds):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base.yaml").write_text("defaults: [voice]\nstages: {cut: {max_seconds: 12}}")
    (tmp_path / "mine.yaml").write_text("defaults: [base]")
    _, config = configure(parse(["+recipe=voice", "export.path=x", *settings.split()])[0])
    assert (config["sample_rate"], config["stages"]["cut"]["max_seconds"]) == (rate, seconds)


def test_a_long_recording_is_cut_so_that_nothing_is_left_out(tmp_path, out):
    write(tmp_path / "in/long.wav", np.tile(np.pad(tone(seconds=4), (0, 4000)), 6))
    summary = make(tmp_path / "in", out, "export.max_seconds=6", form="wavs", recipe="slice")
    assert not summary.cautions
    lengths = [soundfile.info(path).duration for path in tmp_path.glob("x/train/0/*")]
    assert (len(lengths), max(lengths) <= 6, sum(lengths) >= 24) == (len(rows(out)), True, True)


def test_the_progress_counts_the_clips_that_are_already_exported(corpus, out, tmp_path):
    make(corpus, out, form="webdataset")
    again = cli("action=export", f"output_dir={out}", "export.format=webdataset", f"export.path={tmp_path}/x")
    assert "done exporting: 4/4 clips" in again.stderr
