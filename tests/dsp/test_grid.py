import itertools

import numpy as np
import pytest

from preprocess.dsp.grid import Grid

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("mode", ["reflect", "constant"])
def test_padding_equals_numpys_at_every_length(mode):
    for center, hop, frame, length in itertools.product([True, False], [2, 4, 5], [5, 8, 16], range(5, 30)):
        grid, samples = Grid(8000, hop, center), np.arange(1, length + 1, dtype=np.float32)
        padded = grid.pad(samples, frame, reflect=mode == "reflect")
        expected = np.pad(samples, (grid.margin(frame), frame), mode)[: (grid.frames(length) - 1) * hop + frame]
        np.testing.assert_array_equal(padded, expected, strict=True)
