"""Processor time and memory of whole process trees, read from /proc."""

import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    peak_mb: float


def family(*pids):
    for pid in pids:
        yield pid
        with suppress(OSError):
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                yield from family(*map(int, children.read_text().split()))


def _each(name, pids):
    for pid in family(*pids):
        with suppress(OSError):
            yield Path(f"/proc/{pid}/{name}").read_text()


def cpu_seconds(*pids):
    """Children that have ended count too."""
    ticks = [stat.rpartition(")")[2].split()[11:15] for stat in _each("stat", pids)]
    return sum(int(tick) for four in ticks for tick in four) / os.sysconf("SC_CLK_TCK")


def memory_mb(*pids):
    """Proportional set size, in which a shared page counts once."""
    text = "".join(_each("smaps_rollup", pids))
    return sum(map(int, re.findall(r"^Pss:\s+(\d+)", text, re.MULTILINE))) / 1024


def run(*command, input=None, statuses=(0,), sampling_seconds=0.25):
    """The peak is the larger of the family's sampled memory and its largest member's exact peak."""
    peaks, has_ended = [0], Event()

    def sample():
        while not has_ended.wait(sampling_seconds):
            peaks.append(memory_mb(process.pid))

    started = time.perf_counter()
    # GNU time, since a child of this large process would inherit its peak.
    timed = ["/usr/bin/time", "--format=%M", *map(str, command)]
    process = subprocess.Popen(
        timed, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    Thread(target=sample).start()
    _, errors = process.communicate(input)
    seconds = time.perf_counter() - started
    has_ended.set()
    assert process.returncode in statuses, errors
    return Run(seconds, max(*peaks, int(errors.split()[-1]) / 1024))


def report(name, **figures):
    cells = [f"{key} {value:,.{0 if value >= 100 else 2}f}" for key, value in figures.items()]
    print(f"{name:36}{'  '.join(cells)}", flush=True)
