"""Reading a YAML file of settings by the rules of YAML 1.2, in which ``no`` and ``4:00:00`` are text."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import YAMLError

from preprocess.errors import SettingsError


class _Constructor(SafeConstructor):
    """Only what is plainly a number becomes one. The speakers 007, 19_198 and 2024-05-01 keep their names."""

    def number_or_text(self, node: Any) -> int | float | str:
        if re.fullmatch(r"[-+]?(0|[1-9]\d*)", node.value):
            return int(node.value)
        if re.fullmatch(r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)", node.value):
            return float(node.value)
        return str(node.value)


for _tag in ("int", "float", "timestamp", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", _Constructor.number_or_text)


def read_yaml(path: Path) -> dict[str, Any]:
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _Constructor
    try:
        content = reader.load(path.read_bytes())
    except DuplicateKeyError as error:
        line, cause = error.problem_mark.line + 1, error.problem.partition(" with value")[0]
        raise SettingsError(f"{path}, line {line}: {cause}. Join the two, or delete one.") from None
    except (OSError, YAMLError, ValueError, RecursionError) as error:
        raise SettingsError(f"{path} cannot be read as YAML: {' '.join(str(error).split())}. Correct it.") from None
    if not isinstance(content, dict) or not isinstance(content.get("defaults") or [], list):
        raise SettingsError(f"{path} must hold settings, as in 'key: value', with any 'defaults' as a list.")
    return content
