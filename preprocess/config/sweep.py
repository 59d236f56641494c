"""The folders of a sweep's jobs."""

import os
from typing import Any

from preprocess.config.build import build_settings
from preprocess.engine.settings import output_root
from preprocess.store.provenance.lineage import is_output_directory

_NOT_OF_A_RUN = ("action", "export", "prune_absent")


def with_own_folders(configs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each run gets a numbered directory, and each export a numbered folder, unless the settings tell them apart.

    Jobs that differ only in what they do with a directory share it.
    """
    settings = [build_settings(config) for config in configs]  # every job is checked before the first
    runs = [{key: value for key, value in config.items() if key not in _NOT_OF_A_RUN} for config in configs]
    distinct = [run for number, run in enumerate(runs) if run not in runs[:number]]
    folders = [str(x.output_dir) for x in settings]
    only_reads = all(x.action not in ("run", "plan") and is_output_directory(output_root(x)) for x in settings)
    if len(set(folders)) < len(distinct) or (configs[0]["output_dir"] is None and not only_reads):
        folders = [os.path.join(folder, str(distinct.index(run))) for folder, run in zip(folders, runs, strict=True)]
    configs = [config | {"output_dir": folder} for config, folder in zip(configs, folders, strict=True)]

    paths = [x.export.path for x in settings]
    for number, (config, path) in enumerate(zip(configs, paths, strict=True)):
        if path and paths.count(path) > 1:
            config["export"] = config["export"] | {"path": f"{path.rstrip('/')}/{number}"}
    return configs
