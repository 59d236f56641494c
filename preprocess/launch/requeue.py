"""The start of each batch script, which requeues the job at its time limit and on preemption.

The batch shell does this, and not submitit's handler in the task. A signal for the task also kills its workers, is lost
while the setup lines run, and waits while Python is in native code. Nothing needs saving, since the journal holds what
is done.
"""

import shlex
from pathlib import Path

# Slurm looks at time limits every 30 s, so the signal comes 10 to 40 s before the limit, and about 30 s or more before
# the kill. That suits every limit down to the shortest, one minute. B sends it to the batch shell alone.
SIGNAL, LEAD_SECONDS = "B:USR2", 10
OUT_OF_TIME = ".out_of_time"  # the suffix of the file that a job leaves when it is not requeued again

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


def requeue_lines(folder: Path, max_requeues: int, name: str | None = None) -> list[str]:
    """The job's records go into ``folder`` under ``name``, or else under its number in the array."""
    stem = shlex.quote(name) if name else "${SLURM_ARRAY_TASK_ID:-0}"
    return [
        f"record={shlex.quote(str(folder))}/{stem}",
        f"max_requeues={max_requeues}",
        f"out_of_time={OUT_OF_TIME}",
        *_SCRIPT.splitlines(),
    ]
