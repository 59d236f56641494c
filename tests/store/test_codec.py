import io

import numpy as np
import pytest

from preprocess.store.format import codec
from preprocess.store.format.output import Placement

pytestmark = pytest.mark.quick


def saved(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()


@pytest.mark.parametrize("dtype", ["bool", "int64", "uint8", "float16", "float32", ">f4", "complex64"])
@pytest.mark.parametrize("shape", [(), (0,), (7,), (3, 5), (2, 0, 3), (2, 3, 4)])
def test_npy_files_read_as_numpy_reads_them(dtype, shape):
    array = np.random.default_rng(0).uniform(0, 9, shape).astype(dtype)
    for data in (saved(array), saved(array.T), saved(array, version=(2, 0))):
        read = codec.decode(data, Placement("{}.npy", "npy", dtype), dtype)
        np.testing.assert_array_equal(read, np.load(io.BytesIO(data)), strict=True)
        assert read.flags.writeable


@pytest.mark.parametrize("data", [saved(np.ones(8))[:-8], saved(np.ones(8))[:-3], saved(np.array([{}]))])
def test_a_cut_file_or_a_pickle_is_refused(data):
    with pytest.raises(ValueError, match=r"size|pickle"):
        codec.decode(data, Placement("{}.npy", "npy", "float64"), "float64")
