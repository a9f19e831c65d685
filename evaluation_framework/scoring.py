"""From a set and the logs of one run at one rate to its measures. Ours and other programs' are scored alike."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from evaluation_framework import measures
from evaluation_framework.bootstrap import ByQuery, interval, p_value, resampled
from evaluation_framework.lists import name_key
from evaluation_framework.logs import Logs
from evaluation_framework.measures import Values
from evaluation_framework.sets import EvaluationSet, Pair, is_picture

MEASURES = {"tpr": "TPR at 1% FPR", "jaccard": "Jaccard index", "map": "mAP", "r_precision": "r-precision"}
ABSENT = -math.inf, -1.0, -1.0  # a pair without a row loses against every score


@dataclass
class Result:
    run: str
    rate: str
    values: dict[str, float] = field(default_factory=dict)  # of the measures that the set and the logs allow
    draws: dict[str, Values] = field(default_factory=dict)
    by_kind: dict[str, dict[str, float]] = field(default_factory=dict)
    sizes: dict[str, dict[str, float]] = field(default_factory=dict)  # of queries and of references
    scores: dict[str, tuple[Values, Values, int]] = field(default_factory=dict)  # true, false, and all that is true
    missing: list[str] = field(default_factory=list)
    unannotated: list[str] = field(default_factory=list)  # videos that the Jaccard index leaves out
    facts: dict[str, Any] = field(default_factory=dict)  # what only our own runs record: times, memory and training

    @property
    def bytes_per_second(self) -> float | None:
        """The mean over queries and references."""
        sides = self.sizes.values()
        return fmean([side["mean"] for side in sides], [side["items"] for side in sides]) if sides else None

    def against(self, other: "Result") -> dict[str, dict[str, Any]]:
        """The paired test of each measure that both have."""
        return {
            name: {"difference": self.values[name] - other.values[name], "interval": interval(d), "p": p_value(d)}
            for name in self.draws.keys() & other.draws.keys()
            for d in [self.draws[name] - other.draws[name]]
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "run": self.run,
            "rate": self.rate,
            **{name: self.values.get(name) for name in MEASURES},
            "intervals": {name: interval(draws) for name, draws in self.draws.items()},
            "bytes_per_second": self.bytes_per_second,
            **self.sizes,
            "by_kind": self.by_kind,
            **self.facts,
            "missing": self.missing,
            "unannotated": self.unannotated,
        }


def score(run: str, lists: EvaluationSet, logs: Logs) -> Result:
    result = Result(run, logs.tag, facts=logs.facts())
    numbers = {key: number for number, key in enumerate(dict.fromkeys(map(name_key, lists.queries)))}
    _sizes(lists, logs, result)
    matching, others, overlaps = _pairs(lists, logs, numbers, result)
    means = {"jaccard": overlaps} | _searches(lists, logs, numbers, result)
    result.draws = resampled(len(numbers), matching, others, means)
    if len(others.values):
        means["tpr"] = matching.above(measures.threshold_of(np.sort(others.values)[::-1]))
        result.scores["pairs"] = matching.values, others.values, len(matching.values)

    def values_of(chosen: Any) -> dict[str, float]:
        values = {name: means[name].mean(chosen.astype(np.int64)) for name in MEASURES if name in means}
        return {name: value for name, value in values.items() if not math.isnan(value)}

    kinds = np.array([lists.kinds[key] for key in numbers])
    result.values = values_of(np.ones(len(kinds)))
    for kind in sorted(set(kinds.tolist())):
        result.by_kind[kind] = {"queries": int(np.sum(kinds == kind)), **values_of(kinds == kind)}
    result.missing = list(dict.fromkeys(result.missing))
    return result


def _sizes(lists: EvaluationSet, logs: Logs, result: Result) -> None:
    sides = {"queries": lists.queries, "references": lists.references}
    for side, names in sides.items():
        if (rows := logs.extracted(side.title(), second=side == "references")) is not None:
            result.missing += [name for name in names if name_key(name) not in rows]
            found = [rows[key] for key in map(name_key, names) if key in rows]
            if rates := [row.size / row.seconds for row in found]:
                counts = {"keyframes": sum(row.keyframes for row in found), "items": len(found)}
                result.sizes[side] = {"mean": fmean(rates), "largest": max(rates), **counts}
    result.missing += result.facts.pop("failed", [])


def _pairs(
    lists: EvaluationSet, logs: Logs, numbers: dict[str, int], result: Result
) -> tuple[ByQuery, ByQuery, ByQuery]:
    logged = [logs.pairs(name) for name in ("MatchingPairs", "NonMatchingPairs")]
    if logged == [None, None]:
        return ByQuery.of([]), ByQuery.of([]), ByQuery.of([])
    known = set(result.missing)

    def answers(pairs: list[Pair], rows: dict[Pair, Any] | None) -> list[tuple[str, Any]]:
        found = [(rows or {}).get((name_key(query), name_key(reference)), ABSENT) for query, reference in pairs]
        absent = (pair for pair, row in zip(pairs, found, strict=True) if row is ABSENT and known.isdisjoint(pair))
        result.missing += map(" against ".join, absent)
        return [(name_key(query), row) for (query, _), row in zip(pairs, found, strict=True)]

    true, false = answers(lists.matching, logged[0]), answers(lists.non_matching, logged[1])
    times = lists.annotations
    overlaps = [(numbers[key], measures.jaccard(row[1:], times[key].interval)) for key, row in true if key in times]
    if times:
        videos = dict.fromkeys(query for query, _ in lists.matching if not is_picture(query))
        result.unannotated = [query for query in videos if name_key(query) not in times]
    matching, others = (ByQuery.of([(numbers[key], row[0]) for key, row in side]) for side in (true, false))
    return matching, others, ByQuery.of(overlaps)


def _searches(lists: EvaluationSet, logs: Logs, numbers: dict[str, int], result: Result) -> dict[str, ByQuery]:
    if not lists.searches or (logged := logs.hits()) is None:
        return {}
    rows, scores, sought = defaultdict(list), defaultdict(list), 0
    database, answered = set(map(name_key, lists.database)), result.facts.pop("nothing_found", [])
    for query in lists.searches:
        hits, relevant, ignored = logged.get(key := name_key(query), {}), lists.relevant[key], lists.ignored.get(key)
        if not hits and query not in answered:
            result.missing.append(query)
        result.missing += [f"{name}, a true reference, in the database" for name in relevant if name not in database]
        rows["map"].append((numbers[key], measures.average_precision(list(hits), relevant, ignored)))
        rows["r_precision"].append((numbers[key], measures.r_precision(list(hits), relevant, ignored)))
        sought += len(set(relevant) - {ignored})
        for name in hits.keys() - {ignored}:
            scores[name in relevant].append(hits[name])
    result.scores["searches"] = np.array(scores[True]), np.array(scores[False]), sought
    return {name: ByQuery.of(values) for name, values in rows.items()}
