"""The time and the memory of a command, on Linux."""

import re
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak: int  # megabytes of the command's own process, with the files that it maps
    private: int  # without those, sampled every 10 ms
    output: str


def measured(*command: object) -> Cost:
    start, most = time.perf_counter(), {"VmHWM": 0, "RssAnon": 0}
    with tempfile.TemporaryFile("w+") as output, subprocess.Popen(list(map(str, command)), stdout=output) as process:
        while process.poll() is None:
            with suppress(OSError):
                for name, size in re.findall(
                    r"(VmHWM|RssAnon):\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()
                ):
                    most[name] = max(most[name], int(size) >> 10)
            time.sleep(0.01)
        if process.returncode not in (0, 1):
            raise subprocess.CalledProcessError(process.returncode, str(command))
        output.seek(0)
        return Cost(time.perf_counter() - start, most["VmHWM"], most["RssAnon"], output.read())
