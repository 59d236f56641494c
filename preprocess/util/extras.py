"""Naming a missing extra before any work is done."""

import importlib.util

from preprocess.errors import SettingsError

_NOT_IN_ALL = {"world": "which takes a C++ compiler", "ray": "with the version of Ray that the cluster has"}


def require_extra(extra: str, *libraries: str, needed_by: str = "this") -> None:
    if missing := [name for name in libraries if importlib.util.find_spec(name) is None]:
        # The message does not end with the command, or its full stop would be copied with it.
        remark = _NOT_IN_ALL.get(extra, "or with [all], which includes it")
        raise SettingsError(
            f"{needed_by} needs the {extra} extra, and {missing[0]} is not installed. "
            f"Run: pip install '{_project()}[{extra}]' ({remark})."
        )


def _project() -> str:
    """pip finds the name among what is installed, wherever that came from. A mere checkout is given as a folder."""
    from importlib import metadata

    try:
        return metadata.distribution("preprocess-audio").name
    except metadata.PackageNotFoundError:
        return "."
