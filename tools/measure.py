"""The time and the peak memory of a command, on Linux.

A child's peak counts that of the process it was forked from, so this small program stands between.
"""

import json
import resource
import subprocess
import sys
import time


def measured(*command: object) -> tuple[float, int, str]:
    """Seconds, megabytes, and what it printed."""
    seconds, megabytes, output = json.loads(subprocess.check_output([sys.executable, __file__, *map(str, command)]))
    return seconds, megabytes, output


if __name__ == "__main__":
    start = time.perf_counter()
    done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.returncode)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    print(json.dumps([time.perf_counter() - start, peak, done.stdout]))
