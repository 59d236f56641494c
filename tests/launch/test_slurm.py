"""Against a real Slurm. The cluster lives in its own network namespace, so this file runs itself again inside it."""

import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
import time

import pytest

from tests.engine import stages
from tests.engine.work.test_faults import until
from tests.own_stages import add
from tests.support import NO_SSL, REPO, cli, command, content, environment, need, run, tones

LIGHT = NO_SSL, "~stages.pitch"


def slurm(*arguments):
    return subprocess.run(arguments, check=True, capture_output=True, text=True, env=environment()).stdout


def settings(tmp_path, *extra, out="my out"):
    return "+recipe=tts", f"corpus.path={tmp_path}/in", f"output_dir={tmp_path / out}", *LIGHT, *extra


def equals_a_local_run(tmp_path, *extra):
    run(tmp_path / "in", tmp_path / "local", *LIGHT, *extra)
    return content(tmp_path / "my out") == content(tmp_path / "local")


def launch(arguments, **env):
    return subprocess.Popen(
        command(*arguments), env=environment(**env), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def jobs():
    """What Slurm knows of each job and array task, in the order of their ids."""
    lines = slurm("scontrol", "--oneliner", "show", "job").splitlines()
    found = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines if line.startswith("JobId=")]
    return sorted(found, key=lambda job: int(job["JobId"]))


def restarts(name):
    return [int(job["Restarts"]) for job in jobs() if job["JobName"] == name]


class Held:
    """A launch into its own directory, in which the shard with clip 3 waits for as long as the flag exists."""

    def __init__(self, tmp_path, name, *extra):
        self.flag, self.out = tmp_path / f"{name}-flag", tmp_path / f"{name} isn't $HOME"
        self.flag.touch()
        self.stage = add("faulty", "Faulty", fault="wait", clip="bob/3", flag=self.flag)
        launcher = "launcher=slurm", "launcher.cpus=1", f"launcher.sbatch.job-name={name}"
        self.process = launch(settings(tmp_path, *self.stage, *launcher, *extra, out=self.out))

    def arrivals(self):
        """How many workers have come to that clip."""
        return len(list(self.flag.parent.glob(f"{self.flag.name}.*")))

    def ends_like_a_local_run(self):
        said = self.process.communicate()[0]
        assert self.process.returncode == 0, said
        run(self.flag.parent / "in", local := f"{self.out} local", *LIGHT, *self.stage)
        return content(self.out) == content(local)


def submit_and_hold(tmp_path):
    """Launch three shards, of which the one with clip 3 waits until the flag is removed. Returns that task's id too."""
    (flag := tmp_path / "flag").touch()
    stage = add("faulty", "Faulty", fault="wait", clip="bob/3", flag=flag)
    arguments = settings(tmp_path, *stage, "launcher=slurm", "launcher.cpus=1", "shard.count=3")
    process = launch(arguments)
    until(lambda: list(tmp_path.glob("flag.*")) and len(slurm("squeue", "-h", "-t", "R,CG", "-o", "%i").split()) == 1)
    return process, slurm("squeue", "-h", "-t", "R", "-o", "%i").strip(), stage, arguments


def on_cluster_the_launcher_survives_a_requeue(tmp_path):
    process, task, stage, _ = submit_and_hold(tmp_path)
    slurm("scontrol", "requeue", task)
    until(lambda: "PD" in slurm("squeue", "-h", "-j", task, "-o", "%t"))
    (tmp_path / "flag").unlink()
    time.sleep(3)  # Slurm holds a requeued job back, and may lose one that is restarted in the second that it ended
    slurm("scontrol", "update", f"job={task}", "StartTime=now")
    said = process.communicate()[0]
    assert process.returncode == 0, said
    assert "3/3 shards" in said
    assert equals_a_local_run(tmp_path, *stage)


def on_cluster_an_array_cuts_varies_fits_and_keeps_like_a_local_run(tmp_path):
    kinds = {"peaks": "Peaks", "ends": "Ends", "noisy": "Noisy", "band": "Band", "centred": "Centred"}
    recipe = [*(x for name, cls in kinds.items() for x in stages.add(name, cls)), "keep.max.band=4"]
    result = cli(*settings(tmp_path, *recipe, "launcher=slurm", "launcher.cpus=1", "shard.count=3"))
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"cut by stages\.ends .*\n +added by stages\.noisy .*\n +dropped by keep", result.stdout)
    assert equals_a_local_run(tmp_path, *recipe)


def on_cluster_jobs_that_reach_their_time_limit_requeue_themselves(tmp_path):
    """Three launches share the one minute that is Slurm's shortest limit."""
    shard = Held(tmp_path, "shard", "shard.count=2", "launcher.time=0:01:00")
    spent = Held(tmp_path, "spent", "launcher.sbatch.time=1", "launcher.max_requeues=0")
    stall = 'if [ -n "$SLURM_JOB_DEPENDENCY" ] && [ -z "$SLURM_RESTART_COUNT" ]; then sleep 600; fi'
    finisher = Held(tmp_path, "finisher", "launcher.time=0-0:1", f"launcher.setup=[{stall!r}]")
    finisher.flag.unlink()

    until(lambda: shard.arrivals() == 2)
    shard.flag.unlink()
    assert shard.ends_like_a_local_run()
    assert sorted(restarts("shard")) == [0, 0, 1]

    said = spent.process.communicate()[0]
    assert spent.process.returncode == 1, said
    assert "Shard 0 failed: it ran out of time" in said
    assert [job["JobState"] for job in jobs() if job["JobName"] == "spent"] == ["TIMEOUT", "COMPLETED"]
    assert (restarts("spent"), spent.arrivals()) == ([0, 0], 1)  # no signal made the run replace its worker

    assert finisher.ends_like_a_local_run()
    assert restarts("finisher") == [0, 1]


def on_cluster_preempted_shards_go_on_and_use_up_no_requeue(tmp_path):
    partitions = "requeued", "cancelled", "graceful"
    launches = [Held(tmp_path, x, f"launcher.partition={x}", "launcher.max_requeues=0") for x in partitions]
    until(lambda: all(x.arrivals() for x in launches))
    slurm("srun", "--partition=urgent", "--cpus-per-task=4", "rm", *(x.flag for x in launches))
    for partition, held in zip(partitions, launches, strict=True):
        assert held.ends_like_a_local_run()
        assert (restarts(partition), held.arrivals()) == ([1, 0], 1)


def on_cluster_the_finishing_job_asks_for_what_a_shard_does_and_waits_for_the_array(tmp_path):
    before = slurm("sbatch", "--parsable", "--hold", "--output=/dev/null", "--wrap=true").strip()
    asked = "launcher.gpus=1", "launcher.sbatch.mem_per_gpu=100M", f"launcher.sbatch.dependency=afterok:{before}"
    process = launch(
        settings(tmp_path, "launcher=slurm", "launcher.cpus=2", "shard.count=2", *asked),
        SBATCH_PARTITION="gpu",
        SBATCH_ACCOUNT="speech",
        SBATCH_TIMELIMIT="7",
        SBATCH_EXPORT="NONE",
        SQUEUE_STATES="RUNNING",
    )
    until(lambda: len(jobs()) == 3 or process.poll() is not None)
    _, array, finisher = jobs()
    expected = {"Partition": "gpu", "Account": "speech", "TimeLimit": "04:00:00", "CPUs/Task": "2"}
    for job in (array, finisher):
        assert {name: job[name] for name in expected} == expected
        assert job["TresPerNode"].endswith("gpu:1")
    assert array["Dependency"].startswith(f"afterok:{before}")
    assert finisher["Dependency"].startswith(f"afterany:{array['JobId']}_*")
    slurm("scontrol", "release", before)
    said = process.communicate()[0]
    assert process.returncode == 0, said
    assert {job["JobState"] for job in jobs()} == {"COMPLETED"}
    assert equals_a_local_run(tmp_path)


def on_cluster_the_shards_finish_alone_when_the_finishing_job_is_refused(tmp_path):
    refusing = tmp_path / "bin/sbatch"  # as a site does whose limit on submitted jobs the array has just reached
    refusing.parent.mkdir()
    refusing.write_text(
        '#!/bin/sh\nif grep -q afterany "$1"; then echo "too many jobs" >&2; exit 1; fi\n'
        f'exec {shutil.which("sbatch")} "$@"\n'
    )
    refusing.chmod(0o755)
    arguments = settings(tmp_path, "launcher=slurm", "launcher.cpus=1", "shard.count=2")
    exporting = "export.format=nemo", f"export.path={tmp_path}/nemo"
    result = cli(*arguments, *exporting, PATH=f"{refusing.parent}:{os.environ['PATH']}")
    assert result.returncode == 0, result.stderr
    assert "refused the finishing job: too many jobs" in result.stderr
    assert any("Exported: " in log.read_text() for log in tmp_path.glob("my out/.preprocess/slurm/*/*.out"))
    assert len(list(tmp_path.glob("nemo/wavs/*"))) == 10
    assert equals_a_local_run(tmp_path)


def on_cluster_a_shell_is_one_shard_and_the_steps_that_it_starts_have_ranks(tmp_path):
    (tmp_path / "tell.py").write_text(
        "import sys\n"
        "from preprocess.engine.settings import ShardSettings\n"
        "from preprocess.engine.shards.shard import find_shard\n"
        "shard = find_shard(ShardSettings())\n"
        f"print([shard.index, shard.count], file=open({str(tmp_path)!r} + '/' + sys.argv[1], 'a'))\n"
    )
    tell = shlex.join([sys.executable, str(tmp_path / "tell.py")])
    batch = shlex.quote(f"{tell} batch")
    shell = f"""[ $SLURM_PROCID = 0 ] || exit 0
        {tell} shell; srun --overlap -n2 {tell} step; sbatch --wait -n2 --output=/dev/null --wrap {batch}"""
    _, terminal = pty.openpty()
    for arguments in (
        ["srun", "--pty", "-n2", "bash", "-c", shell],
        ["srun", "--pty", "-n2", *shlex.split(tell), "direct"],
        ["salloc", "-n2", "srun", "--interactive", "--preserve-env", "--pty", "bash", "-c", f"srun {tell} salloc; :"],
    ):
        in_a_terminal = ["setsid", "--ctty", "--wait", *arguments]
        subprocess.run(in_a_terminal, stdin=terminal, stdout=terminal, env=environment(), check=True)
    alone, pair = [[0, 1]], [[0, 2], [1, 2]]
    for name, expected in {"shell": alone, "batch": alone, "step": pair, "direct": pair, "salloc": pair}.items():
        assert sorted(map(json.loads, (tmp_path / name).read_text().splitlines())) == expected, name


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


def on_cluster_a_job_that_can_never_start_is_reported_with_the_way_out(tmp_path):
    slurm("scontrol", "update", "PartitionName=cancelled", "MaxTime=10")
    # Too long a time has the reason PartitionConfig until the scheduler has looked at the job.
    for asked, reason in {"cpus=8": "PartitionConfig", "partition=cancelled": "Partition(Config|TimeLimit)"}.items():
        process = launch(settings(tmp_path, "launcher=slurm", "launcher.cpus=1", f"launcher.{asked}"))
        warning = next(line for line in process.stdout if line.startswith("warning: Slurm will not start"))
        assert re.search(reason, warning), warning
        slurm(*re.search("'(scancel .*)'", warning)[1].split())
        assert "Slurm will not start" not in process.stdout.read()
        assert process.wait() == 1


@pytest.mark.parametrize("case", [name for name in dir() if name.startswith("on_cluster_")])
@pytest.mark.long
def test_slurm(tmp_path, case):
    need(shutil.which("slurmctld") and os.geteuid() == 0, "root and Slurm's daemons (see scripts/one_node_slurm.sh)")
    tones(tmp_path / "in", 10)
    script = f"import pathlib, sys; from tests.launch.test_slurm import {case}; {case}(pathlib.Path(sys.argv[1]))"
    arguments = [REPO / "scripts/one_node_slurm.sh", sys.executable, "-c", script, tmp_path]
    result = subprocess.run(arguments, env=environment(), capture_output=True, text=True, timeout=400)
    assert result.returncode == 0, result.stderr
