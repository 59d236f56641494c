import threading
from contextlib import closing

import numpy as np
import pytest
import torch

from preprocess.engine.work import device
from preprocess.engine.work.device_threads import DeviceThreads
from preprocess.models.encoders.content import ContentModel
from preprocess.stages import Ssl
from tests import tiny_models
from tests.own_stages import Spread, add
from tests.support import SAMPLE, load, rows, run


@pytest.fixture(autouse=True)
def cores_put_back():
    before = torch.get_num_threads()
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(("cores", "count", "cores_each"), [(1, 1, 1), (2, 2, 1), (8, 8, 1), (12, 6, 2), (64, 8, 8)])
def test_batches_share_the_cores_and_a_last_one_has_them_all(cores, count, cores_each):
    together = threading.Barrier(count, timeout=30)

    def cores_in_use(waits):
        if waits:
            together.wait()
        return torch.get_num_threads()

    with closing(DeviceThreads(cores_in_use, "cpu", cores, side_by_side=True)) as threads:
        assert [x.result() for x in [threads.submit(True, count) for _ in range(count)]] == [cores_each] * count
        assert threads.submit(False, 1).result() == cores


def threads_that_call(monkeypatch, cls, method):
    """On a machine with three cores. The first call waits a while for a second thread to come."""
    seen, second, real = set(), threading.Event(), getattr(cls, method)

    def noted(*arguments):
        seen.add(threading.get_ident())
        if len(seen) == 1:
            second.wait(2)
        second.set()
        return real(*arguments)

    monkeypatch.setattr(device, "cores_for_models", lambda: 3)
    monkeypatch.setattr(cls, method, noted)
    return seen


def test_batches_side_by_side_give_the_results_of_one_at_a_time(tmp_path, monkeypatch, tiny):
    settings = tiny, "stages.ssl.batch_seconds=1", "~stages.pitch"
    with monkeypatch.context() as patch:
        patch.setattr(Ssl, "is_thread_safe", lambda self, model: False)
        run(SAMPLE, tmp_path / "alone", *settings)
    seen = threads_that_call(monkeypatch, ContentModel, "run")
    run(SAMPLE, tmp_path / "together", *settings)
    assert len(seen) > 1 and len(rows(tmp_path / "together")) == len(rows(tmp_path / "alone")) > 3
    for row in rows(tmp_path / "alone"):
        alone, together = (load(tmp_path / name, "content", row["id"]) for name in ("alone", "together"))
        np.testing.assert_allclose(together, alone, atol=1e-5)


def test_a_users_stage_gets_one_batch_at_a_time_even_beside_ours(out, monkeypatch, tiny):
    seen = threads_that_call(monkeypatch, Spread, "compute_batch")
    run(SAMPLE, out, tiny, "stages.ssl.batch_seconds=1", "~stages.pitch", *add("spread", "Spread"))
    assert len(seen) == 1


def test_a_stock_model_gets_one_batch_at_a_time(tmp_path, out, monkeypatch):
    wavlm = tiny_models.speech_encoder(tmp_path / "wavlm", "WavLMModel")
    seen = threads_that_call(monkeypatch, ContentModel, "run")
    run(SAMPLE, out, f"stages.ssl.model={wavlm}", "stages.ssl.batch_seconds=1", "~stages.pitch")
    assert len(seen) == 1


def test_a_model_stays_within_omp_num_threads(out, monkeypatch):
    seen, real = set(), Spread.compute_batch
    monkeypatch.setattr(Spread, "compute_batch", lambda *given: seen.add(torch.get_num_threads()) or real(*given))
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    run(SAMPLE, out, "~stages.ssl", *add("spread", "Spread"))
    assert seen == {2}
