"""MPEG's experiment for one method: describe everything, match the pairs, run the searches, and write the logs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from cdva.jobs.runner import Runner
from cdva.settings import TOP
from evaluation_framework import logs
from evaluation_framework.batches import Batches, Done, Job
from evaluation_framework.methods.method import Database, Method, describe_into, match_files, search_file
from evaluation_framework.sets import EvaluationSet, Pair, unique
from evaluation_framework.store import key_of

CROSS = "16K", "256K"
TIMING_RATE = "256K"
PAIRS_A_JOB = 50


@dataclass(frozen=True)
class Described:
    file: Path  # whose name is its key
    done: Done


Descriptions = dict[str, Described]  # by the item's name


@dataclass(frozen=True)
class Stages:
    """The three steps for one method at one rate, on one runner."""

    lists: EvaluationSet
    contents: dict[str, str]
    batches: Batches
    method: Method
    runner: Runner
    occasion: str = ""  # keeps results apart that are made again only to be timed

    def describe(self, names: Sequence[str]) -> Descriptions:
        method, store = self.method, self.batches.store
        keys = {n: key_of(method.describing, self.contents[n], self.occasion) for n in names if n in self.contents}
        jobs = {
            key: Job(name, describe_into, (method, self.lists.folder / name, store.place("descriptors", key)))
            for name, key in keys.items()
        }

        def is_whole(key: str, facts: dict[str, Any]) -> bool:
            return (file := store.place("descriptors", key)).is_file() and file.stat().st_size == facts["stored"]

        done = self.batches.run(f"Extracting {method}", jobs, self.runner, is_whole=is_whole)
        return {
            name: Described(store.place("descriptors", key), done[key]) for name, key in keys.items() if key in done
        }

    def match(self, pairs: Sequence[Pair], queries: Descriptions, references: Descriptions) -> dict[Pair, Done]:
        files = {(q, r): (queries[q].file, references[r].file) for q, r in pairs if q in queries and r in references}
        keys = {pair: key_of(self.method.matching, q.name, r.name, self.occasion) for pair, (q, r) in files.items()}
        jobs = {keys[p]: Job(" against ".join(p), match_files, (self.method, *files[p])) for p in sorted(files)}
        done = self.batches.run(f"Matching {self.method}", jobs, self.runner, PAIRS_A_JOB)
        return {pair: done[key] for pair, key in keys.items() if key in done}

    def search(self, names: Sequence[str], queries: Descriptions, members: Descriptions) -> dict[str, Done]:
        """For each query, rows of a reference's name, the score, and the query's interval."""
        named = defaultdict(list)
        for name, described in members.items():
            named[described.file.name].append(name)
        store, whole = self.batches.store, key_of(sorted(named))  # one database serves the queries of every rate
        database = Database(store.place("databases", whole), store.place("descriptors", ""))
        keys = {
            n: key_of(self.method.matching, queries[n].file.name, whole, self.occasion) for n in names if n in queries
        }
        if not all(map(store.get, keys.values())):
            self.method.gather(database, sorted(named), self.runner)
        jobs = {key: Job(name, search_file, (self.method, queries[name].file, database)) for name, key in keys.items()}
        done = self.batches.run(f"Searching {self.method}", jobs, self.runner)
        return {
            query: replace(done[key], value=[(n, *found) for own, *found in done[key].value for n in named[own]][:TOP])
            for query, key in keys.items()
            if key in done
        }


def run_experiment(
    lists: EvaluationSet, method_at: Callable[[str], Method], rates: Sequence[str], folder: Path, batches: Batches,
    make_runner: Callable[[bool], Runner],
) -> list[str]:  # fmt: skip
    """Write the logs of each rate into a folder, and return their tags. `make_runner(True)` must have one worker."""
    first = method_at(rates[0])
    rates, searching = rates if first.bounded else rates[:1], first.searches and bool(lists.searches)
    database_rate = {rate: (first.bounded and lists.database_rate) or rate for rate in rates}
    members = lists.database if first.searches else []
    names = unique(lists.queries, lists.references, members, lists.timed.names)
    # Each step has new workers, so that its peak memory is its own.
    with make_runner(False) as runner:
        found = batches.contents((lists.folder / name for name in names), runner)
        contents = {name: found[lists.folder / name] for name in names if lists.folder / name in found}

        def stages(rate: str, on: Runner) -> Stages:
            return Stages(lists, contents, batches, method_at(rate), on)

        logs.clear_stale(folder, key_of(method_at(CROSS[0]).describing, method_at(CROSS[0]).matching, contents, lists))
        items = {rate: stages(rate, runner).describe(unique(lists.queries, lists.references)) for rate in rates}
        databases = {rate: stages(database_rate[rate], runner).describe(members) for rate in rates}
        extras = first.extras([lists.folder / name for name in items[rates[0]]], found, batches, runner)
    sides = {rate: (rate, rate) for rate in rates} | ({"_".join(CROSS): CROSS} if set(CROSS) <= set(rates) else {})
    with make_runner(False) as runner:
        pairs = lists.matching + lists.non_matching
        matches = {tag: stages(q, runner).match(pairs, items[q], items[r]) for tag, (q, r) in sides.items()}
    with make_runner(False) as runner:
        hits = {r: stages(r, runner).search(lists.searches, items[r], databases[r]) for r in rates if searching}
    timed = _timing_lists(lambda on: stages(TIMING_RATE, on), lists, members, make_runner) if lists.timed.names else {}
    for tag in sides:
        searches, own = hits.get(tag, {}), items.get(tag, {})
        costs = _costs(lists.matching, lists.non_matching, own, matches[tag], searches)
        facts = {"costs": costs, **timed, **(extras if tag == rates[0] else {}), **first.notes}
        facts["failed"] = [
            *facts.get("failed", []),
            *(name for name in members if name not in databases.get(tag, members)),
        ]
        facts["nothing_found"] = [name for name, done in searches.items() if not done.value]
        _write_logs(logs.Logs(folder, tag), lists, own, matches[tag], hits.get(tag), facts)
    return list(sides)


def _timing_lists(
    stages: Callable[[Runner], Stages], lists: EvaluationSet, members: list[str], make_runner: Callable[[bool], Runner]
) -> dict[str, Any]:
    """MPEG's speed tests: one job at a time, with nothing else running."""
    work = lists.timed
    with make_runner(False) as runner:
        pairs = work.matching + work.non_matching
        items = stages(runner).describe(unique(*pairs, work.searches))
        database = stages(runner).describe(members if work.searches else [])
    with make_runner(True) as first, make_runner(True) as second, make_runner(True) as third:
        extracting, matching, searching = (replace(stages(one), occasion="timed") for one in (first, second, third))
        described, matches = extracting.describe(work.items), matching.match(pairs, items, items)
        searches = searching.search(work.searches, items, database) if database else {}
    failed = [name for name in work.names if name not in items and name not in described]
    return {"timing_lists": _costs(work.matching, work.non_matching, described, matches, searches), "failed": failed}


def _costs(
    matching: list[Pair], others: list[Pair], items: Descriptions, matches: dict[Pair, Done], searches: dict[str, Done]
) -> dict[str, dict[str, Any]]:
    """CPU seconds for a second of video, for a pair and for a query; and the peak memory of a worker."""
    steps = {
        "extraction": [described.done for described in items.values()],
        "matching_pair": [matches[pair] for pair in matching if pair in matches],
        "non_matching_pair": [matches[pair] for pair in others if pair in matches],
        "retrieval": list(searches.values()),
    }
    costs = {}
    for step, jobs in filter(lambda entry: entry[1], steps.items()):
        unit = fmean(done.value["seconds"] for done in jobs) if step == "extraction" else 1
        peak = max(done.megabytes or 0 for done in jobs) or None
        costs[step] = {"seconds": fmean(done.seconds for done in jobs) / unit, "megabytes": peak}
    return costs


def _write_logs(
    out: logs.Logs, lists: EvaluationSet, items: Descriptions, matches: dict[Pair, Done], hits: dict[str, Done] | None,
    facts: dict[str, Any],
) -> None:  # fmt: skip
    rows: list[Any]
    for side, names in (("Queries", lists.queries), ("References", lists.references)) if "_" not in out.tag else ():
        rows = [(number, name, *items[name].done.value["row"]) for number, name in enumerate(names, 1) if name in items]
        out.write(side, logs.EXTRACT_COLUMNS, rows)
    for side, pairs in (("MatchingPairs", lists.matching), ("NonMatchingPairs", lists.non_matching)):
        if pairs:
            rows = [(number, *pair, *matches[pair].value) for number, pair in enumerate(pairs, 1) if pair in matches]
            out.write(side, logs.MATCH_COLUMNS, rows)
    if hits is not None:
        asked = [(number, query) for number, query in enumerate(lists.searches, 1) if query in hits]
        out.write("Retrieval", logs.RETRIEVE_COLUMNS, [(n, q, *hit) for n, q in asked for hit in hits[q].value])
    out.write_facts(facts)
