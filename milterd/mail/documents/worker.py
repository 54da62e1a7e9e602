"""The process that runs parsers. The kernel enforces its limits, so they hold in C code too."""

import fcntl
import os
import resource
import signal
import sys
import time
from contextlib import suppress
from socket import socket

from milterd.mail.documents import wire
from milterd.mail.documents.contents import Job
from milterd.mail.documents.layers import read_layer
from milterd.mail.documents.pool import STOP_SIGNALS

MAX_MEMORY_BYTES = 2 << 30


def main() -> None:
    _confine()
    channel = socket(fileno=int(sys.argv[1]))
    with suppress(EOFError):
        while True:
            _do_job(channel)


def _do_job(channel: socket) -> None:
    job = wire.receive(channel, Job)
    started = time.process_time()
    # Processor time, unlike the clock, gives the same outcome however busy the machine is.
    signal.setitimer(signal.ITIMER_PROF, job.budget.seconds)
    reading = read_layer(job)
    signal.setitimer(signal.ITIMER_PROF, 0)
    reading.seconds = time.process_time() - started
    wire.send(channel, reading)


def _confine() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, STOP_SIGNALS)
    for fatal in (signal.SIGPROF, signal.SIGIO):
        signal.signal(fatal, signal.SIG_DFL)
    # The parent never writes to our stdin, so SIGIO means that it has died. PR_SET_PDEATHSIG
    # would not do: it fires when the thread that started us ends.
    fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold mail.
    with suppress(ValueError):  # A lower limit is already in force.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    os.nice(5)  # Other mail comes first.
    # If the machine runs out of memory, the kernel should pick us and not the daemon.
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as badness:
        badness.write("1000")


if __name__ == "__main__":
    main()
