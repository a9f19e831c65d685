"""What is true of a set's queries: their times, and their references, in the text and the CSV forms of MPEG."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from cdva.errors import SettingsError
from cdva.results import Interval
from evaluation_framework.lists import Line, name_key, read_list, read_table, read_text

EMBEDDINGS = {"0": "whole", "1": "between cuts", "2": "between dissolves"}
_ANNOTATION = re.compile(r"(.+?)\s*:\s*(\d)\s*:(.*)")


@dataclass(frozen=True)
class Annotation:
    embedding: str
    interval: Interval


def read_annotations(path: Path) -> dict[str, Annotation]:
    """By `name_key`: `name:type:start:end` with four times for dissolves, or the table `id, name, type, start, end`."""
    annotations: dict[str, Annotation] = {}
    as_table = path.suffix.lower() == ".csv"
    for line in read_table(path, "id, videoID, type, start, end") if as_table else _text_rows(path):
        name, kind, *fields = line.names[as_table:]
        if kind not in EMBEDDINGS:
            raise SettingsError(f"{line.where}: the type must be 0, 1 or 2, not {kind!r}")
        if len(fields) != (wanted := 4 if kind == "2" and not as_table else 2):
            raise SettingsError(f"{line.where}: expected {wanted} times")
        times = [number_in(field, line) for field in fields]
        start, end = times[1:3] if wanted == 4 else times
        if not 0 <= start < end < math.inf:
            raise SettingsError(f"{line.where}: the interval from {start:g} to {end:g} s is empty or impossible")
        annotation = Annotation(EMBEDDINGS[kind], (start, end))
        if annotations.setdefault(name_key(name), annotation) != annotation:
            raise SettingsError(f"{line.where}: {name} has other times already")
    return annotations


def _text_rows(path: Path) -> list[Line]:
    rows = []
    for number, row in enumerate(read_text(path).split("\n"), 1):
        if (row := row.strip().rstrip(", \t").strip('"')) and not row.startswith("#"):
            if not (parts := _ANNOTATION.fullmatch(row)):
                raise SettingsError(f"{path}, line {number}: expected name:type:start:end")
            rows.append(Line((parts[1], parts[2], *parts[3].split(":")), f"{path}, line {number}"))
    return rows


def number_in(field: str, line: Line) -> float:
    try:
        if not math.isnan(number := float(field)):
            return number
    except ValueError:
        pass
    raise SettingsError(f"{line.where}: {field!r} is not a number")


def read_references(path: Path) -> dict[str, list[str]]:
    """Each query's references: lines of a query and its references, or the table `id, query, reference`."""
    as_table = path.suffix.lower() == ".csv"
    references = defaultdict[str, list[str]](list)
    for line in read_table(path, "id, queryID, matchingReferenceID") if as_table else read_list(path):
        query, *others = line.names[1:3] if as_table else line.names
        references[name_key(query)] += map(name_key, others)
    return dict(references)
