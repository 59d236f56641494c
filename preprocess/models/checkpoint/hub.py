"""A model's files from the Hugging Face hub, through its cache. A file is absent only if the hub has said so."""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    list_repo_files,
    try_to_load_from_cache,
)
from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError
from huggingface_hub.utils.tqdm import tqdm

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import CONFIG, PICKLED, PREPROCESSOR, PROCESSOR, SAFE, processor_section, weight_files
from preprocess.util.pace import Pace

log = logging.getLogger(__name__)
_SETTINGS = PROCESSOR, PREPROCESSOR
_PROBE_SECONDS = 5.0
_MEGABYTE = 1_000_000


def snapshot(name: str, revision: str | None, kinds: tuple[str, ...], also: Sequence[str] = ()) -> Path:
    """The folder in the cache with the model's settings, its weights of the first of ``kinds`` that it has, and any
    of the files ``also``."""
    try:
        cached = try_to_load_from_cache(name, CONFIG, revision=revision)
        if isinstance(cached, str) and _has_weights(Path(cached).parent, kinds):
            model = _Snapshot(name, Path(cached).parent)  # a cached model stays at its commit
            model.complete_settings()
        else:
            model = _Snapshot(name, Path(hf_hub_download(name, CONFIG, revision=revision)).parent)
            log.info("Downloading %s from the Hugging Face hub, which is needed only once.", name)
            model.fetch_any_of(_SETTINGS)  # before the weights, so that a download that broke off never looks whole
            model.fetch_weights(kinds)
        model.fetch_any_of(also)
    except SettingsError:
        raise
    except Exception as error:  # the hub client raises its own, its HTTP library's and the standard errors
        raise SettingsError(
            f"The model {name} is not a folder here and could not be fetched from the Hugging Face hub "
            f"({_cause(error)}). Check its name and the network. Or fetch it on another machine with "
            f"'hf download {name} --local-dir FOLDER', and give that folder as the stage's model."
        ) from None
    return model.folder


def one_file(name: str, file: str, revision: str | None, setting: str = "model") -> Path:
    """A cached file needs no network."""
    try:
        cached = try_to_load_from_cache(name, file, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        log.info("Downloading %s from the Hugging Face hub, which is needed only once.", name)
        return Path(hf_hub_download(name, file, revision=revision, tqdm_class=_progress_class(name)))
    except Exception as error:  # as in snapshot
        raise SettingsError(
            f"{name}/{file} is not a file here and could not be fetched from the Hugging Face hub ({_cause(error)}). "
            f"Check its name and the network. Or fetch it on another machine with 'hf download {name} {file} "
            f"--local-dir FOLDER', and give that file as the stage's {setting}."
        ) from None


def onnx_file(name: str, revision: str | None) -> Path | None:
    """For "owner/model/file.onnx", or for a model whose only weights are one such file. Else None."""
    if name.endswith(".onnx") and name.count("/") > 1:
        owner, model, file = name.split("/", 2)
        return one_file(f"{owner}/{model}", file, revision)
    files = _cached_files(name, revision)
    if not any(x.endswith(".onnx") or x in SAFE + PICKLED for x in files):
        with contextlib.suppress(Exception):  # snapshot meets the same fault, and words it
            files = list_repo_files(name, revision=revision)
    found = sorted(x for x in files if x.endswith(".onnx"))
    if not found or any(x in SAFE + PICKLED for x in files):
        return None
    if len(found) > 1:
        raise SettingsError(f"{name} holds several models. Give one of them, such as {name}/{found[0]}.")
    return one_file(name, found[0], revision)


def _cached_files(name: str, revision: str | None) -> list[str]:
    """By the cache's documented layout, since the client can only be asked for a file whose name is known."""
    model, revision = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}"), revision or "main"
    reference = model / "refs" / revision
    folder = model / "snapshots" / (reference.read_text().strip() if reference.is_file() else revision)
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*")]


class _Snapshot:
    """The files of one commit."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder, self.commit = name, folder, folder.name

    def fetch_any_of(self, files: Sequence[str]) -> None:
        for file in files:
            if not self._is_known(file) and not self._fetch(file):
                self._note_absence(file)

    def complete_settings(self) -> None:
        """Other programs, and other versions of this one, fill the cache without asking for both files of settings.
        With one of them the model still works while the hub is out of reach."""
        if self._is_known(PROCESSOR) and self._is_known(PREPROCESSOR):
            return
        has_section = processor_section(self.folder) is not None
        if not (has_section or self._is_known(PREPROCESSOR)) or self._hub_answers():
            self.fetch_any_of(_SETTINGS)
        elif not has_section:
            log.warning(
                "The Hugging Face hub cannot be asked whether %s has a %s, which would set its sample rate. %s Run "
                "once with the network to be sure, or give the folder %s as the model.",
                self.name,
                PROCESSOR,
                f"Its {PREPROCESSOR} is used." if (self.folder / PREPROCESSOR).exists() else "The defaults are used.",
                self.folder,
            )

    def fetch_weights(self, kinds: tuple[str, ...]) -> None:
        if not any(self._fetch(kind) for kind in kinds):
            cause = f"it has no weights named {' or '.join(kinds)}"
            if PICKLED[0] not in kinds:
                cause += "; if it has only pickled ones and you trust it, set allow_pickle=true"
            raise FileNotFoundError(cause)
        for path in weight_files(self.folder, kinds):
            file = path.relative_to(self.folder).as_posix()
            if not self._fetch(file):
                raise FileNotFoundError(f"its index of weights lists {file}, which it does not have")

    def _is_known(self, file: str) -> bool:
        """Whether the cache holds the file, or the hub's word that there is none."""
        return try_to_load_from_cache(self.name, file, revision=self.commit) is not None

    def _fetch(self, file: str) -> bool:
        """Download the file, and return whether the commit has it."""
        try:
            hf_hub_download(self.name, file, revision=self.commit, tqdm_class=_progress_class(self.name))
        except RemoteEntryNotFoundError:
            return False
        except Exception as error:
            # The client reports a mirror's bare 404 as it does a broken connection. That answer counts only from a
            # server that does have the commit.
            response = getattr(error.__cause__, "response", None)
            not_found = isinstance(error, LocalEntryNotFoundError) and getattr(response, "status_code", None) == 404
            if not_found and self._hub_answers():
                return False
            raise OSError(f"{file}: {_cause(error)}") from None
        return True

    def _hub_answers(self) -> bool:
        """One short try, where a download would try again for long."""
        try:
            url = hf_hub_url(self.name, CONFIG, revision=self.commit)
            return get_hf_file_metadata(url, timeout=_PROBE_SECONDS).commit_hash is not None
        except Exception:  # as in snapshot
            return False

    def _note_absence(self, file: str) -> None:
        """In the cache's own way. The client does this for the hub's answer, but not for a mirror's bare 404."""
        marker = self.folder.parent.parent / ".no_exist" / self.commit / file
        with contextlib.suppress(OSError):  # a shared cache may be read-only
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def _has_weights(folder: Path, kinds: tuple[str, ...]) -> bool:
    weights = weight_files(folder, kinds)
    return bool(weights) and all(path.exists() for path in weights)


def _cause(error: BaseException) -> str:
    """The client wraps the refusal or the broken connection in an error that tells neither."""
    if isinstance(error, LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _progress_class(model: str) -> type[tqdm]:
    """The ``tqdm_class`` for one file, which logs the time left where the client draws no bar, as in a job's log.
    The client may make two bars for it, which then share their lines."""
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
