"""The time and the memory of a command, on Linux."""

import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float  # with its workers'
    peak: int  # megabytes of its largest process, with the files that that maps
    total: int  # of all its processes together, with the libraries that they share counted once; sampled every 10 ms
    private: int  # the same without any mapped file
    output: str


def _family(process: str) -> Iterator[str]:
    yield process
    for child in Path(f"/proc/{process}/task/{process}/children").read_text().split():
        yield from _family(child)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measured(*command: object) -> Cost:
    start, cpu, most = time.perf_counter(), _children_cpu(), [0, 0, 0]
    with tempfile.TemporaryFile("w+") as output, subprocess.Popen(list(map(str, command)), stdout=output) as process:
        while process.poll() is None:
            with suppress(OSError):
                status = "".join(Path(f"/proc/{member}/status").read_text() for member in _family(str(process.pid)))
                peaks, files, own = (
                    [int(size) >> 10 for size in re.findall(rf"{name}:\s+(\d+)", status)] or [0]
                    for name in ("VmHWM", "RssFile", "RssAnon")
                )
                most = list(map(max, most, (max(peaks), max(files) + sum(own), sum(own))))
            time.sleep(0.01)
        if process.returncode not in (0, 1):
            raise subprocess.CalledProcessError(process.returncode, str(command))
        output.seek(0)
        return Cost(time.perf_counter() - start, _children_cpu() - cpu, most[0], most[1], most[2], output.read())
