"""The small models that their makers ship in the libraries of the ``curate`` extra."""

import importlib.util
from functools import cache
from pathlib import Path
from typing import Any

from preprocess.util.extras import require_extra


def packaged_model(package: str, name: str) -> Path:
    """The package is not imported, since that would load PyTorch or librosa in every worker. Raises ``ValueError``."""
    require_extra("curate", package)
    spec = importlib.util.find_spec(package)
    assert spec is not None
    path = Path(next(iter(spec.submodule_search_locations or ()), ""), name)
    if not path.is_file():
        command = f"pip install --upgrade --force-reinstall {package}"
        raise ValueError(f"the model {path} is missing. Run '{command}' to get it")
    return path


@cache
def session(path: Path) -> Any:
    """A call runs on one thread, since each core has a worker."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
