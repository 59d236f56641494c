import json

import pytest

from preprocess.launch.sharded import gather

pytestmark = pytest.mark.quick


def test_failed_shards_are_named_with_only_the_logs_that_exist(tmp_path):
    counts = {"done": 5, "reused": 1, "rejected": 0, "hours_done": 0.1, "stage_seconds": {}}
    (tmp_path / "0.json").write_text(json.dumps({"summary": counts}))
    logs = [tmp_path / f"{name}.err" for name in ("0", "1", "2", "finish")]
    logs[1].touch()
    summary = gather(tmp_path, tmp_path, logs)
    assert (summary.done, summary.finished) == (5, False)
    assert "2 of 3 shards failed" in summary.problem
    assert "leave out the failed shards" in summary.details[0]
    assert summary.details[1].endswith(f"Log: {logs[1]}")
    assert "Shard 2 failed: it never started" in summary.details[2]


def test_a_finishing_job_that_ran_out_of_time_is_named_with_the_remedy(tmp_path):
    counts = {"done": 5, "reused": 0, "rejected": 0, "hours_done": 0.1, "stage_seconds": {}}
    (tmp_path / "0.json").write_text(json.dumps({"summary": counts}))
    (tmp_path / "finish.out_of_time").touch()
    summary = gather(tmp_path, tmp_path, [tmp_path / "0.err", tmp_path / "finish.err"])
    assert "is unfinished" in summary.problem
    assert summary.details == [
        "The finishing job failed: it ran out of time and was not requeued again. Raise launcher.time. "
        f"Log: {tmp_path}/finish.err"
    ]


def test_what_the_shard_that_wrote_the_manifest_told_reaches_the_user(tmp_path):
    counts = {"done": 5, "reused": 0, "rejected": 0, "hours_done": 0.1, "stage_seconds": {}, "cautions": ["An offset."]}
    (tmp_path / "0.json").write_text(json.dumps({"summary": counts | {"left": {"deleted or moved": 2}}}))
    (tmp_path / "finish.json").write_text(json.dumps({"summary": counts | {"left": {}}}))
    summary = gather(tmp_path, tmp_path, [tmp_path / "0.err", tmp_path / "finish.err"])
    assert (summary.left, summary.cautions) == ({"deleted or moved": 2}, ["An offset."])
