"""``python -m preprocess``: arguments, sweeps and exit statuses."""

import argparse
import gc
import sys
from collections.abc import Sequence
from typing import Any

from preprocess._version import __version__
from preprocess.cli.help import help_text
from preprocess.config.overrides import Override, parse
from preprocess.errors import PreprocessError
from preprocess.util.interrupts import stop_if_interrupted


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m preprocess", "%(prog)s +recipe=NAME [key=value ...]", add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("--version", action="version", version=f"preprocess-audio {__version__}")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-c", "--cfg", choices=["job"])
    parser.add_argument("-cd", "--config-dir", action="append", default=[])
    arguments = parser.parse_intermixed_args(argv)
    try:
        if arguments.help:
            print(help_text(arguments.config_dir))
            return 0
        from preprocess.api import configure

        typed = parse(arguments.overrides, sweep=arguments.multirun)
        jobs, configs = map(list, zip(*(configure(job, arguments.config_dir) for job in typed), strict=True))
        if arguments.cfg:
            import yaml

            print("---\n".join(yaml.safe_dump(x, sort_keys=False, allow_unicode=True) for x in configs), end="")
            return 0
        options = [f"--config-dir={folder}" for folder in arguments.config_dir]
        return _sweep(jobs, configs, options) if arguments.multirun else _perform(configs[0], jobs[0], options)
    except PreprocessError as error:
        return _report(error)


def _perform(config: dict[str, Any], overrides: Sequence[Override], options: Sequence[str]) -> int:
    from preprocess.api import perform

    if not gc.isenabled():  # as __main__ has left it
        gc.freeze()
        gc.enable()
    try:
        perform(config, overrides, options)
    except PreprocessError as error:
        return _report(error)
    return 0


def _sweep(jobs: list[list[Override]], configs: list[dict[str, Any]], options: Sequence[str]) -> int:
    from preprocess.config.build import with_own_folders

    status = 0
    for number, (overrides, config) in enumerate(zip(jobs, with_own_folders(configs), strict=True)):
        swept = " ".join(str(x) for x in overrides if any(x not in other for other in jobs))
        print(f"Job {number}: {swept}", file=sys.stderr, flush=True)
        status = max(status, _perform(config, overrides, options))
    return status


def _report(error: PreprocessError) -> int:
    from preprocess.display.messages import printable

    stop_if_interrupted()  # the error is then only what a library made of Ctrl-C
    print(printable(f"error: {error}"), file=sys.stderr)
    return error.exit_status
