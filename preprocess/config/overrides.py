"""Command-line overrides. Hydra's grammar parses values, except paths and other text, which are taken as typed."""

import itertools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from preprocess.errors import SettingsError

_TEXT_KEYS = re.compile(
    r"recipe|name|output_dir|export\.path|launcher\.time"
    r"|corpus\.(path|name|root|strip_prefix|exclude|pattern|transcripts|columns\..+|labels\..+\..+)"
    r"|stages\.[^.]+\.(model|sample|speaker_model|segmentation_model|revision|speaker_constants|column|fitted_from|lexicon|textgrids|corrections)"
)
_OVERRIDE = re.compile(r"(~|\+\+|\+|)([^=\s~+][^=]*?)(?:=(.*))?", re.DOTALL)


@dataclass(frozen=True)
class Override:
    key: str
    value: Any  # ready for OmegaConf: ``${`` is escaped where it is text
    argument: str = field(compare=False)  # that gives it on the command line
    delete: bool = False
    for_trainer: bool = False  # it was not typed, but follows from export.format

    def __str__(self) -> str:
        return f"~{self.key}" if self.delete else f"{self.key}={self.value}"


def literal(text: str) -> str:
    """``text`` in a form that OmegaConf gives back unchanged."""
    return re.sub(r"(\\*)\$\{", lambda match: match[1] * 2 + r"\${", text)


def as_text(key: str, text: str | None) -> Override:
    """A path or a name, exactly as it is given."""
    name = "+recipe" if key == "recipe" else key
    if text is None:
        return Override(key, None, f"{name}=null")
    return Override(key, literal(text), f"{name}={text}")


def parse(arguments: Sequence[str], *, sweep: bool = False) -> list[list[Override]]:
    """The overrides of each job. Without ``sweep`` there is one job."""
    if isinstance(arguments, str):
        raise SettingsError(f"overrides must be a list of strings, as in [{arguments!r}].")
    return [list(job) for job in itertools.product(*(_choices(argument, sweep) for argument in arguments))]


def _choices(argument: str, sweep: bool) -> list[Override]:
    match = _OVERRIDE.fullmatch(argument)
    if not match or (match[3] is None and match[1] != "~"):
        raise SettingsError(f"{argument!r} is not a setting. Write key=value, and quote a value that has spaces.")
    prefix, key, text = match.groups()
    if prefix == "~":
        return [Override(key, None, argument, delete=True)]
    if _TEXT_KEYS.fullmatch(key):
        if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":  # quoted for Hydra, out of habit
            return [Override(key, literal(text[1:-1].replace("\\" + text[0], text[0])), argument)]
        names_each_jobs_folder = key == "output_dir" or (key == "export.path" and "${" in text)
        if sweep and names_each_jobs_folder:  # so ${...} is a reference here
            return [Override(key, text, argument)]
        texts = text.split(",") if sweep else [text]
        return [as_text(key, None if x == "null" else x) for x in texts]
    values = _values(key, text, sweep)
    return [Override(key, x, argument if len(values) == 1 else f"{key}={json.dumps(x)}") for x in values]


def _values(key: str, text: str, sweep: bool) -> list[Any]:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.core.override_parser.types import QuotedString
    from hydra.errors import HydraException

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(name): plain(x) for name, x in value.items()}
        if isinstance(value, list):
            return [plain(x) for x in value]
        return value.text if isinstance(value, QuotedString) else value

    if re.fullmatch(r"\[[^\[\]{}'\"]*\]", text) and key.startswith(("corpus.", "keep.one_of.")):  # names, as typed
        return [[literal(x.strip()) for x in text[1:-1].split(",") if x.strip()]]
    if key.startswith("keep.one_of.") and re.fullmatch(r"(?!null$)[\w.+-]+", text):  # 007 is not 7
        return [text]
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except ValueError:  # Python's own limit on the digits of a number
        raise SettingsError(f"{key} is given a number of {len(text):,} digits. Correct it.") from None
    except HydraException:
        if text.startswith(("[", "{")):
            raise SettingsError(
                f"{key}={text} cannot be parsed. Put single quotes around each piece of text."
            ) from None
        return [literal(text)]
    if not override.is_sweep_override():
        return [plain(override.value())]
    if not sweep or not override.is_discrete_sweep():
        raise SettingsError(f"{key}={text} is several values. Add -m to sweep over them, or write a list as [a,b].")
    return [plain(value) for value in override.sweep_iterator()]
