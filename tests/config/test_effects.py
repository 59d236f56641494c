"""A setting has an effect or is refused, in every action."""

import logging
import os
import shutil

import pytest

from preprocess.cli.main import main
from preprocess.errors import SettingsError
from tests.support import NO_SSL, run, tones

OWN = (
    "keep.min.duration=0.31",
    "stages.mel.n_mels=40",
    "stages.mel.fmax=null",
    "max_failed=0.5",
    "~stages.pitch",
    NO_SSL,
)
ACTIONS = {
    "export": ["action=export", "export.format=nemo", "export.path=x"],
    **{name: [f"action={name}"] for name in ("report", "verify", "prune")},
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    run(tones(folder / "c", 4), folder / "out", *OWN)
    return folder


@pytest.fixture(params=["with its command", "of an earlier release"])
def out(made, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    out = shutil.copytree(made / "out", tmp_path / "out")
    if request.param != "with its command":
        os.unlink(out / ".preprocess/command.json")
    return out


@pytest.mark.parametrize("action", ACTIONS)
def test_what_only_a_run_can_do_is_refused(out, action):
    choices = "keep.min.duration=3", "corpus.exclude=bad.txt", "corpus.limit=2", "split.test=0.5", "corpus.path=other"
    results = (
        "sample_rate=16000",
        "hop_length=100",
        "stages.audio.trim=true",
        "stages.mel.n_mels=80",
        "layout.format=pt",
    )
    for setting in (*choices, *results, "~stages.mel"):
        with pytest.raises(SettingsError, match=r"has no effect on .*Run the recipe with that setting first"):
            run(None, out, *ACTIONS[action], setting)
    for setting in ("launcher=slurm", "shard.count=2"):
        with pytest.raises(SettingsError, match="works in this one process"):
            run(None, out, *ACTIONS[action], setting)
    with pytest.raises(SettingsError, match=r"has no effect on .*leave out \+recipe"):
        run(None, out, *ACTIONS[action], recipe="vocoder")
    assert os.listdir() == ["out"]


@pytest.mark.parametrize("action", ACTIONS)
def test_a_runs_own_command_or_recipe_may_be_repeated(made, out, action):
    for corpus, settings in (made / "c", OWN), (None, ()):
        assert run(corpus, out, *settings, *ACTIONS[action]).finished


def test_an_export_names_its_own_setting_for_the_rate_and_has_no_use_for_workers(made):
    with pytest.raises(SettingsError, match=r"set export\.sample_rate"):
        run(None, made / "out", *ACTIONS["export"], "sample_rate=16000", recipe=None)
    for setting in ("workers=8", "device=cuda", "timeout=5", "max_failed=0.1"):
        with pytest.raises(SettingsError, match="runs no stage"):
            run(None, made / "out", *ACTIONS["export"], setting, recipe=None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["export.sample_rate=8000"], "export.sample_rate has no effect without export.format"),
        (["export.features=[mel]", "action=plan"], "export.features has no effect without export.format"),
        (["prune_absent=true"], "prune_absent has no effect without action=prune"),
        (["corpus.root=."], "corpus.root has no effect, since it is for a listing of paths"),
        (["corpus.columns.text=label"], "corpus.columns has no effect, since it is for a table"),
        (["corpus.time_unit=samples"], "corpus.time_unit has no effect"),
        (["launcher.time=60"], "Add launcher=ray or launcher=slurm"),
        (["launcher.cpus=2"], "Add launcher=ray or launcher=slurm"),
        (["stages.audio.lufs=-16"], "lufs has no effect without normalize=loudness"),
        (["stages.audio.peak=0.5"], "peak has no effect without normalize=peak or loudness"),
        (["stages.audio.trim_db=30"], "trim_db has no effect without trim=true"),
        (["stages.audio.write=false", "stages.audio.encoding=float32"], "encoding has no effect without write=true"),
        (["stages.pitch.method=swiftf0", "stages.pitch.resolution=0.5"], "without method=pyin"),
        (["stages.energy.mode=mel", "stages.energy.n_fft=512"], "n_fft has no effect without mode=linear"),
        (["stages.energy.mode=mel", "~stages.mel"], "mode has no effect, since a stage that it reads is dropped"),
    ],
)
def test_a_run_refuses_what_it_would_pass_over(made, tmp_path, settings, message):
    with pytest.raises(SettingsError, match=message):
        run(made / "c", tmp_path / "new", NO_SSL, *settings)
    assert not (tmp_path / "new").exists()


def test_a_recipe_may_hold_values_for_a_part_that_is_switched_off(made, tmp_path, caplog):
    (tmp_path / "loud.yaml").write_text("defaults: [vocoder]\nstages: {audio: {normalize: loudness, lufs: -16}}")
    with caplog.at_level(logging.WARNING):
        settings = "stages.audio.normalize=none", "device=cuda"
        assert run(made / "c", tmp_path / "new", *settings, recipe=tmp_path / "loud.yaml").finished
    assert "device=cuda changes nothing" in caplog.text


def test_a_sweep_of_exports_reads_one_directory_and_a_sweep_of_runs_is_exported_job_by_job(made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exports = "-m", "action=export", f"output_dir={made / 'out'}", "export.format=nemo,kaldi"
    assert main([*exports, "export.path=x"]) == main([*exports, "export.path=${export.format}"]) == 0
    assert all(map(os.path.exists, ["x/0/train_manifest.json", "x/1/train/wav.scp", "kaldi/train/wav.scp"]))

    runs = "-m", "+recipe=vocoder", f"corpus.path={made / 'c'}", "workers=0", "stages.mel.n_mels=20,30", "output_dir=o"
    assert main(runs) == main([*runs, "action=export", "export.format=webdataset", "export.path=y"]) == 0
    assert ["n_mels: 30" in (tmp_path / f"y/{n}/README.md").read_text() for n in (0, 1)] == [False, True]
