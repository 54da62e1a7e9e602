import joblib
import pytest


@pytest.fixture
def one_core():
    """On so little mail, sending work to other processes takes longer than doing it."""
    with joblib.parallel_config(backend="sequential"):
        yield
