import shutil

import pytest

from preprocess import PreprocessError
from preprocess.util import resources
from tests.support import NO_SSL, content, run, tones

LIGHT = NO_SSL, "~stages.pitch", "workers=0"


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """With a YAML file in conf/launcher for in_turn.py."""
    conf = shutil.copytree(resources.CONF, tmp_path / "conf")
    (conf / "launcher/in_turn.yaml").write_text("name: in_turn\n_target_: tests.launch.in_turn.InTurn\n")
    monkeypatch.setattr(resources, "CONF", conf)
    return tones(tmp_path / "in", 10)


def test_one_file_and_its_yaml_make_a_launcher_whose_result_is_a_local_runs(tmp_path, corpus, out):
    with pytest.raises(PreprocessError, match="1 of 2 shards failed"):
        run(corpus, out, *LIGHT, "launcher=in_turn", "shard.count=2", "launcher.lost=1")
    summary = run(corpus, out, *LIGHT, "launcher=in_turn", "shard.count=2")
    assert (summary.finished, summary.done + summary.reused) == (True, 10)
    assert 0 < summary.reused < 10
    run(corpus, tmp_path / "local", *LIGHT)
    assert content(out) == content(tmp_path / "local")
    assert run(None, out, "action=verify", recipe=None).finished


def test_the_run_exports_once_all_shards_are_done(tmp_path, corpus, out):
    settings = *LIGHT, "launcher=in_turn", "shard.count=2", "export.format=nemo"
    with pytest.raises(PreprocessError, match="lies in the output directory"):
        run(corpus, out, *settings, f"export.path={out}/x")
    assert not out.exists()
    run(corpus, out, *settings, f"export.path={tmp_path}/x")
    assert len(list(tmp_path.glob("x/wavs/*"))) == 10


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (["launcher=in_turn", "launcher.lots=1"], "Did you mean launcher.lost"),
        (["launcher=in_turn", "shard.index=0", "shard.count=2"], "launcher=in_turn submits every shard"),
        (["launcher=in_turn", "action=verify"], "works in this one process"),
        (["launcher.lost=1"], "Add launcher=in_turn or launcher=ray or launcher=slurm"),
        (["launcher.name=pbs"], "Choose from: in_turn, local, ray, slurm"),
    ],
)
def test_its_settings_are_checked_like_any_others(corpus, out, settings, said):
    with pytest.raises(PreprocessError, match=said):
        run(corpus, out, *LIGHT, *settings)
    assert not out.exists()
