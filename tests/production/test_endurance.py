"""The soak and the faults of benchmarks/, small, and with no eye on the clock."""

from benchmarks.faults import FAULTS, Scale, endure
from benchmarks.soak import soak


def test_all_that_postfix_accepts_is_captured_through_swaps_restarts_and_kills(root, open_folder):
    result = soak(open_folder, 240, rounds=1)

    assert (result.accepted, result.missing) == (240, 0)
    assert result.deferrals > 0
    assert result.models > 1


def test_misbehaving_senders_kill_no_worker_and_lose_no_mail(root, open_folder):
    scale = Scale(connections=20, megabytes=2, bomb_megabytes=80)

    assert len(list(endure(open_folder, scale, workers=1))) == len(FAULTS)
