"""The lists of MPEG's evaluation framework: one item a line, names relative to the list, `@other.txt` includes."""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from cdva.errors import SettingsError

DEEPEST_INCLUDE = 5
MOST_LINES = 5_000_000  # MPEG's longest list has about 180,000; this stops includes that multiply

_NAME = re.compile(r'"([^"]*)"|(\S+)')


@dataclass(frozen=True)
class Line:
    names: tuple[str, ...]  # relative to the outermost list
    where: str  # file and line, for messages


def read_list(path: Path, fields: int = 1) -> list[Line]:
    """The lines of a list and of those that it includes. Each must have at least so many names."""
    lines = _read(path, "", 0, {})
    for line in lines:
        if len(line.names) < fields:
            raise SettingsError(f"{line.where}: expected {fields} names with white space between them")
    return lines


def _read(path: Path, prefix: str, depth: int, known: dict[tuple[str, int], list[Line]]) -> list[Line]:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: not text in UTF-8; save it as that") from None
    if "\0" in text:
        raise SettingsError(f"{path}: not text in UTF-8; save it as that")
    lines: list[Line] = []
    for number, row in enumerate(text.split("\n"), 1):
        names = [
            name
            for quoted, bare in _NAME.findall(row.replace("\\", "/"))
            if (name := quoted or bare.rstrip(",").strip('"'))
        ]
        where = f"{path}, line {number}"
        if not names or row.lstrip().startswith("#"):
            continue
        if not names[0].startswith("@"):
            lines.append(Line(tuple(posixpath.join(prefix, name) for name in names), where))
            continue
        included = names[0][1:] or "".join(names[1:2])
        if depth == DEEPEST_INCLUDE:
            raise SettingsError(f"{where}: lists include each other more than {DEEPEST_INCLUDE} deep")
        if not (path.parent / included).is_file():
            raise SettingsError(f"{where}: there is no list {included}")
        key = posixpath.join(prefix, included), depth
        if key not in known:
            known[key] = _read(path.parent / included, posixpath.dirname(key[0]), depth + 1, known)
        lines += known[key]
        if len(lines) > MOST_LINES:
            raise SettingsError(f"{where}: the list has more than {MOST_LINES:,} lines")
    return lines
