import os
import tempfile
from functools import partial
from pathlib import Path

import pytest

from tests.production.site import Site, make_open_venv


@pytest.fixture(scope="session")
def program():
    with tempfile.TemporaryDirectory(prefix="milterd-") as folder:
        os.chmod(folder, 0o755)
        yield make_open_venv(Path(folder))


@pytest.fixture
def install(root, open_folder, program):
    return partial(Site, open_folder, program)
