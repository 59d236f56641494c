"""The time that a download has left. The hub client draws its bars only on a terminal, and a job's log is none."""

from typing import Any

from huggingface_hub.utils.tqdm import tqdm

from preprocess.util.pace import Pace

_MEGABYTE = 1_000_000


def progress_class(model: str) -> type[tqdm]:
    """The ``tqdm_class`` for one file. The client may make two bars for it, which then share their lines."""
    pace = Pace(f"downloading {model}", "MB")
    furthest = 0

    class DownloadProgress(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("bar_format", None)  # the client's format for Xet storage leaves out the time
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            nonlocal furthest
            if not self.disable:
                super().update(n)
                return
            self.n += n or 0
            furthest = max(furthest, int(self.n))
            pace.note(furthest // _MEGABYTE, int(self.total or 0) // _MEGABYTE)

    return DownloadProgress
