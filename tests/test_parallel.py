import subprocess
import sys
from operator import length_hint

from joblib import effective_n_jobs

from milterd.parallel import WAVES_UNDER_WAY, in_parallel


def test_results_keep_their_order_and_input_is_drawn_as_they_are_used():
    most_ahead = WAVES_UNDER_WAY * effective_n_jobs(-1)
    count = 3 * most_ahead
    tasks = iter(range(0, -count, -1))
    for expected, result in zip(range(count), in_parallel(abs, tasks), strict=True):
        assert result == expected
        assert count - length_hint(tasks) <= expected + most_ahead


def test_workers_are_deaf_to_ctrl_c_from_their_start_and_the_parent_is_not():
    program = """if True:
        import os, signal
        from milterd.parallel import in_parallel

        def is_deaf(_):
            return os.getpid(), signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])

        for pid, deaf in [*in_parallel(is_deaf, range(8)), is_deaf(0)]:
            assert deaf == (pid != os.getpid())
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
