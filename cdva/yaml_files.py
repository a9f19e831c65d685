"""Reading the YAML files that users write."""

import os
from typing import Any

import yaml

from cdva.errors import SettingsError

MAX_BYTES = 1 << 20


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(key.value if isinstance(key, yaml.ScalarNode) else None)
        return super().construct_mapping(node, deep)


def read_mapping(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The `name: value` pairs of a file; none for an empty one."""
    name = os.fspath(path)
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SettingsError(f"{name}: too large for a configuration")
    try:
        content = yaml.load(data, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SettingsError(f"{name}{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise SettingsError(f"{name}: not text in UTF-8; save it as that") from None
    except (RecursionError, ValueError) as error:
        raise SettingsError(f"{name}: {error}") from None
    if not isinstance(content, dict | None):
        raise SettingsError(f"{name}: expected lines of the form 'name: value'")
    return content or {}
