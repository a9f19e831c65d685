"""From shared stretches to groups of videos, with idents, titles and colour bars set apart."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from cdva.archive.catalogue import Entry
from cdva.archive.links import Link
from cdva.results import Interval, Segment

SAME_FOOTAGE = 0.5  # overlap over union from which two intervals of one video are the same footage

Node = TypeVar("Node", bound=Hashable)
Spans = dict[int, list[Interval]]  # by video


@dataclass(frozen=True)
class Member:
    """A video of a group, and the times at which it shares footage with the others."""

    id: str
    path: str
    paths: tuple[str, ...]
    times: tuple[Interval, ...]


@dataclass(frozen=True)
class Group:
    members: tuple[Member, ...]
    shared: tuple[tuple[str, str, Segment], ...] = ()  # two members' paths: the segment's query and its reference
    frequent: bool = False  # footage in very many videos, which is not what joins any other group


def group_videos(
    links: Sequence[Link], entries: Mapping[int, Entry], ignored: Spans, shortest: float, frequent: int
) -> list[Group]:
    """Groups, largest first, then the footage that occurs in at least `frequent` videos."""
    links = [link for link in links if set(link.videos) <= entries.keys() and _is_left(link, ignored, shortest)]
    common = [spans for spans in _same_footage(links) if len(spans) >= frequent]
    aside: Spans = defaultdict(list, {video: list(spans) for video, spans in ignored.items()})
    for video, spans in (item for footage in common for item in footage.items()):
        aside[video] += spans
    links = [link for link in links if _is_left(link, aside, shortest)]

    def members(spans: Spans) -> tuple[Member, ...]:
        chosen = ((entries[video], tuple(_merged(own))) for video, own in sorted(spans.items()))
        return tuple(Member(entry.id, entry.path, entry.paths, times) for entry, times in chosen)

    # One file under two paths is the plainest duplicate of all, and has no link.
    twins = [video for video, entry in entries.items() if len(entry.paths) > 1]
    roots = _components([link.videos for link in links] + [(video, video) for video in twins])
    spans_of: dict[int, Spans] = defaultdict(lambda: defaultdict(list))
    shared = defaultdict(list)
    for video in twins:
        spans_of[roots[video]][video].append((0.0, entries[video].duration))
    for link in links:
        for video, interval in _ends(link):
            spans_of[roots[video]][video].append(interval)
        shared[roots[link.videos[0]]].append((entries[link.videos[0]].path, entries[link.videos[1]].path, link.segment))
    groups = [Group(members(spans), tuple(shared[root])) for root, spans in spans_of.items()]
    groups += [Group(members(spans), frequent=True) for spans in common]
    return sorted(groups, key=lambda group: (group.frequent, -len(group.members), group.members[0].path))


def _ends(link: Link) -> tuple[tuple[int, Interval], tuple[int, Interval]]:
    return (link.videos[0], link.segment.query), (link.videos[1], link.segment.reference)


def _overlap(a: Interval, b: Interval) -> float:
    return max(0.0, min(a[1], b[1]) - max(a[0], b[0]))


def _merged(intervals: Iterable[Interval]) -> list[Interval]:
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        merged.append((merged[-1][0], max(end, merged.pop()[1])) if merged and start <= merged[-1][1] else (start, end))
    return merged


def _is_left(link: Link, aside: Spans, shortest: float) -> bool:
    """Whether enough of a link lies, in both videos, outside what is set aside."""
    rests = (
        span[1] - span[0] - sum(_overlap(span, other) for other in _merged(aside.get(video, ())))
        for video, span in _ends(link)
    )
    return min(rests) >= max(shortest, 1e-3)


def _same_footage(links: Sequence[Link]) -> list[Spans]:
    """The occurrences of each piece of footage."""
    edges, seen = [_ends(link) for link in links], defaultdict[int, list[Interval]](list)
    for video, interval in sorted({end for edge in edges for end in edge}):
        for other in seen[video]:
            if _overlap(interval, other) >= SAME_FOOTAGE * (max(interval[1], other[1]) - other[0]):
                edges.append(((video, interval), (video, other)))
                break
        else:
            seen[video].append(interval)
    footage: dict[Hashable, Spans] = defaultdict(lambda: defaultdict(list))
    for (video, interval), root in _components(edges).items():
        footage[root][video].append(interval)
    return list(footage.values())


def _components(edges: Iterable[tuple[Node, Node]]) -> dict[Node, Node]:
    """For each node, one that stands for all that it is connected to."""
    neighbours = defaultdict(list)
    for a, b in edges:
        neighbours[a].append(b)
        neighbours[b].append(a)
    roots: dict[Node, Node] = {}
    for root in neighbours:
        waiting = [root]
        while waiting:
            if (node := waiting.pop()) not in roots:
                roots[node] = root
                waiting += neighbours[node]
    return roots
