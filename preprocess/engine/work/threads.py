"""Signal stages get one BLAS thread wherever they run, since the number of threads can change the last bit."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[Any]:
    limit: AbstractContextManager[Any] = _controller().select(internal_api="openblas").limit(limits=1)
    return limit
