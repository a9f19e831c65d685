"""From queries to the best videos of an index: a global shortlist, then local re-ranking, both shard by shard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import methodcaller

import numpy as np
from numpy.typing import NDArray

from cdva.archive.scan import Candidates, Scan, nearest_of, pairs_by_video
from cdva.archive.snapshot import Part
from cdva.jobs.runner import Runner
from cdva.jobs.watchdog import still_working
from cdva.matcher import Matcher
from cdva.matching.evidence import Evidence
from cdva.matching.footage import Footage
from cdva.matching.pairing import likely_pairs
from cdva.matching.product import local_score
from cdva.results import Match
from cdva.settings import Matching

SHORTLIST_SECONDS = 10.0  # of a query that share one shortlist
LARGE_INDEX = 25_000  # keyframes from which a short query's shortlist grows with the index ...
MOST_GROWTH = 10.0  # ... up to this factor

_run = methodcaller("run")


def retrieve(
    parts: Sequence[Part], queries: Sequence[Footage], top: int, settings: Matching, runner: Runner
) -> list[list[tuple[int, Match]]]:
    """For each query, the best videos by their number in the shards."""
    size = sum(part.keyframes for part in parts)
    asked = [(number, query) for number, query in enumerate(queries) if len(query.keyframes) and size]
    shortlists: dict[int, Candidates] = {}
    scans = (
        Scan(part, query.keys, min(size, _per_keyframe(query, size, settings))) for _, query in asked for part in parts
    )
    for outcome in runner.run(_run, scans):
        number, found = asked[outcome.position // len(parts)][0], outcome.result()
        shortlists[number] = nearest_of(shortlists[number], found) if number in shortlists else found

    owners, jobs = [], []
    for number, query in asked:
        pairs = pairs_by_video(shortlists[number])
        for part in parts:
            ids = part.shard.videos["id"][:-1]
            if own := {place: pairs[ids[place]] for place in np.flatnonzero(np.isin(ids, list(pairs))).tolist()}:
                owners.append(number)
                jobs.append(Rerank(part, query, own, len(query.keyframes) * size, top, settings))
    hits: list[list[tuple[int, Match]]] = [[] for _ in queries]
    for number, found_hits in zip(owners, runner.map(_run, jobs), strict=True):
        hits[number] += found_hits
    return [sorted(found, key=lambda hit: (-hit[1].score, hit[0]))[:top] for found in hits]


def _per_keyframe(query: Footage, size: int, settings: Matching) -> int:
    if settings.scoring == "product":  # the paper gives every keyframe a shortlist of its own
        return settings.shortlist
    seconds = float((query.keyframes["end"] - query.keyframes["start"]).sum())
    lists = max(1, seconds / SHORTLIST_SECONDS, min(size / LARGE_INDEX, MOST_GROWTH))
    return int(np.ceil(settings.shortlist * lists / len(query.keyframes)))


@dataclass(frozen=True)
class Rerank:
    """A job: one query against its candidates in one shard."""

    part: Part
    query: Footage
    pairs: dict[int, NDArray[np.int64]]  # by the video's place in the shard
    chances: int
    top: int
    settings: Matching

    def __str__(self) -> str:
        return str(self.part)

    def run(self) -> list[tuple[int, Match]]:
        matcher, shard, ranked = Matcher(self.settings), self.part.shard, []
        by_local_score = self.settings.scoring == "product"  # D5.3, 7.4
        for place, pairs in still_working(self.pairs.items()):
            reference = shard.footage(place)
            weighed = matcher.weigh(Evidence(self.query, reference, matcher.verifier), pairs, self.chances)
            if weighed.score >= self.settings.threshold and not by_local_score:
                # The shortlist found the video; its other keyframes may hold more of the query.
                more = likely_pairs(self.query.keys, reference.keys)
                weighed = matcher.weigh(weighed.evidence, more, self.chances)
            score = local_score(weighed.evidence) if by_local_score else weighed.score
            ranked.append((score, int(shard.videos["id"][place]), weighed))
        ranked.sort(key=lambda row: (-row[0], row[1]))
        return [
            (video, replace(matcher.locate(weighed), score=score))
            for score, video, weighed in ranked[: self.top]
            if score
        ]
