"""Searching an index for many queries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bitstream import Header
from cdva.archive.index import Index
from cdva.jobs.extraction import Describe, decode_named
from cdva.jobs.runner import Runner
from cdva.matching.footage import Footage
from cdva.matching.narrowing import query_footage
from cdva.results import Hit, Interval

BATCH = 32  # queries in hand at once


@dataclass(frozen=True)
class Answer:
    """What one query found, or why it could not be asked."""

    position: int
    hits: list[Hit]
    partial: bool = False
    blank: bool = False
    error: Exception | None = None
    query: tuple[Footage, bytes] | None = None  # as it was searched for, and its fingerprint


@dataclass(frozen=True)
class _Prepare:
    describe: Describe
    during: Interval | None

    def __call__(self, path: Path) -> tuple[Footage, Header]:
        descriptor = decode_named(self.describe(path), path)
        return query_footage(descriptor, self.describe.model, self.during, self.describe.region), descriptor.header


def search_files(
    index: Index, paths: Sequence[Path], describe: Describe, top: int, runner: Runner, during: Interval | None = None
) -> Iterator[Answer]:
    """An answer for each path, in their order. `describe` must have the index's model."""
    for first in range(0, len(paths), BATCH):
        outcomes = sorted(
            runner.run(_Prepare(describe, during), paths[first : first + BATCH]), key=lambda o: o.position
        )
        queries = [outcome.result()[0] for outcome in outcomes if not outcome.error]
        found = iter(index.search_all(queries, top, describe.settings.matching, runner))
        for position, outcome in enumerate(outcomes, first):
            if outcome.error:
                yield Answer(position, [], error=outcome.error)
            else:
                footage, header = outcome.result()
                yield Answer(
                    position, next(found), header.partial, not len(footage.features), None, (footage, header.source)
                )
