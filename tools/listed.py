"""A set's lists, and the descriptors that `cdva-cxm extract -w WORK` made of them."""

from collections.abc import Iterable
from pathlib import Path

import cdva
from evaluation_framework.lists import read_list


def pairs_of(folder: Path, name: str) -> list[tuple[str, str]]:
    return [(line.names[0], line.names[1]) for line in read_list(folder / f"{name}.txt", 2)]


def descriptors(work: Path, names: Iterable[str], rate: int) -> dict[str, cdva.Descriptor]:
    return {name: cdva.load((work / name).with_suffix(f".{rate}K.cdva")) for name in set(names)}
