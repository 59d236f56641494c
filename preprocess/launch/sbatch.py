"""What sbatch is given: its options, and the start of each batch script.

``launcher.sbatch`` comes first, then the other launcher settings, then SBATCH_ variables.
"""

import math
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from preprocess.engine.settings import LauncherSettings
from preprocess.errors import SettingsError
from preprocess.launch.sharded import OUT_OF_TIME

_GPU_OPTIONS = ("gpus", "gpus_per_node", "gpus_per_socket", "gpus_per_task")
_MEMORY_VARIABLES = ("SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU")
# The variables that would override or contradict an option, where they are not simply named after it.
_RIVAL_VARIABLES = {
    "time": ("SBATCH_TIMELIMIT",),
    "requeue": ("SBATCH_NO_REQUEUE",),
    "no_requeue": ("SBATCH_REQUEUE",),
    "cpus_per_task": ("SBATCH_CPUS_PER_GPU",),
    "mem": _MEMORY_VARIABLES,
    "mem_per_cpu": _MEMORY_VARIABLES,
    "mem_per_gpu": _MEMORY_VARIABLES,
}
# The launcher lays out the array, names the logs and does the waiting.
_LAUNCHERS_OWN = ("SBATCH_ARRAY_INX", "SBATCH_OUTPUT", "SBATCH_ERROR", "SBATCH_OPEN_MODE", "SBATCH_WAIT")
_TO_REACH_SLURM = ("SLURM_CONF", "SLURM_JWT", "SLURM_CLUSTERS")
# Slurm looks at time limits every 30 s, so the signal comes 10 to 40 s before the limit, and about 30 s or more before
# the kill. That suits every limit down to the shortest, one minute. B sends it to the batch shell alone.
SIGNAL, LEAD_SECONDS = "B:USR2", 10

# This requeues the job at its time limit and on preemption. The batch shell does that, and not submitit's handler in
# the task. A signal for the task also kills its workers, is lost while the setup lines run, and waits while Python is
# in native code. Nothing needs saving, since the journal holds what is done.
# A shell runs its traps only between commands or in wait, so the script runs itself again in the background.
_SCRIPT = """\
if [ -z "${PREPROCESS_WATCHED:-}" ]; then
    # One task of an array has the id of the whole array, so that id alone would requeue all the tasks.
    job=$SLURM_JOB_ID
    if [ -n "${SLURM_ARRAY_JOB_ID:-}" ]; then job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID; fi
    requeued=

    is_preempted() { scontrol show job "$job" | grep -q 'PreemptTime=[0-9]'; }
    requeue() {
        trap '' TERM
        for _ in 1 2 3; do # a busy controller times out now and then
            if scontrol requeue "$job"; then requeued=1; return 0; fi
            sleep 1
        done
        return 1
    }
    on_warning() {
        if is_preempted; then requeue; return; fi
        echo >>"$record.timeouts"
        if [ "$(wc -l <"$record.timeouts")" -le "$max_requeues" ] && requeue; then
            echo "Job $job is near its time limit, and was requeued." >&2
        else
            touch "$record$out_of_time"
        fi
    }
    trap on_warning USR2
    trap : TERM

    PREPROCESS_WATCHED=1 bash "$0" &
    work=$!
    while true; do # a trap ends the wait early
        wait "$work"
        status=$?
        kill -0 "$work" 2>/dev/null || break
    done
    # Some partitions cancel what they preempt. On the others Slurm has requeued the job, and asking again is harmless.
    trap '' TERM
    if [ "$status" != 0 ] && [ -z "$requeued" ] && is_preempted; then requeue; fi
    exit "$status"
fi
unset PREPROCESS_WATCHED record max_requeues out_of_time
"""


@dataclass(frozen=True, kw_only=True)
class SlurmSettings(LauncherSettings):
    partition: str | None = None
    account: str | None = None
    time: str = "4:00:00"
    cpus: int = 8
    memory_gb: float | None = None
    max_parallel: int | None = None
    max_requeues: int = 10
    wait: bool = True
    setup: list[str] = field(default_factory=list)
    sbatch: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}|(?i:unlimited|infinite)", self.time):
            raise SettingsError(
                f"launcher.time={self.time} must be minutes[:seconds], hours:minutes:seconds, "
                "days-hours[:minutes[:seconds]] or unlimited."
            )
        if self.cpus < 1:
            raise SettingsError(f"launcher.cpus={self.cpus} must be 1 or more.")
        for name in ("memory_gb", "max_parallel", "max_requeues"):
            if (getattr(self, name) or 0) < 0:
                raise SettingsError(f"launcher.{name}={getattr(self, name)} must not be negative.")


def shard_options(launcher: SlurmSettings, env: Mapping[str, str]) -> dict[str, Any]:
    """Options by their long names, with _ for -. True stands for an option that takes no value."""
    given = {name.replace("-", "_"): x for name, x in launcher.sbatch.items() if x is not None and x is not False}
    options: dict[str, Any] = {
        "job_name": "preprocess",
        "time": launcher.time,
        "kill_on_invalid_dep": "yes",  # or the launcher would wait for ever on a job that cannot start
    }
    if launcher.partition:
        options["partition"] = launcher.partition
    if launcher.account:
        options["account"] = launcher.account
    if launcher.memory_gb:
        options["mem"] = f"{math.ceil(launcher.memory_gb * 1024)}M"
    if "cpus_per_gpu" not in given:
        options["cpus_per_task"] = launcher.cpus
    if "no_requeue" not in given and launcher.sbatch.get("requeue") is not False:
        options["requeue"] = True  # some sites have it off by default
    options |= given
    # The batch script listens for one signal, so only the time is taken from the user's.
    lead_seconds = str(given.get("signal", "")).partition("@")[2] or LEAD_SECONDS
    options["signal"] = f"{SIGNAL}@{lead_seconds}"
    if launcher.gpus and not any(name in given for name in _GPU_OPTIONS):
        options["gres"] = _with_gpu(str(given.get("gres", env.get("SBATCH_GRES", ""))))
    return options


def finisher_options(shards: dict[str, Any], array_id: str) -> dict[str, Any]:
    """The request that Slurm accepted for a shard, GPU included: a site may refuse or never start any other, and the
    memory may be given for each CPU or GPU. The array has already waited for any dependency of the user's."""
    options = {name: value for name, value in shards.items() if name != "array"}
    return options | {"dependency": f"afterany:{array_id}"}


def variables_to_keep(options: Mapping[str, Any], env: Mapping[str, str]) -> dict[str, str]:
    """Those of Slurm's variables that sbatch should see. It would put a variable before a line of the script."""
    hidden = set(_LAUNCHERS_OWN)
    for name in options:
        hidden.add(f"SBATCH_{name.upper()}")
        hidden.update(_RIVAL_VARIABLES.get(name, ()))
    return {name: x for name, x in env.items() if name.startswith(("SBATCH_", *_TO_REACH_SLURM)) and name not in hidden}


def _with_gpu(gres: str) -> str:
    resources = [x for x in gres.split(",") if x]
    if not any(x.partition(":")[0] in ("gpu", "gres/gpu") for x in resources):
        resources.append("gpu:1")
    return ",".join(resources)


def requeue_lines(folder: Path, max_requeues: int, name: str | None = None) -> list[str]:
    """The job's records go into ``folder`` under ``name``, or else under its number in the array."""
    stem = shlex.quote(name) if name else "${SLURM_ARRAY_TASK_ID:-0}"
    return [
        f"record={shlex.quote(str(folder))}/{stem}",
        f"max_requeues={max_requeues}",
        f"out_of_time={OUT_OF_TIME}",
        *_SCRIPT.splitlines(),
    ]
