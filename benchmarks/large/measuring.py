"""Time a command in a process of its own, and find the most memory that it held. Linux only."""

import subprocess
import sys
from dataclasses import dataclass

# A child's peak starts at the size of its parent, so the parent is this small process.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


@dataclass(frozen=True)
class Measured:
    seconds: float  # From the start of the process to its end, so imports count.
    processor_seconds: float
    peak_mb: float  # Of the largest single process.


def measure(command: list[str]) -> Measured:
    printed = subprocess.check_output([sys.executable, "-c", _WATCH, *command])
    seconds, processor_seconds, kibibytes = map(float, printed.split())
    return Measured(seconds, processor_seconds, kibibytes * 1024 / 1e6)
