"""``launcher=ray``: a task for each shard and one to finish, over a disk that the nodes share.

Ray's driver is a process of its own. Ray reads its variables when it is imported, and takes over signals and the
process group of whoever starts it. Its tasks also end with that process, however the command ends.
"""

import logging
import os
import secrets
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from preprocess._version import __version__
from preprocess.engine.result import Summary
from preprocess.engine.work.processes import die_with
from preprocess.errors import SettingsError
from preprocess.launch.sharded import ClusterJob, ShardLauncher, Shards
from preprocess.store.format.info import read_state
from preprocess.store.ownership.state import write_state
from preprocess.util.cores import usable_cpus
from preprocess.util.extras import require_extra
from preprocess.util.subprocesses import start_process
from preprocess.util.wording import counted

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.25
_NEWS = "driver.json"  # the driver's "error" or "warning"
_OWN_CLUSTER = "local"  # the address for which Ray starts a cluster
_MOST_CPUS = 8  # for a shard, unless launcher.cpus says otherwise
_LEAST_OBJECT_STORE = 80 << 20  # bytes; results go to the disk, and not through it


@dataclass(frozen=True, kw_only=True)
class Ray(ShardLauncher):
    address: str | None = None
    cpus: int | None = None
    retries: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cpus is not None and self.cpus < 1:
            raise SettingsError(f"launcher.cpus={self.cpus} must be 1 or more.")
        if self.retries < 0:
            raise SettingsError(f"launcher.retries={self.retries} must not be negative.")

    def require_installed(self) -> None:
        require_extra("ray", "ray", needed_by="launcher=ray")

    def run_shards(self, shards: Shards) -> Summary:
        address = self.address or _running_cluster() or _OWN_CLUSTER
        is_own = address == _OWN_CLUSTER
        variables = private_cluster(shards.folder) if is_own else {}
        task = _Task(shards.job, os.getcwd(), str(Path.home()) if is_own else None)
        driver = _Driver(self, address, task, shards.logs, shards.inputs)
        where = "a Ray cluster of this machine alone" if is_own else f"the Ray cluster at {address}"
        log.info("Running %s on %s. Logs: %s", counted(shards.count, "shard"), where, shards.folder)
        with open(shards.folder / "driver.log", "wb") as output:
            process = start_process(partial(driver, os.getpid()), output, output, **variables)
        try:
            _follow(process, shards)
        finally:
            process.terminate()
            process.wait()
        if error := read_state(shards.folder / _NEWS).get("error"):
            raise SettingsError(error)
        summary = shards.summary()
        if process.returncode:
            summary.details.append(f"Ray's driver failed. Log: {output.name}")
        return summary


def _running_cluster() -> str | None:
    """The one that ``ray.init`` would join."""
    started = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir(), "ray", "ray_current_cluster")
    return os.environ.get("RAY_ADDRESS") or (started.read_text().strip() if started.is_file() else None)


def private_cluster(home: Path) -> dict[str, str]:
    """The variables for a cluster that listens on loopback, needs a token, and reaches no other address."""
    # Even with its usage reports off, Ray asks three clouds' metadata services unless the home folder has this file.
    write_state(home / "ray_bootstrap_config.yaml", {})
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system, this is what keeps it on loopback
        "RAY_worker_niceness": "0",  # by default, any other program would starve the shards
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
    }


def _follow(driver: "subprocess.Popen[bytes]", shards: Shards) -> None:
    warning = None
    while driver.poll() is None:
        time.sleep(_POLL_SECONDS)
        shards.show_progress()
        if not warning and (warning := read_state(shards.folder / _NEWS).get("warning")):
            log.warning("%s", warning)


@dataclass(frozen=True)
class _Task:
    """Runs in one of Ray's workers. The shard gets a fresh process, whose output goes to its log."""

    job: ClusterJob
    working_folder: str  # in which the command was given
    home: str | None  # the user's, where the cluster has been given another

    def run(self, index: int | None, log_file: Path, cpus: int, gpus: int) -> None:
        variables = {"LOKY_MAX_CPU_COUNT": str(cpus)}
        if not gpus:
            variables["CUDA_VISIBLE_DEVICES"] = ""
        if self.home:
            variables |= {"HOME": self.home, "USERPROFILE": self.home}
        with open(log_file, "ab") as output:
            status = start_process(partial(self._shard, index, os.getpid()), output, output, **variables).wait()
        if not self.job.outcome_of(index).exists():  # an error that it could state would only come again
            raise ChildProcessError(f"its process ended with status {status}")

    def _shard(self, index: int | None, parent: int) -> None:
        die_with(parent)
        if os.path.isdir(self.working_folder):
            os.chdir(self.working_folder)
        self.job(index)


@dataclass(frozen=True)
class _Driver:
    launcher: Ray
    address: str
    task: _Task
    logs: list[Path]
    inputs: list[str]

    def __call__(self, parent: int) -> None:
        die_with(parent)
        try:
            self._connect()
            self._run(self._cpus_for_a_shard())
        except SettingsError as error:
            write_state(self.task.job.folder / _NEWS, {"error": str(error)})

    def _connect(self) -> None:
        import ray

        options: dict[str, Any] = {}
        if self.address == _OWN_CLUSTER:
            options = {
                "num_cpus": usable_cpus(),
                "object_store_memory": _LEAST_OBJECT_STORE,
                "include_dashboard": False,
            }
        try:
            ray.init(self.address, **options)
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise SettingsError(
                f"The Ray cluster at {self.address} cannot be used: {str(error).strip().rstrip('.')}. Correct "
                "launcher.address, or set it to local for a cluster of this machine alone."
            ) from None

    def _cpus_for_a_shard(self) -> int:
        """Once each node that could take a shard has been checked."""
        import ray

        wanted, gpus = self.launcher.cpus or 1, self.launcher.gpus
        nodes = [x for x in ray.nodes() if x["Alive"] and x["Resources"].get("CPU", 0) >= wanted]
        nodes = [x for x in nodes if x["Resources"].get("GPU", 0) >= gpus]
        if not nodes:
            lack = f"No node of the Ray cluster has launcher.cpus={wanted} and launcher.gpus={gpus}"
            if self.address == _OWN_CLUSTER:
                raise SettingsError(f"{lack}. Lower them.")
            write_state(self.task.job.folder / _NEWS, {"warning": f"{lack}, so the shards wait for one to join."})
        self._require_shared_disk(nodes)
        shares = [x["Resources"]["CPU"] // (x["Resources"]["GPU"] if gpus else 1) for x in nodes]
        smallest = int(min([_MOST_CPUS, *shares]))
        return self.launcher.cpus or (max(smallest, 1) if nodes else 1)

    def _require_shared_disk(self, nodes: list[dict[str, Any]]) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        paths = [str(self.task.job.folder), *self.inputs]  # the first has just been made, so no copy has it
        look = ray.remote(num_cpus=0)(_what_a_node_lacks)
        on_each = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes]
        answers = [look.options(scheduling_strategy=place).remote(paths, __version__) for place in on_each]
        for node, answer in zip(nodes, answers, strict=True):
            try:
                lack = ray.get(answer)
            except ray.exceptions.RayError as error:
                lack = f"cannot run preprocess ({str(error).strip().splitlines()[-1]}). Install it on every node"
            if lack:
                raise SettingsError(f"The Ray node {node['NodeManagerHostname']} {lack}.")

    def _run(self, cpus: int) -> None:
        import ray

        gpus, retries = self.launcher.gpus, self.launcher.retries
        run = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=retries, retry_exceptions=True)(_Task.run)
        *logs, last_log = self.logs
        shards = [run.remote(self.task, index, path, cpus, gpus) for index, path in enumerate(logs)]
        ray.wait(shards, num_returns=len(shards))
        ray.wait([run.remote(self.task, None, last_log, cpus, gpus)])


def _what_a_node_lacks(paths: list[str], version: str) -> str:
    if version != __version__:
        return f"has version {__version__} of preprocess, and this machine has {version}. Install the same on both"
    if unseen := next((path for path in paths if not os.path.exists(path)), None):
        return f"does not see {unseen}. Put the corpus and output_dir on a disk that every node has at the same path"
    return ""


LAUNCHER = Ray
