import os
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
