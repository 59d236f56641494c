"""A result is stored in its output's type only if that keeps its values."""

from dataclasses import dataclass

import numpy as np
import pytest

from preprocess.stages import ClipStage, Output
from tests.support import load, rejects, run, write

pytestmark = pytest.mark.quick


@dataclass(frozen=True)
class Second(ClipStage):
    """Gives 1, and for the clip "second" its ``value``."""

    value: str
    dtype: str

    @property
    def outputs(self):
        return (Output("value", ("channels",), self.dtype),)

    def compute(self, clip):
        given = np.array([self.value]).astype(complex if "j" in self.value else float if "." in self.value else int)
        return {"value": given if clip.id == "second" else np.ones(1)}


def run_with(tmp_path, value, dtype):
    for name in ("first", "second"):
        write(tmp_path / f"in/{name}.wav")
    stage = f"stages.value._target_={__name__}.Second", f"stages.value.value='{value}'", f"stages.value.dtype={dtype}"
    run(tmp_path / "in", tmp_path / "out", *stage, "max_failed=1", recipe="vocoder")
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("value", "dtype"),
    [("0.9", "int64"), ("40000", "int16"), ("-1", "uint64"), ("0.01", "bool"), ("2", "bool"), ("1+2j", "float32")],
)
def test_a_cast_that_changes_a_value_rejects_the_clip(tmp_path, value, dtype):
    found = rejects(run_with(tmp_path, value, dtype))
    assert list(found) == ["second"]
    assert f"which its dtype {dtype} cannot hold" in found["second"]["message"]


@pytest.mark.parametrize(("value", "dtype"), [("3.0", "int16"), ("0", "bool"), ("0.1", "float32")])
def test_a_cast_that_keeps_the_values_is_made(tmp_path, value, dtype):
    stored = load(run_with(tmp_path, value, dtype), "value", "second")
    np.testing.assert_array_equal(stored, np.array([float(value)], dtype), strict=True)
