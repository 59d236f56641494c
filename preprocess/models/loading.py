"""Loading a checkpoint with transformers, and moving arrays to and from the device."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from preprocess.dsp.types import Array
from preprocess.errors import SettingsError
from preprocess.models.checkpoint import Checkpoint

_TRAINING_ONLY = ("masked_spec_embed",)
# PyTorch's switches belong to the whole process.
_SWITCHES = contextlib.ExitStack()
_SWITCH_LOCK = threading.Lock()
_switch_users = 0


def load_pretrained(checkpoint: Checkpoint, auto_class: str, device: str) -> Any:
    """Load in float32, for inference. Weights that the files lack are an error, never left random."""
    import transformers
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model, report = getattr(transformers, auto_class).from_pretrained(
            checkpoint.folder,
            dtype=torch.float32,
            use_safetensors=not checkpoint.pickled,
            local_files_only=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except Exception as error:  # anything from a torn file to a configuration of another version
        raise SettingsError(
            f"The model {checkpoint.name} cannot be loaded ({type(error).__name__}: {str(error)[:300]}). "
            f"Download it again, or check the files in {checkpoint.folder}."
        ) from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
    if missing := sorted(key for key in report["missing_keys"] if not key.endswith(_TRAINING_ONLY)):
        raise SettingsError(
            f"The model {checkpoint.name} lacks {len(missing)} of its weights, {missing[0]} among them. "
            "Use a complete checkpoint."
        )
    return model.eval().requires_grad_(False).to(device)


def load_linear(checkpoint: Checkpoint, name: str, device: str) -> list[Tensor]:
    """The weight and bias of a layer that is in the files but not in transformers' class for the model."""
    from safetensors.torch import load_file

    found: dict[str, Tensor] = {}
    for path in checkpoint.files:
        found |= torch.load(path, "cpu", weights_only=True) if checkpoint.pickled else load_file(path)
    if f"{name}.weight" not in found:
        raise SettingsError(
            f"The model {checkpoint.name} has no layer {name}. Set projection=null, or use one that has."
        )
    return [found[key].to(device, torch.float32) for key in (f"{name}.weight", f"{name}.bias") if key in found]


def standardize(waves: Tensor) -> Tensor:
    """Zero mean and unit variance over time, as wav2vec2's feature extractor gives."""
    variance, mean = torch.var_mean(waves, -1, correction=0, keepdim=True)
    return (waves - mean) / torch.sqrt(variance + 1e-7)


@contextlib.contextmanager
def inference() -> Iterator[None]:
    """No gradients, and true float32. The first thread to come sets its switches, and the last puts them back."""
    global _switch_users
    with _SWITCH_LOCK:
        if not _switch_users:
            _SWITCHES.enter_context(_true_float32())
        _switch_users += 1
    try:
        with torch.inference_mode():
            yield
    finally:
        with _SWITCH_LOCK:
            _switch_users -= 1
            if not _switch_users:
                _SWITCHES.close()


@contextlib.contextmanager
def _true_float32() -> Iterator[None]:
    """cuDNN by default, and matrix products on a caller's word, round to TF32.

    PyTorch has an older and a newer set of switches for that, and raises when an older one is read while the two
    disagree, as ``torch.backends.cudnn.flags`` does. So both sets are turned off, and both are put back.
    """
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    rnn = getattr(type(cudnn), "rnn", None) or cudnn.rnn  # in older releases, a module of that name can hide the switch
    newer = cudnn, cudnn.conv, rnn, backends.cuda.matmul, mkldnn.matmul, mkldnn.conv, mkldnn.rnn
    newer_before = [switch.fp32_precision for switch in newer]
    for switch in newer:
        switch.fp32_precision = "ieee"
    products_before = torch.get_float32_matmul_precision()
    try:
        cudnn_before = cudnn.allow_tf32
    except RuntimeError:  # it disagrees with the newer switches, which are off
        cudnn_before = True
    try:
        torch.set_float32_matmul_precision("highest")
        cudnn.allow_tf32 = False
        yield
    finally:
        torch.set_float32_matmul_precision(products_before)
        cudnn.allow_tf32 = cudnn_before
        for switch, precision in zip(newer, newer_before, strict=True):
            switch.fp32_precision = precision


def autocast(device: str, precision: str) -> contextlib.AbstractContextManager[Any]:
    if precision == "float32":
        return contextlib.nullcontext()
    return torch.autocast(torch.device(device).type, getattr(torch, precision))


def to_device(waves: Sequence[Array], device: str) -> list[Tensor]:
    """Send waveforms in one asynchronous copy from pinned memory."""
    lengths = [len(wave) for wave in waves]
    staged = torch.empty(sum(lengths), dtype=torch.float32, pin_memory=device.startswith("cuda"))
    np.concatenate(waves, out=staged.numpy())
    return list(staged.to(device, non_blocking=True).split(lengths))


def to_host(results: Sequence[dict[str, Tensor]]) -> list[dict[str, Array]]:
    """Fetch a batch's results with asynchronous copies and one wait."""
    copies = [{name: x.contiguous().to("cpu", non_blocking=x.is_cuda) for name, x in one.items()} for one in results]
    for device in {x.device for one in results for x in one.values() if x.is_cuda}:
        torch.cuda.current_stream(device).synchronize()
    return [{name: x.numpy() for name, x in one.items()} for one in copies]
