"""Ends a worker that hangs. A job may take any time, as long as it keeps showing signs of life."""

import faulthandler
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO, TypeVar

Item = TypeVar("Item")

_patience: float | None = None
_sink: TextIO | None = None
_last_sign = 0.0


@contextmanager
def watched(patience: float) -> Iterator[None]:
    """End this process if the block is silent for `patience` seconds, even inside a library that never returns."""
    global _patience, _sink, _last_sign
    with open(os.devnull, "w") as _sink:
        _patience, _last_sign = patience, float("-inf")
        sign_of_life()
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
            _patience = None


def sign_of_life() -> None:
    global _last_sign
    if _patience and _sink and time.monotonic() - _last_sign > _patience / 10:
        _last_sign = time.monotonic()
        faulthandler.dump_traceback_later(_patience, file=_sink, exit=True)


def still_working(items: Iterable[Item]) -> Iterator[Item]:
    """Pass items on, counting each as a sign of life."""
    for item in items:
        sign_of_life()
        yield item
