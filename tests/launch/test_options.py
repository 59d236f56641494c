import pytest

from preprocess import PreprocessError
from preprocess.launch import slurm
from preprocess.launch.sbatch import SlurmSettings, finisher_options, shard_options, variables_to_keep
from preprocess.launch.slurm import Submission
from tests.support import SAMPLE, run

pytestmark = pytest.mark.quick


def options(env=None, **settings):
    return shard_options(SlurmSettings(name="slurm", **settings), env or {})


@pytest.mark.parametrize("time", ["0", "90", "1:30", "8:00:00", "1-12", "1-12:30", "1-12:30:15", "UNLIMITED"])
def test_every_form_of_time_reaches_sbatch_as_it_is(time):
    assert options(time=time)["time"] == options(sbatch={"time": time})["time"] == time


@pytest.mark.parametrize(
    ("setting", "said"), [("max_parallel=-1", "must not be negative"), ("cpus=0", "1 or more"), ("gpus=2", "0 or 1")]
)
def test_numbers_that_slurm_cannot_grant_are_refused(out, setting, said):
    with pytest.raises(PreprocessError, match=said):
        run(SAMPLE, out, "launcher=slurm", f"launcher.{setting}")


def test_a_time_that_sbatch_would_refuse_is_refused_at_once():
    with pytest.raises(PreprocessError, match=r"launcher\.time=4h must be minutes"):
        options(time="4h")


@pytest.mark.parametrize(
    ("sbatch", "env", "expected"),
    [
        ({}, {}, "gpu:1"),
        ({"gres": "gpu:a100:1"}, {}, "gpu:a100:1"),
        ({"gres": "scratch:10G"}, {}, "scratch:10G,gpu:1"),
        ({}, {"SBATCH_GRES": "scratch:10G"}, "scratch:10G,gpu:1"),
        ({"gpus-per-node": "a100:1"}, {}, None),
    ],
)
def test_a_shard_asks_for_its_gpu_once(sbatch, env, expected):
    assert options(env, gpus=1, sbatch=sbatch).get("gres") == expected


def test_sbatch_options_replace_the_settings_in_either_spelling():
    made = options(cpus=8, sbatch={"cpus-per-task": 2, "exclusive": False, "signal": "USR1@120", "no-requeue": True})
    assert (made["cpus_per_task"], made["signal"]) == (2, "B:USR2@120")
    assert not {"cpus-per-task", "exclusive", "requeue"} & made.keys()
    assert "cpus_per_task" not in options(gpus=1, sbatch={"cpus_per_gpu": 4})


def test_the_finishing_job_is_one_job_that_waits_for_the_array():
    shards = options(sbatch={"array": "0-3%2", "dependency": "afterok:5?afterok:6"})
    finisher = finisher_options(shards, "7")
    assert (finisher["dependency"], "array" in finisher) == ("afterany:7", False)


def test_variables_apply_only_where_no_setting_does():
    kept = {"SBATCH_ACCOUNT": "a", "SBATCH_QOS": "q", "SLURM_CONF": "/etc/slurm.conf"}
    overridden = dict.fromkeys(["SBATCH_PARTITION", "SBATCH_TIMELIMIT", "SBATCH_MEM_PER_CPU", "SBATCH_NO_REQUEUE"], "1")
    harmful = dict.fromkeys(["SBATCH_WAIT", "SBATCH_SIGNAL", "SBATCH_ARRAY_INX", "SLURM_JOB_ID"], "1")
    assert variables_to_keep(options(partition="main", memory_gb=1), kept | overridden | harmful) == kept


@pytest.mark.parametrize("choice", ["launcher=slurm", "launcher.name=slurm"])
def test_no_more_shards_are_submitted_than_there_are_clips(out, monkeypatch, choice):
    counts = []
    monkeypatch.setattr(slurm.shutil, "which", lambda name: name)
    monkeypatch.setattr(slurm, "submit", lambda *given: counts.append(given[1].count) or Submission(["1"], [], None))
    run(SAMPLE, out, choice, "launcher.wait=false", "shard.count=100000", recipe="vocoder")
    assert counts == [10]
