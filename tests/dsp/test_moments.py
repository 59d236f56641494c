import numpy as np
import pytest

from preprocess.dsp import moments

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("held", [1 << 21, 1000])
@pytest.mark.parametrize("centre", [200.0, -5.0])
def test_figures_equal_numpy(monkeypatch, held, centre):
    monkeypatch.setattr(moments, "_EXACT", held)
    values = np.random.default_rng(1).normal(centre, 2, 20_000).astype(np.float32)
    running = moments.Moments()
    for part in np.array_split(values, 77):
        running.add(part)
    result, exact = running.result(), values.astype(np.float64)
    assert result.pop("median") == pytest.approx(np.median(exact), rel=2e-4 if held == 1000 else 1e-12)
    expected = {"mean": exact.mean(), "std": exact.std(), "min": exact.min(), "max": exact.max(), "count": 20_000}
    assert result == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("sizes", [(300, 0, 400), (600, 700), (5000, 300, 2500), (300, 5000)])
def test_the_merged_figures_of_speakers_equal_numpy_over_all(monkeypatch, sizes):
    monkeypatch.setattr(moments, "_EXACT", 1000)
    generator, overall = np.random.default_rng(2), moments.Moments()
    speakers = [generator.normal(3 * n - 4, 2, size).astype(np.float32) for n, size in enumerate(sizes)]
    for values in speakers:
        own = moments.Moments()
        for part in np.array_split(values, 7):
            own.add(part)
        overall.merge(own)
        own.result()
    result, exact = overall.result(), np.concatenate(speakers).astype(np.float64)
    assert result.pop("median") == pytest.approx(np.median(exact), rel=2e-4 if len(exact) > 1000 else 1e-12)
    expected = {"mean": exact.mean(), "std": exact.std(), "min": exact.min(), "max": exact.max(), "count": len(exact)}
    assert result == pytest.approx(expected, rel=1e-10)


def test_no_values_give_no_figures():
    running = moments.Moments()
    running.add(np.empty(0))
    assert running.result() is None
