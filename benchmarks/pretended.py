"""A second device for a machine without a GPU. Importing this adds it to PyTorch for the rest of the process.

Its numbers are the CPU's, but the code sees another device, and so takes its branches for a GPU. As with CUDA, an
operation that mixes the two devices raises. It has none of CUDA's kernels, pinned memory or streams.
"""

import contextlib
from collections import deque
from functools import partial

import torch
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves, tree_map

_aten = torch.ops.aten
DEVICE = "pretended:0"
MIXED = []  # every refusal, also those that the code under test has swallowed
READ = deque(maxlen=50_000)  # the tensors that the latest operations were given
_CROSSING = ("copy_", "_copy_from", "_to_copy", "to", "type_as", "_has_compatible_shallow_copy_type")
_INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")  # these take their indices from the CPU too


class _Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]


class Pretended(torch.Tensor):
    in_autocast = False  # PyTorch hides that from __torch_dispatch__

    def __new__(cls, held):
        shape = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        with torch.inference_mode(held.is_inference()):
            tensor = cls._make_wrapper_subclass(cls, held.shape, device=DEVICE, **shape)
        tensor.held = held
        return tensor

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        Pretended.in_autocast = torch.is_autocast_enabled("pretended")
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **kwargs or {})

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        with torch.autocast("cpu", torch.get_autocast_dtype("pretended"), Pretended.in_autocast):
            return _run(operation, *args, **kwargs or {})


@contextlib.contextmanager
def left_on_the_cpu(tensor):
    """Whoever holds the tensor finds an ordinary one in its place, as if moving it had been forgotten."""
    with torch.inference_mode(tensor.is_inference()):
        other = tensor.held.clone()
    _swap(tensor, other)
    try:
        yield
    finally:
        _swap(tensor, other)


def _swap(first, second):
    first.__class__, second.__class__ = second.__class__, first.__class__
    first.__dict__, second.__dict__ = second.__dict__, first.__dict__
    torch._C._swap_tensor_impl(first, second)


def _run(operation, *args, **kwargs):
    name, given = operation.overloadpacket.__name__, tree_leaves((args, kwargs))
    ours = [x for x in given if isinstance(x, Pretended)]
    READ.extend(ours)
    checked = [args[0], *args[2:]] if name in _INDEXING and isinstance(args[0], Pretended) else given
    if ours and name not in _CROSSING and any(_is_on_the_cpu(x) and x.ndim for x in checked):
        MIXED.append(f"{operation} was given tensors on the CPU and on {DEVICE}")
        raise RuntimeError(MIXED[-1])
    if name == "_copy_from":
        operation, args = _aten.copy_.default, (args[1], args[0])
    result = operation(*tree_map(_held, args), **tree_map(_held, kwargs))
    named = [x.type for x in given if isinstance(x, torch.device)]
    stays_on_the_cpu = named == ["cpu"] or (name in ("copy_", "_copy_from") and _is_on_the_cpu(args[0]))
    if stays_on_the_cpu or (name == "type_as" and _is_on_the_cpu(args[1])):
        return result
    same = {id(x.held): x for x in ours}  # what is changed in place stays the same object
    return tree_map(lambda x: _pretended(x, same), result)


def _is_on_the_cpu(value):
    return isinstance(value, torch.Tensor) and not isinstance(value, Pretended)


def _held(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return value.held if isinstance(value, Pretended) else value


def _pretended(value, same):
    if not isinstance(value, torch.Tensor):
        return value
    return same[id(value)] if id(value) in same else Pretended(value)


backend_registration._setup_privateuseone_for_python_backend("pretended", _Backend())
torch.__future__.set_overwrite_module_params_on_conversion(True)  # since a parameter cannot change its class
_FALLBACKS, _KERNELS = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
_FALLBACKS.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
_FALLBACKS.fallback(_run, "PrivateUse1")  # for what is made on the device
for _operation in _aten.empty_strided.default, _aten.empty.memory_format, _aten._copy_from.default:
    _KERNELS.impl(_operation, partial(_run, _operation), "PrivateUse1")  # literals cannot reach a fallback
