import joblib
import pytest


@pytest.fixture
def one_core(monkeypatch):
    """On so little mail, sending work to other processes takes longer than doing it."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    with joblib.parallel_config(backend="sequential"):
        yield
