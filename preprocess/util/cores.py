"""This process's share of the machine's cores."""

import os
from collections.abc import Mapping

import psutil

from preprocess.errors import SettingsError


def number_in(env: Mapping[str, str], name: str, default: int = 0) -> int:
    try:
        return int(env.get(name) or default)
    except ValueError:
        raise SettingsError(f"The variable {name}={env[name]} must be a whole number. Correct or unset it.") from None


def usable_cpus(env: Mapping[str, str] = os.environ) -> int:
    """Within CPU affinity, container limits and Slurm's grant, and shared among torchrun's local ranks."""
    import joblib

    cpus = int(joblib.cpu_count())
    cpus = min(cpus, number_in(env, "SLURM_CPUS_PER_TASK") or cpus)
    return max(cpus // (number_in(env, "LOCAL_WORLD_SIZE") or 1), 1)


def cores_for_models(env: Mapping[str, str] = os.environ) -> int:
    """A user's OMP_NUM_THREADS is an upper limit. Of a list, as in 4,2, the first number is for the outermost level."""
    given = env.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if not given.isdecimal() or int(given) == 0 or (given == "1" and _is_set_by_torchrun(env)):
        return usable_cpus(env)
    return min(usable_cpus(env), int(given))


def _is_set_by_torchrun(env: Mapping[str, str]) -> bool:
    """It sets OMP_NUM_THREADS=1 for its ranks if it was itself started without, lest each take all the cores."""
    try:
        return "TORCHELASTIC_RUN_ID" in env and "OMP_NUM_THREADS" not in psutil.Process(os.getppid()).environ()
    except psutil.Error:
        return False
