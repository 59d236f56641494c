import os
import shutil

import numpy as np
import pytest

from preprocess import PreprocessError
from tests.support import NO_SSL, cli, content, edit_in_place, load, rewritten, run, stamps, tones

pytestmark = pytest.mark.quick


def flip(path, at):
    """Bit rot changes neither size nor time."""
    status = path.stat()
    edit_in_place(path, at)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("layout", ["native", "packed"])
@pytest.mark.slow
def test_one_flipped_byte_is_found_and_mended(tmp_path, layout):
    run(corpus := tones(tmp_path / "in"), out := tmp_path / "out", NO_SSL, f"layout={layout}")
    whole = content(out)
    assert cli("action=verify", f"output_dir={out}").returncode == 0
    path = out / "mel/bob/1.npy" if layout == "native" else next(out.glob("packs/*.tar"))
    flip(path, path.read_bytes().index(whole[1]["bob/1"][1]["mel"]) + 999)
    for _ in range(2):
        result = cli("action=verify", f"output_dir={out}")
        assert (result.returncode, result.stdout.splitlines()[0]) == (1, "mel/bob/1.npy: its checksum differs")
    before = stamps(out)
    assert run(corpus, out, NO_SSL, f"layout={layout}").done == 1
    assert layout == "packed" or rewritten(out, before) == {"mel/bob/1.npy", "dataset.json"}
    assert content(out) == whole
    assert run(None, out, "action=verify", recipe=None).finished


@pytest.mark.parametrize("name", ["manifest.jsonl", "stats.json"])
def test_index_files_are_checked_too(tmp_path, name):
    run(corpus := tones(tmp_path / "in"), out := tmp_path / "out", NO_SSL)
    flip(out / name, 30)
    with pytest.raises(PreprocessError, match="is damaged") as caught:
        run(None, out, "action=verify", recipe=None)
    assert caught.value.exit_status == 1
    run(corpus, out, NO_SSL)
    assert run(None, out, "action=verify", recipe=None).finished


def test_without_checksums_shape_finiteness_and_alignment_still_tell(tmp_path, tiny):
    run(tones(tmp_path / "in"), out := tmp_path / "out", tiny)
    shutil.rmtree(out / ".preprocess")
    np.save(out / "pitch/ann/0.npy", load(out, "pitch", "ann/0")[1:])
    np.save(out / "mel/ann/2.npy", load(out, "mel", "ann/2")[1:])
    np.save(out / "energy/ann/2.npy", load(out, "energy", "ann/2") * np.nan)
    np.save(out / "content_durations/bob/1.npy", load(out, "content_durations", "bob/1") + 1)
    (out / "voiced/bob/3.npy").write_text("torn")
    (out / "audio/bob/5.wav").unlink()
    said = cli("action=verify", f"output_dir={out}").stdout
    assert all(
        x in said
        for x in (
            "has 25 frames, and the clip 26",
            "shape is (79,",
            "NaN",
            "does not map content",
            "3.npy: unreadable",
            "5.wav: missing",
            "6 damaged",
        )
    )
