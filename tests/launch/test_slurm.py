"""Against a real Slurm. The cluster lives in its own network namespace, so this file runs itself again inside it."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.engine.test_faults import until
from tests.own_stages import add
from tests.support import NO_SSL, REPO, cli, command, content, environment, need, run, tones

LIGHT = NO_SSL, "~stages.pitch"


def slurm(*arguments):
    return subprocess.run(arguments, check=True, capture_output=True, text=True, env=environment()).stdout


def settings(tmp_path, *extra):
    return "+recipe=tts", f"corpus.path={tmp_path}/in", f"output_dir={tmp_path}/my out", *LIGHT, *extra


def equals_a_local_run(tmp_path, *extra):
    run(tmp_path / "in", tmp_path / "local", *LIGHT, *extra)
    return content(tmp_path / "my out") == content(tmp_path / "local")


def submit_and_hold(tmp_path):
    """Launch three shards, of which the one with clip 3 waits until the flag is removed. Returns that task's id too."""
    (flag := tmp_path / "flag").touch()
    stage = add("faulty", "Faulty", fault="wait", clip="bob/3", flag=flag)
    arguments = settings(tmp_path, *stage, "launcher=slurm", "launcher.cpus=1", "shard.count=3")
    process = subprocess.Popen(
        command(*arguments), env=environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    until(lambda: list(tmp_path.glob("flag.*")) and len(slurm("squeue", "-h", "-t", "R,CG", "-o", "%i").split()) == 1)
    return process, slurm("squeue", "-h", "-t", "R", "-o", "%i").strip(), stage, arguments


def on_cluster_the_launcher_survives_a_requeue(tmp_path):
    process, task, stage, _ = submit_and_hold(tmp_path)
    slurm("scontrol", "requeue", task)
    until(lambda: "PD" in slurm("squeue", "-h", "-j", task, "-o", "%t"))
    (tmp_path / "flag").unlink()
    slurm("scontrol", "update", f"job={task}", "StartTime=now")
    said = process.communicate()[0]
    assert process.returncode == 0, said
    assert "3/3 shards" in said
    assert equals_a_local_run(tmp_path, *stage)


def on_cluster_a_cancelled_shard_is_named_and_the_same_command_finishes(tmp_path):
    process, task, stage, arguments = submit_and_hold(tmp_path)
    slurm("scancel", task)
    said = process.communicate()[0]
    assert process.returncode == 1, said
    assert os.path.exists(re.search(rf"Shard {task.partition('_')[2]} failed.*Log: (.*)", said)[1])
    (tmp_path / "flag").unlink()
    again = cli(*arguments, "shard.count=2", "launcher.time=0:10:00", "launcher.memory_gb=1", "launcher.partition=main")
    assert again.returncode == 0, again.stderr
    assert equals_a_local_run(tmp_path, *stage)


def on_cluster_a_killed_array_is_finished_by_srun_on_another_count(tmp_path):
    (flag := tmp_path / "flag").touch()
    stage = add("faulty", "Faulty", fault="wait", clip="bob/3", flag=flag)
    job = slurm(
        "sbatch", "--parsable", f"--chdir={tmp_path}", REPO / "egs/cluster/array.sbatch", *settings(tmp_path, *stage)
    ).strip()
    until(lambda: list(tmp_path.glob("flag.*")))
    slurm("scancel", job)
    until(lambda: not slurm("squeue", "-h"))
    flag.unlink()
    assert "Ready" in slurm("srun", "--ntasks=3", *command(*settings(tmp_path, *stage)))
    assert equals_a_local_run(tmp_path, *stage)


def on_cluster_a_wrong_partition_is_refused(tmp_path):
    result = cli(*settings(tmp_path, "launcher=slurm", "launcher.partition=nowhere"))
    assert (result.returncode, "invalid partition" in result.stderr) == (2, True)


@pytest.mark.parametrize("case", [name for name in dir() if name.startswith("on_cluster_")])
def test_slurm(tmp_path, case):
    need(shutil.which("slurmctld") and os.geteuid() == 0, "root and Slurm's daemons (see scripts/one_node_slurm.sh)")
    tones(tmp_path / "in", 10)
    script = f"import pathlib, sys; from tests.launch.test_slurm import {case}; {case}(pathlib.Path(sys.argv[1]))"
    arguments = [REPO / "scripts/one_node_slurm.sh", sys.executable, "-c", script, tmp_path]
    result = subprocess.run(arguments, env=environment(), capture_output=True, text=True, timeout=400)
    assert result.returncode == 0, result.stderr
