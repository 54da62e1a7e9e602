import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpora():
    if not os.environ.get("MILTERD_CORPORA"):
        pytest.skip("set MILTERD_CORPORA to the folder of public corpora")
    return Path(os.environ["MILTERD_CORPORA"])


@pytest.fixture
def open_folder():
    """Like tmp_path, but other users can enter it, and its name is short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="milterd-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def root():
    if os.geteuid():
        pytest.skip("needs root; ./scripts/test runs it")
