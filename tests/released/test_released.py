"""Each folder here was written by the release of that format, and is never written again."""

import gzip
import json
from pathlib import Path

import pytest

from tests.support.commands import json_lines, milterd

FORMATS = sorted(path for path in Path(__file__).parent.iterdir() if path.name.isdigit())


@pytest.mark.parametrize("released", FORMATS, ids=lambda path: path.name)
def test_a_released_store_opens_whole_and_its_model_scores_alike(released, tmp_path):
    database = gzip.decompress((released / "evidence.db.gz").read_bytes())
    (tmp_path / "evidence.db").write_bytes(database)
    store = ("--store", tmp_path)
    expected = [json.loads(line) for line in (released / "list.jsonl").read_text().splitlines()]
    for then, now in zip(expected, json_lines("list", *store), strict=True):
        assert then.items() <= now.items()
    assert "Subpoena" in milterd("hold", *store).stdout

    milterd("rescore", *store, "--all", "--model", released / "released.model")
    for then, now in zip(expected, json_lines("list", *store), strict=True):
        assert now["log10_bayes_factor"] == pytest.approx(then["log10_bayes_factor"])
        assert now["models"] == pytest.approx(then["models"])
    milterd("verify", *store, "--checkpoint", released / "checkpoint.txt")
