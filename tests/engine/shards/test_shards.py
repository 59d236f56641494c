import socket
import subprocess

import pytest

from preprocess import PreprocessError
from preprocess.datasets import OfflineDataset
from preprocess.engine.settings import ShardSettings
from preprocess.engine.shards.shard import Shard, find_shard
from preprocess.util.cores import cores_for_models, usable_cpus
from tests.support import NO_SSL, REPO, command, content, environment, run, stamps, tones

BATCH_SCRIPT_SUBMITTED_FROM_A_STEP = {
    "ENVIRONMENT": "BATCH",
    "SLURM_PROCID": "0",
    "SLURM_GTIDS": "0",
    "SLURM_STEP_NUM_NODES": "1",
    "SLURM_STEP_NUM_TASKS": "3",
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return tones(tmp_path_factory.mktemp("in"), 10)


@pytest.fixture(scope="module")
def clean(corpus, tmp_path_factory):
    run(corpus, out := tmp_path_factory.mktemp("clean"), NO_SSL)
    return content(out)


def shard(corpus, out, index, count, *overrides):
    return run(corpus, out, NO_SSL, f"shard.index={index}", f"shard.count={count}", *overrides)


@pytest.mark.parametrize("layout", ["layout=native", "layout=packed"])
@pytest.mark.parametrize("count", [1, 3, 13])
def test_any_shard_count_finishes_what_another_began(corpus, clean, tmp_path, layout, count):
    begun = [shard(corpus, tmp_path, index, 4, layout) for index in (0, 2)]
    assert not any(x.finished for x in begun)
    with pytest.raises(PreprocessError, match="unfinished"):
        OfflineDataset(tmp_path, "all")
    ended = [shard(corpus, tmp_path, index, count, layout) for index in range(count)]
    assert ended[-1].finished
    assert sum(x.done for x in begun + ended) == 10
    assert content(tmp_path)[:3] == clean[:3]


def test_one_shard_run_again_leaves_a_finished_directory_finished(corpus, tmp_path):
    run(corpus, tmp_path, NO_SSL)
    before = stamps(tmp_path)
    assert shard(corpus, tmp_path, 1, 4).finished
    assert stamps(tmp_path) == before


def test_shards_side_by_side(corpus, clean, tmp_path):
    arguments = "+recipe=tts", NO_SSL, f"corpus.path={corpus}", f"output_dir={tmp_path}", "workers=0", "shard.count=5"
    processes = [subprocess.Popen(command(*arguments, f"shard.index={n}")) for n in range(5)]
    assert [process.wait() for process in processes] == [0] * 5
    assert content(tmp_path) == clean


@pytest.mark.long
def test_torchrun_gives_each_rank_a_shard(corpus, clean, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = REPO / "egs/cluster/torchrun.sh", "+recipe=tts", NO_SSL, f"corpus.path={corpus}", f"output_dir={tmp_path}"
    result = subprocess.run(script, capture_output=True, text=True, env=environment(PROCESSES="2", PORT=str(port)))
    assert result.returncode == 0, result.stderr
    assert "Shard 0 of 2" in result.stderr
    assert "Shard 1 of 2" in result.stderr
    assert content(tmp_path) == clean


def array(task, low, high, count):
    return {
        f"SLURM_ARRAY_TASK_{x}": str(n)
        for x, n in zip(("ID", "MIN", "MAX", "COUNT"), (task, low, high, count), strict=True)
    }


@pytest.mark.parametrize(
    ("given", "env", "expected"),
    [
        ({}, {}, (0, 1)),
        ({}, array(3, 1, 4, 4) | {"SLURM_PROCID": "0", "SLURM_NTASKS": "1"}, (2, 4)),
        ({"count": 8}, array(7, 3, 7, 2), (7, 8)),
        ({}, {"SLURM_PROCID": "2", "SLURM_STEP_NUM_TASKS": "3"}, (2, 3)),
        ({}, {"SLURM_PROCID": "0", "SLURM_NTASKS": "3"}, (0, 1)),
        ({}, {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "3", "SLURM_PTY_PORT": "1"}, (0, 1)),
        ({}, {"SLURM_PROCID": "2", "SLURM_STEP_NUM_TASKS": "3", "SLURM_PTY_PORT": "1"}, (2, 3)),
        ({}, array(1, 0, 3, 4) | BATCH_SCRIPT_SUBMITTED_FROM_A_STEP, (1, 4)),
        ({}, {"RANK": "5", "WORLD_SIZE": "8", "SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}, (5, 8)),
        ({}, array(1, 0, 2, 3) | {"RANK": "1", "WORLD_SIZE": "2"}, (3, 6)),
        ({"count": 1}, {"RANK": "1", "WORLD_SIZE": "2"}, (0, 1)),
        ({"index": 1, "count": 3}, array(0, 0, 9, 10), (1, 3)),
    ],
)
def test_the_shard_comes_from_the_environment(given, env, expected):
    assert find_shard(ShardSettings(**given), env) == Shard(*expected)


@pytest.mark.parametrize(
    ("given", "env"), [({}, array(7, 3, 7, 2)), ({"count": 4}, {}), ({"index": 4, "count": 4}, {})]
)
def test_an_unclear_shard_is_refused(given, env):
    with pytest.raises(PreprocessError, match=r"shard\.count"):
        find_shard(ShardSettings(**given), env)


def test_workers_stay_within_the_grant():
    assert usable_cpus({"SLURM_CPUS_PER_TASK": "1"}) == usable_cpus({"LOCAL_WORLD_SIZE": "4096"}) == 1


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"RANK": "0", "WORLD_SIZE": "1000000000"}, "from 1 to 100,000"),
        (array(0, 0, 10**9 - 1, 10**9), "from 1 to 100,000"),
        ({"RANK": "0", "WORLD_SIZE": "all"}, "WORLD_SIZE=all must be a whole number"),
    ],
)
def test_an_impossible_count_in_the_environment_is_refused(env, message):
    with pytest.raises(PreprocessError, match=message):
        find_shard(ShardSettings(), env)


@pytest.mark.parametrize(("given", "cores"), [("1", 1), ("3", 3), ("4,2", 4), ("64", 8), ("", 8), ("0", 8), ("x", 8)])
def test_omp_num_threads_limits_models_and_not_workers(monkeypatch, given, cores):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    assert cores_for_models({"OMP_NUM_THREADS": given}) == cores
    assert usable_cpus({"OMP_NUM_THREADS": given}) == 8


@pytest.mark.parametrize(("given", "cores"), [({}, "4"), ({"OMP_NUM_THREADS": "1"}, "1")])
def test_the_limit_that_torchrun_sets_by_itself_is_not_the_users(tmp_path, given, cores):
    (script := tmp_path / "cores.py").write_text(
        "import os, joblib, pathlib\n"
        "from preprocess.util.cores import cores_for_models\n"
        "joblib.cpu_count = lambda: 8\n"
        "pathlib.Path(os.environ['RANK']).write_text(str(cores_for_models()))\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = "torchrun", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"
    env = {name: value for name, value in environment().items() if name != "OMP_NUM_THREADS"} | given
    subprocess.run([*launcher, script], env=env, cwd=tmp_path, check=True)
    assert [(tmp_path / rank).read_text() for rank in "01"] == [cores] * 2
