import pytest

from tests.support.commands import milterd


@pytest.fixture
def folder(open_folder):
    """Every store in it is verified when the test ends."""
    yield open_folder
    for database in open_folder.rglob("evidence.db"):
        milterd("verify", "--store", database.parent)
