"""Reading a YAML file of settings."""

import logging
import re
from pathlib import Path
from typing import Any

import yaml

from preprocess.errors import SettingsError

log = logging.getLogger(__name__)


class _Loader(yaml.SafeLoader):
    """YAML 1.2's scalars. In YAML 1.1, speaker 007 is 7, language no is false, 4:00:00 is 14400, and 1e-5 is text."""

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self.repeated: list[yaml.ScalarNode] = []

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"]
        for number, key in enumerate(keys):
            if any(key.value == earlier.value for earlier in keys[:number]):
                self.repeated.append(key)
        return node


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        loader = _Loader(path.read_bytes())
        content = loader.get_single_data()
    except (OSError, yaml.YAMLError, RecursionError) as error:
        raise SettingsError(f"{path} cannot be read as YAML: {' '.join(str(error).split())}. Correct it.") from None
    for key in loader.repeated:
        line = key.start_mark.line + 1
        log.warning("%s, line %d: %s is given again, and only the last counts. Join them.", path, line, key.value)
    if not isinstance(content, dict) or not isinstance(content.get("defaults") or [], list):
        raise SettingsError(f"{path} must hold settings, as in 'key: value', with any 'defaults' as a list.")
    return content
