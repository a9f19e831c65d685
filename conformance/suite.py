"""The suite as data: its folder, its manifest, and what becomes of a case."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cdva.errors import explain, is_interrupt

FOLDER = Path(__file__).parent
MANIFEST = FOLDER / "manifest.json"

Case = dict[str, Any]
Check = Callable[[Case], str]  # gives what is wrong, or nothing


@dataclass(frozen=True)
class Verdict:
    level: str
    name: str
    fault: str


def checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def check_file(case: Case) -> str:
    return "" if checksum(FOLDER / case["name"]) == case["sha256"] else "its checksum is not that of the manifest"


def run_level(level: str, check: Check) -> Iterator[Verdict]:
    for case in json.loads(MANIFEST.read_bytes())[level]:
        try:
            fault = check(case)
        except Exception as error:  # whatever the installation under test does wrong is this case's failure
            if is_interrupt(error):
                raise
            fault = explain(error)
        yield Verdict(level, case["name"], fault)


def first_difference(found: Any, expected: Any, near: Callable[[str, float, float], bool], path: str = "") -> str:
    """Where two JSON values differ. `near` judges numbers, given their path."""
    if isinstance(expected, dict) and isinstance(found, dict):
        if found.keys() != expected.keys():
            return f"{path or 'the answer'} has {', '.join(sorted(found))} in place of {', '.join(sorted(expected))}"
        parts = ((found[key], value, f"{path}.{key}".lstrip(".")) for key, value in expected.items())
    elif isinstance(expected, list) and isinstance(found, list | tuple):
        if len(found) != len(expected):
            return f"{path} has {len(found)} items in place of {len(expected)}"
        parts = ((found[place], value, f"{path}[{place}]") for place, value in enumerate(expected))
    else:
        numbers = {type(found), type(expected)} <= {int, float}
        same = near(path, found, expected) if numbers else found == expected
        return "" if same else f"{path or 'the answer'} is {found!r:.40} in place of {expected!r:.40}"
    return next(filter(None, (first_difference(ours, theirs, near, at) for ours, theirs, at in parts)), "")
