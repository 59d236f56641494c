"""launcher=ray on real clusters, which listen on loopback with their dashboards and usage reports off."""

import importlib.util
import ipaddress
import signal
import subprocess
import sys
import tempfile

import psutil
import pytest

from preprocess import PreprocessError
from preprocess.launch.ray import private_cluster
from tests.engine.work.test_faults import until
from tests.launch.test_gpus import held, is_at_work, waiting_worker
from tests.support import NO_SSL, REPO, command, content, environment, need, run, tones

pytestmark = pytest.mark.xdist_group("ray")
SETTINGS = NO_SSL, "~stages.pitch"


def ray_folder():
    """Short enough for the names of Ray's sockets. No cluster that runs is known there."""
    need(importlib.util.find_spec("ray") and sys.platform == "linux", "Ray, on Linux")
    return tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)


@pytest.fixture(autouse=True)
def no_cluster_runs(monkeypatch):
    with ray_folder() as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        monkeypatch.delenv("RAY_ADDRESS", raising=False)
        yield


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The variables with which a command finds and reaches it."""
    home = tmp_path_factory.mktemp("ray") / ".preprocess"
    home.mkdir()
    script = sys.executable, REPO / "tests/launch/ray_cluster.py"
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ray_folder() as folder:
        variables = private_cluster(home) | {"RAY_TMPDIR": folder}
        with subprocess.Popen(script, env=environment(**variables), **options) as process:
            assert any(line.startswith("127.0.0.1:") for line in process.stdout)
            yield {name: value for name, value in variables.items() if name.startswith("RAY_")}


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*settings, corpus="in", out="out", **variables):
        arguments = command("+recipe=tts", f"corpus.path={corpus}", f"output_dir={out}", *SETTINGS, *settings)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "cwd": tmp_path}
        on_ray = [*arguments, "launcher=ray", "shard.count=2"]
        started.append(subprocess.Popen(on_ray, env=environment(**variables), **options))
        return started[-1]

    tones(tmp_path / "in", 10)
    yield start
    for process in started:
        process.kill()


def ended(process):
    said = process.communicate(timeout=300)[0]
    return process.returncode, said


@pytest.mark.parametrize("private", ["corpus", "out"])
@pytest.mark.long
def test_a_disk_that_the_nodes_do_not_share_is_noticed_before_any_work(start, out, cluster, private):
    path = {"corpus": "/proc/self/cwd/in", "out": "/proc/self/cwd/out"}[private]  # another folder in each process
    status, said = ended(start(**{private: path}, **cluster))
    assert (status, f"does not see {path}" in said) == (2, True), said
    assert not list(out.glob("**/*.npy"))


def test_a_node_is_killed_in_mid_run_and_the_result_equals_a_local_runs(start, tmp_path, out, cluster):
    settings = held(tmp_path)
    process = start(*settings, **cluster)
    worker = waiting_worker(tmp_path)
    node = next(parent for parent in worker.parents() if parent.name() == "raylet")
    for part in (node, *node.children(recursive=True)):
        part.kill()
    (tmp_path / "flag").unlink()
    status, said = ended(process)
    assert (status, "2/2 shards" in said) == (0, True), said
    run(tmp_path / "in", tmp_path / "local", *SETTINGS, *settings)
    assert content(out) == content(tmp_path / "local")
    starts = [log.read_text().count("Found folder") for log in out.glob(".preprocess/ray/*/[01].log")]
    assert sorted(starts) == [1, 2]


@pytest.mark.long
def test_a_cluster_of_its_own_stays_on_loopback_and_ends_with_the_command(start, tmp_path, out):
    process = start(*(stage := held(tmp_path)))
    worker = waiting_worker(tmp_path)
    started = psutil.Process(process.pid).children(recursive=True)
    assert worker.environ()["HOME"] == environment()["HOME"]
    addresses = {end.ip for part in started for x in part.net_connections() for end in (x.laddr, x.raddr) if end}
    assert addresses
    assert all(ipaddress.ip_address(x.removeprefix("::ffff:")).is_loopback for x in addresses), addresses
    process.send_signal(signal.SIGKILL)
    ended(process)
    until(lambda: not any(map(is_at_work, started)))
    (tmp_path / "flag").unlink()
    status, said = ended(start(*stage))
    assert status == 0, said
    run(tmp_path / "in", tmp_path / "local", *SETTINGS, *stage)
    assert content(out) == content(tmp_path / "local")


@pytest.mark.parametrize(
    ("setting", "said"),
    [("launcher.cpus=0", "1 or more"), ("launcher.retries=-1", "negative"), ("launcher.cpus=9999", "Lower them")],
)
@pytest.mark.long
def test_what_cannot_be_had_is_refused(tmp_path, out, setting, said):
    with pytest.raises(PreprocessError, match=said):
        run(tones(tmp_path / "in"), out, *SETTINGS, "launcher=ray", setting)
