from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from milterd.store.group_commit import GroupCommit
from tests.support.daemons import wait_until


@pytest.mark.parametrize("fails", [False, True])
def test_those_who_wait_share_the_next_transaction_and_its_fate(fails):
    disk, groups = Event(), []

    def commit(items):
        groups.append(sorted(items))
        disk.wait()
        if fails and len(groups) == 2:
            raise OSError

    group = GroupCommit(commit)
    with ThreadPoolExecutor(6) as pool:
        first = pool.submit(group.submit, 0)
        wait_until(lambda: groups)
        rest = [pool.submit(group.submit, number) for number in range(1, 6)]
        wait_until(lambda: len(group._waiting) == 5)
        assert not any(future.done() for future in [first, *rest])
        disk.set()
    group.submit(6)
    assert groups == [[0], [1, 2, 3, 4, 5], [6]]
    assert first.exception() is None
    assert [isinstance(future.exception(), OSError) for future in rest] == [fails] * 5
