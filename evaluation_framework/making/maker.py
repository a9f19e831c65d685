"""Planning a set from a folder of unrelated videos, and writing its lists and its ground truth."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any

from bitstream.files import replacing
from cdva.errors import SettingsError
from cdva.jobs.runner import Runner
from cdva.media.inputs import find_media
from evaluation_framework.batches import Batches, Job
from evaluation_framework.datasets import Dataset
from evaluation_framework.making import clips
from evaluation_framework.making.clips import Clip, even_size
from evaluation_framework.making.edits import EDITS, edit_names
from evaluation_framework.making.rendering import FPS
from evaluation_framework.methods.method import source_digest
from evaluation_framework.sets import is_picture
from evaluation_framework.store import key_of

MARKER = "MadeByCdva.txt"
SHORTEST_VIDEO = 1.0  # seconds
NON_MATCHING = 20  # pairs a query
SAMPLING, MISALIGNMENT = 0.5, 0.25  # seconds: the VLAC paper's queries start between two samples of their references


@dataclass(frozen=True)
class Source:
    path: Path
    content: str
    seconds: float
    size: tuple[int, int]


@dataclass
class Plan:
    """By their names in the lists."""

    files: dict[str, Path | Clip] = field(default_factory=dict)
    family: dict[str, int] = field(default_factory=dict)  # the number of the source

    def add(self, name: str, family: int, file: Path | Clip) -> None:
        self.files[name], self.family[name] = file, family

    def under(self, folder: str) -> list[str]:
        return [name for name in self.files if name.startswith(f"{folder}/")]


def make_set(dataset: Dataset, folder: Path, batches: Batches, runner: Runner) -> Path:
    """Rendered videos are kept in the cache; the folder gets the lists, and links to those and to the sources."""
    if folder.exists() and not (folder / MARKER).is_file() and (not folder.is_dir() or any(folder.iterdir())):
        raise SettingsError(f"{folder}: it is not a set that cdva made, so it is not overwritten")
    sources = _sources(dataset, folder.parent, batches, runner)
    plan, contents = _plan(dataset, sources), {source.path: source.content for source in sources}
    wanted = {name: clip for name, clip in plan.files.items() if isinstance(clip, Clip)}
    keys = {name: (replace(clip, source=Path(contents[clip.source])),) for name, clip in wanted.items()}
    made = _rendered(clips.render, {name: (clip,) for name, clip in wanted.items()}, keys, batches, runner)
    _link(folder, {name: made[name] if isinstance(file, Clip) else file for name, file in plan.files.items()})
    for name, lines in _lists(plan, Random(dataset.seed)).items():
        with replacing(folder / name) as file:
            file.write("".join(f"{line}\n" for line in lines).encode())
    return folder


def _rendered(
    function: Callable[..., None], arguments: dict[str, tuple[Any, ...]], identities: dict[str, tuple[Any, ...]],
    batches: Batches, runner: Runner,
) -> dict[str, Path]:  # fmt: skip
    """Where each video lies. One that failed is not there, and the evaluation then counts it as missing."""
    code = source_digest(Path(__file__).parent)
    files = {name: batches.store.place("videos", f"{key_of(code, own)}.mp4") for name, own in identities.items()}
    batches.store.place("videos", "").mkdir(exist_ok=True)
    jobs = {file.name: Job(name, function, (file, *arguments[name])) for name, file in files.items()}
    batches.run("Rendering", jobs, runner, is_whole=lambda key, _: batches.store.place("videos", key).is_file())
    return files


def _sources(dataset: Dataset, output: Path, batches: Batches, runner: Runner) -> list[Source]:
    if dataset.root:
        # The output may lie among the videos, and what was made there is no source.
        found = [path.absolute() for path in find_media([Path(dataset.root)])]
        made = [cache.parent.resolve() for cache in Path(dataset.root).rglob(batches.store.folder.name)]
        ours = [place / part for place in [*made, output.resolve()] for part in ("set", batches.store.folder.name)]
        paths = [p for p in found if not any(map(p.parent.resolve().is_relative_to, ours))]
        paths = [path for path in paths if not is_picture(path.name)]
    else:
        size = even_size(dataset.side, dataset.side * 9 / 16)
        drawn = {f"scene {n}": (size, dataset.seed * 10_000 + n) for n in range(dataset.generated)}
        paths = list(_rendered(clips.generate, drawn, drawn, batches, runner).values())
    distinct = {content: path for path, content in reversed(batches.contents(paths, runner).items())}
    keys = {content: key_of("length", content, dataset.first_seconds) for content in reversed(distinct)}
    jobs = {key: Job(str(distinct[c]), clips.measure, (distinct[c], dataset.first_seconds)) for c, key in keys.items()}
    done, sources = batches.run("Measuring", jobs, runner), []
    for content, key in keys.items():
        seconds, width, height = done[key].value if key in done else (0, 0, 0)
        if seconds >= SHORTEST_VIDEO:
            shrink = min(1, dataset.side / max(width, height))
            sources.append(Source(distinct[content], content, seconds, even_size(width * shrink, height * shrink)))
    if len(sources) * (1 - dataset.training) < 2:
        raise SettingsError(
            f"{dataset.root or 'the set'}: a set needs two different videos of a second or more to test on"
        )
    return sources


def _plan(dataset: Dataset, sources: list[Source]) -> Plan:
    plan, rng, names = Plan(), Random(dataset.seed), edit_names(dataset.edits)
    kept_apart, edits = set(rng.sample(range(len(sources)), int(dataset.training * len(sources)))), cycle(names)
    for number, source in enumerate(sources):
        stem = f"{number:04}" + ("-" + re.sub(r"[^A-Za-z0-9]+", "_", source.path.stem)[:40] if dataset.root else "")
        original = stem + re.sub(r"[^.A-Za-z0-9]", "", source.path.suffix)
        whole = Clip(source.path, 0, int(source.seconds * FPS), source.size, rng.getrandbits(32))
        if number in kept_apart:
            plan.add(f"training/{stem}.mp4", number, whole)
            continue
        if dataset.make == "copies":
            plan.add(f"references/{original}", number, source.path)
        for edit in names if dataset.make == "distorted" else ():
            frames = int(whole.frames / EDITS[edit].speed)
            plan.add(f"references/{stem}-{edit}.mp4", number, replace(whole, edit=edit, frames=frames))
        for _ in range(dataset.queries):
            query = _query(whole, next(edits) if dataset.make == "copies" else "", dataset.excerpt, rng)
            plan.add(f"queries/{query.edit or 'clean'}-{len(plan.files):04}.mp4", number, query)
    return plan


def _query(whole: Clip, edit: str, excerpt: float, rng: Random) -> Clip:
    """Without an edit, it is the VLAC paper's kind of query."""
    seconds, speed = whole.frames / FPS - MISALIGNMENT * (not edit), EDITS[edit].speed if edit else 1
    length = min(excerpt * (rng.uniform(0.75, 1.25) if edit else 1), seconds)
    start, frames, seed = rng.uniform(0, seconds - length), max(1, int(length / speed * FPS)), rng.getrandbits(32)
    if not edit:
        return replace(whole, start=start // SAMPLING * SAMPLING + MISALIGNMENT, frames=frames, seed=seed)
    embedding = rng.choice([clips.WHOLE, clips.CUTS, clips.DISSOLVES if frames > 4 * clips.DISSOLVE else clips.CUTS])
    lead, tail = (rng.randint(FPS // 2, 3 * FPS) * bool(embedding) for _ in range(2))
    return Clip(whole.source, start, frames, whole.size, seed, edit, embedding, lead, tail)


def _link(folder: Path, targets: dict[str, Path]) -> None:
    folder.mkdir(exist_ok=True)
    (folder / MARKER).write_text("# cdva-evaluate made this folder, and replaces its lists and links at every run.\n")
    for old in [path for path in folder.glob("*/*") if path.is_symlink()]:
        old.unlink()
    for name, target in targets.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).symlink_to(target)


def _lists(plan: Plan, rng: Random) -> dict[str, list[str]]:
    queries, references = plan.under("queries"), plan.under("references")
    own = {query: [name for name in references if plan.family[name] == plan.family[query]] for query in queries}
    others = {query: [name for name in references if name not in own[query]] for query in queries}
    excerpts = {query: clip for query in queries if isinstance(clip := plan.files[query], Clip)}
    times = [f"{n},{q},{c.embedding},{c.interval[0]},{c.interval[1]}" for n, (q, c) in enumerate(excerpts.items(), 1)]
    return {
        "Queries.txt": queries,
        "References.txt": references,
        "Database.txt": ["@References.txt"],
        "Training.txt": plan.under("training"),
        "MatchingPairs.txt": [f"{query} {name}" for query in queries for name in own[query]],
        "NonMatchingPairs.txt": [
            f"{query} {name}"
            for query, names in others.items()
            for name in rng.sample(names, min(NON_MATCHING, len(names)))
        ],
        "Retrieval.txt": [" ".join([query, *own[query]]) for query in queries],
        "Timing.GT.csv": ["id, videoID, type, start, end", *times],
    }
