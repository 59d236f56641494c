"""The report reads a container a few times, however many clips it has and in whatever order they are compared."""

import io
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
import soundfile
from pyarrow import parquet

from preprocess import load_audio
from preprocess.io.cell import Stretch
from preprocess.io.containers.zip import ZipMember
from preprocess.report.audit import audit, examine
from preprocess.store.directory import Directory
from tests.audio.packing import pack_zip
from tests.support import NO_SSL, SAMPLE, run

pytestmark = pytest.mark.quick
CLIPS, SPEAKERS = 60, 20


def wav(samples):
    soundfile.write(file := io.BytesIO(), samples, 16000, format="WAV")
    return file.getvalue()


def save(folder, kind):
    """Noisy copies of two sounds, so that all are compared. The speakers take turns."""
    speech, random = load_audio(SAMPLE / "cards/001.flac", sample_rate=16000), np.random.default_rng(0)
    parts = [speech[2000 + 4000 * (n % 2) :][: 8000 + random.integers(50)] for n in range(CLIPS)]
    parts = [x + random.normal(0, 1e-4, len(x)) for x in parts]
    speakers = [f"s{n % SPEAKERS}" for n in range(CLIPS)]
    table, path = pa.table({"audio": list(map(wav, parts)), "speaker": speakers}), folder / f"a.{kind}"
    if kind == "parquet":
        parquet.write_table(table, path)
    elif kind == "arrow":
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=2)
    else:
        pack_zip(path, {"a.wav": wav(np.concatenate([x[:8000] for x in parts]))})
        lines = [f"a.zip::a.wav,{n / 2},0.5,{speaker}\n" for n, speaker in enumerate(speakers)]
        (path := folder / "a.csv").write_text("path,offset,duration,speaker\n" + "".join(lines))
    return path


@pytest.mark.parametrize("kind", ["parquet", "arrow", "zip"])
def test_each_check_reads_a_container_once(tmp_path, out, monkeypatch, kind):
    monkeypatch.setattr("preprocess.io.containers.parquet._BATCH_ROWS", 2)
    run(save(tmp_path, kind), out, NO_SSL, "stages.audio.write=false", "stages.pitch.gate=false")
    starts = Counter()

    def counting(original):
        def counted(*arguments):
            starts[kind] += 1
            return original(*arguments)

        return counted

    monkeypatch.setattr(Stretch, "__init__", counting(Stretch.__init__))
    monkeypatch.setattr(ZipMember, "open_entry", counting(ZipMember.open_entry))
    data = Directory(out)
    results = {x.check: x for x in audit(data, examine(data))}
    assert len(results["duplicate"].findings) == CLIPS
    assert results["pitch_range"].not_checked is results["false_voicing"].not_checked is None
    assert 1 <= starts[kind] <= 3
